"""Stochastic EM for a view's low-rank Gaussian model, from rows with missing values."""

import numpy as np

from gdrl_jax.data.whitening import compute_inverse_std
from gdrl_jax.fitting.preprocessing.outliers import compute_outlier_threshold
from gdrl_jax.fitting.preprocessing.resampling import build_folds, take_spaced_rows
from gdrl_jax.fitting.single_view.signal_rank import estimate_signal_rank
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.models.low_rank_gaussian import LowRankGaussian

_MOST_RANK, _ROWS_PER_RANK = 64, 4
_LEAST_NOISE = 1e-3
_ROWS = 2000  # that suffice for the rounds
_FOLD_COUNT, _MAX_DISTANCE_ROW_COUNT, _MIN_DISTANCE_COUNT = 5, 5000, 100
_ROUNDS, _WORK = (5, 40), 2e9  # cheap rounds may be many, as nearly dependent columns need


def fit_low_rank_gaussian(x: np.ndarray, measured: float = 1.0) -> LowRankGaussian:
    """The components that stand above the noise, and the rest as noise by column.

    Only the share `measured` of the cells is evidence. The others were drawn.
    """
    rows, mean, weights = len(x), x.mean(0), compute_inverse_std(x)
    spread = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)
    if not (total := int(np.count_nonzero(weights))):
        return LowRankGaussian(mean, spread, np.zeros((1, len(mean))), np.ones(len(mean)))
    variances, axes = compute_pca((x - mean) * weights, min(_MOST_RANK, rows // _ROWS_PER_RANK + 1))
    rank, noise = estimate_signal_rank(variances, total, rows * measured, total)
    if total <= len(variances) and rows * measured >= 20 * total:
        rank, noise = total, 0.0  # rows enough for the whole covariance
    signal = variances[: max(rank, 1)] - noise * (1 + total / (rows * measured))
    loadings = (axes[:, : len(signal)] * np.sqrt(signal.clip(0))).T
    return LowRankGaussian(
        mean, spread, loadings, np.maximum(1 - (loadings**2).sum(0), _LEAST_NOISE)
    )


def _draw(basis: LowRankGaussian, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shape = (1, len(x), sum(basis.loadings.shape))
    return basis.sample_missing(x, rng.standard_normal(shape, np.float32))[0]


def fit_imputation(x: np.ndarray) -> tuple[LowRankGaussian, np.ndarray]:
    """The basis, by stochastic EM, and the rows with a last draw in each gap."""
    gaps = np.isnan(x)
    if not gaps.any():
        return fit_low_rank_gaussian(x), x
    rng, counts = np.random.default_rng(0), (~gaps).sum(0)
    measured = float(1 - gaps[:, counts > 0].mean())
    # Means in the gaps shrink every variance and correlation by about that share.
    means = np.nansum(x, 0) / np.maximum(counts, 1)
    basis, work, few = (
        fit_low_rank_gaussian(np.where(gaps, means, x)),
        0.0,
        take_spaced_rows(x, _ROWS),
    )
    loadings = basis.loadings / np.sqrt(np.maximum((basis.loadings**2).sum(0) / 0.9, measured))
    spread = basis.std * np.sqrt(len(x) / np.maximum(counts, 1))
    basis = LowRankGaussian(means, spread, loadings, 1 - (loadings**2).sum(0))
    for done in range(_ROUNDS[1]):
        work += few.size * (len(basis.loadings) + 10) ** 2
        if done >= _ROUNDS[0] and work > _WORK:
            break
        basis = fit_low_rank_gaussian(_draw(basis, few, rng), measured)
    drawn = _draw(basis, x, rng)
    return fit_low_rank_gaussian(drawn, measured), drawn


def compute_view_outlier_threshold(completed: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Use held-out rows, since with many columns any new row is further out than a fitted one."""
    x, distances = take_spaced_rows(completed, _MAX_DISTANCE_ROW_COUNT), np.zeros(0)
    for is_held in build_folds(take_spaced_rows(groups, _MAX_DISTANCE_ROW_COUNT), _FOLD_COUNT):
        if len(distances) < _MIN_DISTANCE_COUNT:
            gaussian = fit_low_rank_gaussian(x if is_held.all() else x[~is_held])
            held = x[is_held]
            distances = np.append(distances, gaussian.compute_distance(held, np.isfinite(held)))
    return compute_outlier_threshold(distances)
