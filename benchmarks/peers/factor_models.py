"""MOFA or GFA on CSV files, with 20 factors and otherwise their default settings.

    python factor_models.py mofa|gfa DIRECTORY VIEW.csv ...

It writes `factors.csv`, and `variance_explained.csv` with a row per view and a column per factor.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_FACTOR_COUNT = 20  # the defaults, 10 for MOFA and 1 for GFA, are fewer than the cases have


class FactorModel(NamedTuple):
    """A fitted linear factor model."""

    factors: np.ndarray  # [rows, factors]
    loadings: list[np.ndarray]  # [columns, factors] for each view


def fit_mofa(views: list[np.ndarray]) -> FactorModel:
    """Fit multi-omics factor analysis to `[rows, columns]` views."""
    from mofapy2.run.entry_point import entry_point

    run = entry_point()
    run.set_data_options()
    run.set_data_matrix([[x] for x in views])
    run.set_model_options(factors=_FACTOR_COUNT)
    run.set_train_options(seed=1, quiet=True)
    run.build()
    run.run()
    nodes = run.model.nodes
    return FactorModel(nodes["Z"].getExpectation(), nodes["W"].getExpectation())


def fit_gfa(views: list[np.ndarray]) -> FactorModel:
    """Fit group factor analysis to `[rows, columns]` views."""
    from cca_zoo.probabilistic import GFA

    # GFA rejects missing values. Zero is the mean of a standardized column.
    imputed = [np.nan_to_num(x) for x in views]
    # The default of 1,000 posterior samples is unnecessary, and exceeds 24 GB at 100,000 rows.
    model = GFA(_FACTOR_COUNT, n_posterior_samples=10, random_state=1).fit(imputed)
    noise_variances = [
        np.mean(model.posterior_samples_[f"noise_sd_{index}"]) ** 2 for index in range(len(views))
    ]
    loadings = np.vstack(model.weights_)
    weighted_loadings = np.vstack(
        [w / variance for w, variance in zip(model.weights_, noise_variances, strict=True)]
    )
    precision = np.eye(loadings.shape[1]) + loadings.T @ weighted_loadings
    posterior_mean = np.hstack(imputed) @ weighted_loadings @ np.linalg.inv(precision)
    return FactorModel(posterior_mean, model.weights_)


def _standardize_unless_binary(view: pd.DataFrame) -> np.ndarray:
    if not view.isin([0, 1, np.nan]).all(axis=None):
        view = (view - view.mean()) / view.std()
    return view.to_numpy(float, copy=True)


def main(method: str, output_directory: str, *view_paths: str) -> None:
    frames = {Path(path).stem: pd.read_csv(path, index_col=0) for path in sorted(view_paths)}
    aligned = pd.concat(frames, axis=1).rename_axis("id")
    views = [_standardize_unless_binary(aligned[[name]]) for name in frames]
    factors, loadings = {"mofa": fit_mofa, "gfa": fit_gfa}[method](views)
    pd.DataFrame(factors, aligned.index).to_csv(Path(output_directory, "factors.csv"))
    fractions = [(w**2).mean(0) * factors.var(0) for w in loadings]
    pd.DataFrame(fractions, list(frames)).to_csv(Path(output_directory, "variance_explained.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
