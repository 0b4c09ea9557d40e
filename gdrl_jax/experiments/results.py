"""The result type that all experiments share."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from gdrl_jax.classification.classifier import Classifier

COLUMNS = ["dataset", "method", "setting", "seed", "step", "block", "metric", "value"]

type Record = dict[str, Any]  # one row of `results.csv`, with a subset of `COLUMNS` as keys


class Results(NamedTuple):
    """The outputs of an experiment."""

    rows: pd.DataFrame  # the content of `results.csv`
    text: str  # the summary to print
    figures: dict[str, Figure]  # by file stem
    model: Classifier | None = None  # saved in `model/`


def build_results_table(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return `records` as a table of `COLUMNS`, with an empty string for each missing key."""
    defaults = dict.fromkeys(COLUMNS, "")
    return pd.DataFrame([defaults | dict(record) for record in records], columns=COLUMNS)
