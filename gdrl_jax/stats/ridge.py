"""Ridge regression with exact leave-one-group-out errors, averaged over its penalties."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gdrl_jax.linalg.pca import compute_pca

MAX_TEST_ROW_COUNT = 1500
# For regressors of total variance about 1. The grid only has to be wide and fine enough.
_PENALTIES = np.geomspace(1e-5, 10, 20, dtype=np.float32)


class RidgeDesign(NamedTuple):
    """Regressors in their principal axes, which serve any target and any penalty."""

    mean: np.ndarray  # [features]
    axes: np.ndarray  # [features, components]
    variances: np.ndarray  # [components]
    scores: np.ndarray  # [rows, components]
    groups: np.ndarray  # [rows], with the rows of a group adjacent


class RidgeFit(NamedTuple):
    """A fitted regression."""

    weights: np.ndarray  # [features, targets]
    penalty: np.ndarray  # a scalar: the geometric mean of the penalties, weighted as they were
    errors: np.ndarray  # [test rows, targets], of the first rows, each without its group


def build_ridge_design(x: np.ndarray, groups: np.ndarray) -> RidgeDesign:
    """Decompose `[rows, features]` float32 regressors."""
    mean = x.mean(0)
    variances, axes = compute_pca(x - mean, x.shape[1])
    axes = axes.astype(np.float32)
    return RidgeDesign(mean, axes, variances, (x - mean) @ axes, groups)


def _leave_groups_out(design: RidgeDesign, shrinkage: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Convert the first rows' in-sample `errors`, through each group's block of the hat matrix."""
    _, starts, sizes = np.unique(
        design.groups[: len(errors)], return_index=True, return_counts=True
    )
    for size in np.unique(sizes):
        rows = starts[sizes == size, None] + np.arange(size)
        scores = design.scores[rows]
        hat = (1 + (scores * shrinkage) @ scores.mT) / len(design.scores)
        leverages, axes = np.linalg.eigh(hat)
        # With more features than rows, rounding can take a leverage to 1 or beyond.
        errors[rows] = axes @ (axes.mT @ errors[rows] / (1 - leverages[..., None]).clip(1e-6))
    return errors


def compute_model_weights(squared_errors: np.ndarray, row_count: int) -> np.ndarray:
    """Return weights proportional to each model's Gaussian likelihood of `row_count` test rows."""
    return np.asarray(softmax(-row_count * np.log(squared_errors + 1e-20)), np.float32)


def _weigh_penalties(
    squared_errors: np.ndarray, variances: np.ndarray, row_count: int
) -> np.ndarray:
    """Return `[penalties, targets]` weights, from the held-out errors of the same shape.

    A target of lower variance is noisier, so the log-penalty is modeled as linear in the
    log-variance. All intercepts and slopes are averaged.
    """
    count, targets = len(_PENALTIES), np.arange(len(variances))
    offsets = np.log(variances.max() / variances) / np.log(_PENALTIES[-1] / _PENALTIES[0])
    lines = np.arange(count)[:, None, None] + np.arange(count)[:, None] * offsets
    indices = lines.round().astype(int).clip(None, count - 1).reshape(count * count, -1)
    line_weights = compute_model_weights(squared_errors[indices, targets].sum(1), row_count)
    weights = np.zeros(squared_errors.shape, np.float32)
    np.add.at(weights, (indices, targets), line_weights[:, None])
    return weights


def fit_ridge(design: RidgeDesign, y: np.ndarray) -> RidgeFit:
    """Regress `[rows, targets]` on the design, with an intercept."""
    y, test = (y - y.mean(0)).astype(np.float32), slice(MAX_TEST_ROW_COUNT)
    moments = design.scores.T @ y / len(y)
    shrinkages = 1 / (design.variances + _PENALTIES[:, None])
    errors = np.stack(
        [
            _leave_groups_out(design, x, y[test] - design.scores[test] @ (x[:, None] * moments))
            for x in shrinkages
        ]
    )
    variances = y.var(0, float) + 1e-20
    weights = _weigh_penalties((errors**2).sum(1, float), variances, errors.shape[1])
    return RidgeFit(
        design.axes @ (shrinkages.T @ weights * moments),
        np.exp(np.average(np.log(_PENALTIES) @ weights, weights=variances)),
        (errors * weights[:, None]).sum(0),
    )
