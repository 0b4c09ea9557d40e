"""Data and helper functions for the tests of the plots and the report."""

import copy
import dataclasses
import io
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import gdrl_jax
from support import ROOT, make_linear_views

# Names that HTML, Matplotlib's mathtext or legend, a font or Jinja could misinterpret.
SPECIAL_NAMES = ["<script>alert(1)</script>", "$x_{$ & $", "_007", "東京 é", "{{ 7*7 }}"]
SPECIAL_VIEW = "<b>$a$"


class Study(NamedTuple):
    """A model, with views and labels to plot."""

    model: gdrl_jax.Model
    views: dict[str, pd.DataFrame]
    labels: pd.DataFrame | None = None


def fit_special_name_study():
    """Fit 100 rows with special names, missing values, and a label that is a column of a view."""
    shared_block = f"{SPECIAL_VIEW}+b"
    views, true_factors = make_linear_views({shared_block: 2, "b": 1}, 100, width=30)
    z = true_factors[shared_block][:, 0]
    views["b"][SPECIAL_NAMES[0]] = (z > 0) * 1.0
    views["b"][SPECIAL_NAMES[1]] = 3 * z
    views[SPECIAL_VIEW] = views[SPECIAL_VIEW][:90].mask(np.eye(90, 30, dtype=bool))
    classes = np.array(SPECIAL_NAMES)[np.argsort(np.argsort(z)) // 20]
    labels = {SPECIAL_NAMES[1][::-1]: classes, "marker": z > 0, "age": z**3}
    model = gdrl_jax.fit(views, verbose=False)
    return Study(model, views, pd.DataFrame(labels, views["b"].index))


def load_saved_study(relative_path):
    """Load a model such as "format6/refined" from tests/, and the rows stored beside it."""
    path = ROOT / "tests" / relative_path
    model = gdrl_jax.load(path)
    views = {view: pd.read_csv(path.parent / f"{view}.csv", index_col="id") for view in model.views}
    return Study(model, views)


def copy_model(model):
    """Return a copy of `model` whose summary a test may modify."""
    return dataclasses.replace(model, summary=copy.deepcopy(model.summary))


def extract_texts(figure):
    """Return the contents of the text elements of `figure`, saved as SVG."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    root = ElementTree.fromstring(buffer.getvalue())
    return [text.text for text in root.iter("{http://www.w3.org/2000/svg}text")]
