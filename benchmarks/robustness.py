"""Factor recovery by `gdrl fit`, at its defaults, under missing values, counts and few rows.

    python benchmarks/robustness.py REFEREE --seeds 100 101 102

REFEREE is the scoring script that `recovery.py` describes. Its `score` prints a line per block.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from command import Tables, apply_model, fit_views, read_frame, read_views, run_python

_WIDE_OPTIONS = " --width 200 --noise 0.3"
_MISSING_FRACTION = 0.3
_Z_SCORE_90_PERCENT = 1.645
# A block is uncertain above this mean standard deviation, over twice its value given all views.
_UNCERTAIN_STD = 0.25
# The arguments of the referee's `make`, by case.
CASES = {
    "few-rows": "concat --rows 200" + _WIDE_OPTIONS,
    "whole": "pbg3" + _WIDE_OPTIONS,  # no missing values
    "cells": "pbg3" + _WIDE_OPTIONS,  # missing entries
    "rows": "pbg3" + _WIDE_OPTIONS,  # missing rows in each view
    "split": "split",
    "counts": "concat" + _WIDE_OPTIONS,
}


def _corrupt_views(case: str, views: Tables, rng: np.random.Generator) -> Tables:
    """Remove entries or rows, or replace the values by Poisson counts, as `case` requires."""
    if case == "cells":
        return {name: x.mask(rng.random(x.shape) < _MISSING_FRACTION) for name, x in views.items()}
    if case == "rows":
        return {name: x[rng.random(len(x)) >= _MISSING_FRACTION] for name, x in views.items()}
    if case != "counts":
        return views
    size_factors = 10 ** rng.random((len(views["a"]), 1))  # shared by both views
    counts = {}
    for name, x in views.items():
        log_rates = 0.5 * (x - x.mean()) / x.std() + rng.normal(size=x.shape[1])
        rates = size_factors * np.exp(log_rates)
        counts[name] = pd.DataFrame(rng.poisson(rates), x.index, x.columns)
    return counts


def _compute_coverage(directory: Path, views: Tables, factors: pd.DataFrame) -> dict[str, float]:
    """Return how often the 90% interval from a single view covers the `factors` from all views."""
    uncertain_coverages: list[float] = []
    other_coverages: list[float] = []
    for name, view in views.items():
        errors = (apply_model(directory, "transform", {name: view}) - factors).abs()
        stds = read_frame(directory / "out_uncertainty.csv")[factors.columns]
        for block in {factor.rpartition(":")[0] for factor in factors.columns}:
            columns = factors.columns[factors.columns.str.startswith(f"{block}:")]
            coverage = (errors[columns] <= _Z_SCORE_90_PERCENT * stds[columns]).to_numpy().mean()
            is_uncertain = stds[columns].to_numpy().mean() > _UNCERTAIN_STD
            (uncertain_coverages if is_uncertain else other_coverages).append(coverage)
    return {
        "min coverage": min(uncertain_coverages),
        "max coverage": max(uncertain_coverages),
        "other blocks": float(np.mean(other_coverages)),
    }


def measure_case(referee: Path, case: str, directory: Path, seed: int) -> dict[str, Any]:
    """Fit the corrupted views, and score the factors of the intact views, or of the counts."""
    generator, *options = CASES[case].split()
    run_python(directory, "-B", referee, "make", generator, ".", *options, "--seed", seed)
    views = read_views(directory / "views")
    corrupted = _corrupt_views(case, views, np.random.default_rng(seed))
    fit_views(directory, corrupted)
    factors = apply_model(directory, "transform", corrupted if case == "counts" else views)
    scoring = run_python(directory, "-B", referee, "score", ".", "out.csv", check=False)
    scores = {line.split()[0]: float(line.split()[-1]) for line in scoring.stdout.splitlines()}
    result = {"exact": scoring.returncode == 0, "R2": scores["structure"], "a+b": scores["a+b"]}
    if case in ("few-rows", "counts"):
        return result
    return result | _compute_coverage(directory, views, factors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("referee", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    args = parser.parse_args()
    results = []
    for case in args.cases:
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as directory:
                scores = measure_case(args.referee.resolve(), case, Path(directory), seed)
            results.append({"case": case} | scores)
            print(seed, case, *scores.values(), flush=True)
    by_case = pd.DataFrame(results).astype({"exact": float}).groupby("case", sort=False)
    print(by_case.agg(["min", "mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
