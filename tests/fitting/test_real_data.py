"""Accuracy at default settings, on data and with a scorer that share no code with the package."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support import get_shared_path, run_python

import gdrl_jax
from gdrl_jax.cli import main

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("case", "flags", "min_score"),
    [
        ("split", "", 0.95),
        ("five", "", 0.97),
        ("fusion --width 200 --noise 0.3", "", 0.98),
        ("volatile", "", 0.935),
        ("eq49 --factors 8", "--factors 8", 0.86),
        ("domains", "--domain domain.csv", 0.92),
    ],
)
def test_fit_passes_external_scorer(tmp_path, monkeypatch, case, flags, min_score):
    referee = ("-B", get_shared_path("referee/referee.py"))
    name, *options = case.split()
    assert run_python(*referee, "make", name, tmp_path, "--seed", 42, *options).returncode == 0
    monkeypatch.chdir(tmp_path)
    assert main(["fit", *map(str, tmp_path.glob("views/*")), "--out=run", *flags.split()]) == 0
    result = run_python(*referee, "score", tmp_path, tmp_path / "run/factors.csv")
    assert result.returncode == 0, result.stdout
    assert float(result.stdout.split()[-1]) > min_score


def load_dataset(name):
    """Return the views and the labels of an external data set."""
    paths = get_shared_path(f"data/{name}").glob("*.csv")
    views = {path.stem: pd.read_csv(path, index_col="id") for path in paths}
    labels = views.pop("labels")
    return views, labels


@pytest.mark.parametrize("name", ["nutrimouse", "breast_tcga"])
def test_permuting_view_removes_its_shared_blocks(name):
    views, rng = load_dataset(name)[0], np.random.default_rng(0)
    assert any("+" in block for block in gdrl_jax.fit(views, verbose=False).blocks)
    for view, x in sorted(views.items()):
        model = gdrl_jax.fit(views | {view: x.set_axis(rng.permutation(x.index))}, verbose=False)
        assert [block for block in model.blocks if view in block.split("+")] == [view]


def test_cll_factors_separate_both_markers():
    views, labels = load_dataset("cll")
    markers = labels[["IGHV", "trisomy12"]]
    views["mutations"] = views["mutations"].drop(columns=markers.columns)
    factors = gdrl_jax.fit(views, verbose=False).factors(views)
    assert len(factors) == 200
    for _, marker in markers.items():
        observed = marker.dropna()
        auc_by_factor = factors.loc[observed.index].apply(partial(roc_auc_score, observed))
        assert (auc_by_factor - 0.5).abs().max() >= 0.45


def test_mfeat_factors_classify_held_out_digits():
    views, labels = load_dataset("mfeat")
    digits = labels["digit"]
    test_ids, train_ids = np.split(np.random.default_rng(0).permutation(digits.index), [500])
    model = gdrl_jax.fit({view: x.loc[train_ids] for view, x in views.items()}, verbose=False)
    factors = model.factors(views)
    classifier = LogisticRegression(max_iter=1000).fit(factors.loc[train_ids], digits[train_ids])
    private_blocks = [block for block in model.summary["blocks"] if len(block["views"]) == 1]
    assert max(max(block["predictability"].values()) for block in private_blocks) < 0.25
    assert classifier.score(factors.loc[test_ids], digits[test_ids]) > 0.95
