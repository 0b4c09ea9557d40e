"""`gdrl fit` in its own process, then `transform` and `predict` on its run directory."""

import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from support import SMALL_STRUCTURE, run_python
from support.cli import make_small_study, write_study

import gdrl_jax
from gdrl_jax.cli import main


class Study(NamedTuple):
    directory: Path
    frames: dict[str, pd.DataFrame]


@pytest.fixture(
    scope="module", params=["linear", pytest.param("nonlinear", marks=pytest.mark.slow)]
)
def study(request, tmp_path_factory):
    if request.param == "linear":
        frames, true_factors = make_small_study()
    else:
        frames = request.getfixturevalue("frames")
        true_factors = request.getfixturevalue("sample").factors
    directory = tmp_path_factory.mktemp("workflow")
    write_study(directory, frames, true_factors)
    arguments = ["fit", "rna.csv", "protein.csv", "--out=run", "--seed=3", "--labels=labels.csv"]
    arguments += ["--groups=batch", "--treat=rna=plain"]
    process = run_python("-m", "gdrl_jax", *arguments, cwd=directory)
    assert process.returncode == 0, process.stderr
    assert "protein+rna" in process.stdout
    if request.param == "nonlinear":
        assert "on cpu:0" in process.stderr
    return Study(directory, frames)


def test_fit_writes_run_directory(study):
    run_directory = study.directory / "run"
    assert sorted(path.name for path in run_directory.iterdir()) == [
        "factors.csv",
        "factors_uncertainty.csv",
        "loadings.csv",
        "model",
        "report.html",
        "summary.json",
    ]
    model = gdrl_jax.load(run_directory)
    loadings = pd.read_csv(run_directory / "loadings.csv", index_col=["view", "column"])
    pd.testing.assert_frame_equal(loadings, model.loadings, check_dtype=False)
    factors = pd.read_csv(run_directory / "factors.csv", index_col="id")
    assert list(factors) == ["protein+rna:1", "protein+rna:2", "protein:1", "rna:1", "rna:2"]
    expected = model.factors(study.frames)
    pd.testing.assert_frame_equal(factors, expected, check_dtype=False, atol=1e-5)
    summary = json.loads((run_directory / "summary.json").read_text())
    structure = {"+".join(block["views"]): block["dim"] for block in summary["blocks"]}
    assert structure == SMALL_STRUCTURE
    assert summary["settings"]["seed"] == 3 and summary["settings"]["grouped"]
    assert summary["settings"]["treatments"] == {"rna": "plain"}
    assert summary["labels"]["kind"]["factor"] == "protein:1"


def test_transform_reproduces_fitted_factors(study, monkeypatch):
    monkeypatch.chdir(study.directory)
    assert main(["transform", "run", "protein.csv", "rna=rna.csv", "--out", "new/factors.csv"]) == 0
    factors = pd.read_csv("new/factors.csv", index_col="id")
    expected = pd.read_csv("run/factors.csv", index_col="id")
    pd.testing.assert_frame_equal(factors, expected, atol=1e-5)


def test_transform_one_view_writes_uncertainty(study, monkeypatch, capsys):
    monkeypatch.chdir(study.directory)
    assert main(["transform", "run", "rna.csv", "--out", "one.tsv.gz"]) == 0
    assert "no information about the blocks protein," in capsys.readouterr().out
    uncertainty = pd.read_csv("one_uncertainty.tsv.gz", sep="\t", index_col="id")
    assert (uncertainty["protein:1"] == 1).all()
    assert uncertainty["rna:1"].max() < 0.5
    assert uncertainty["unusual"].dtype == bool


def test_predict_matches_library(study, monkeypatch):
    monkeypatch.chdir(study.directory)
    assert main(["predict", "run", "rna.csv", "--view=protein", "--out=predicted.csv"]) == 0
    expected = gdrl_jax.load("run").predict({"rna": study.frames["rna"][::-1]}, "protein")
    pd.testing.assert_frame_equal(pd.read_csv("predicted.csv", index_col="id"), expected, atol=1e-5)
