"""Linear discriminant analysis (LDA), with shrinkage of the within-identity covariance."""

from typing import NamedTuple

import numpy as np

from gdrl_jax.classification.latents import compute_mean_squares
from gdrl_jax.classification.validation import LabeledRows, ValidationScore, score_nearest_centroid
from gdrl_jax.linalg.pca import compute_pca

_MAX_AXIS_COUNT = 128
# Added to the relative noise variances, so that whitening does not amplify a weak axis.
_VARIANCE_FLOOR = 0.01
_SHRINKAGE_GRID = (1.0, 0.7, 0.3, 0.1, 0.01, 1e-3, 1e-4)


class NoiseCovariance(NamedTuple):
    """The eigendecomposition of the covariance of rows about their identity's centroid."""

    variances: np.ndarray  # [components], relative to the mean over columns
    axes: np.ndarray  # [columns, components]
    mean_variance: float

    def whiten(self, x: np.ndarray, shrinkage: float) -> np.ndarray:
        """Whiten `x`, `[rows, columns]`. A `shrinkage` of 1 makes the covariance isotropic."""
        isotropic_gain = shrinkage**-0.5
        gains = ((1 - shrinkage) * self.variances + shrinkage) ** -0.5 - isotropic_gain
        correction = (x @ self.axes * gains) @ self.axes.T
        return (x * isotropic_gain + correction) / self.mean_variance**0.5


class Discriminant(NamedTuple):
    """A fitted discriminant.

    Attributes:
        score: The validation score of a nearest-centroid classifier on `axes`.
        shrinkage: The weight of the isotropic term in the noise covariance.
        axes: `[columns, axes]`, the projection onto the directions in which centroids differ.
        noise_axes: `[columns, noise axes]`, the projection onto the leading principal components
            of the noise, scaled to whiten it.
    """

    score: ValidationScore
    shrinkage: float
    axes: np.ndarray
    noise_axes: np.ndarray


def _estimate_noise_covariance(
    rows: LabeledRows, centroids: np.ndarray, column_weights: np.ndarray
) -> NoiseCovariance:
    residuals = centroids[rows.training_identities]
    residuals -= rows.training
    residuals *= column_weights
    row_count, column_count = residuals.shape
    mean_square = compute_mean_squares(residuals).mean(dtype=float)
    # The residuals vanish if, for example, each identity has one training row.
    if mean_square < 1e-10 * np.mean((centroids * column_weights) ** 2):
        return NoiseCovariance(np.zeros(0), np.zeros((column_count, 0)), 1.0)
    variances, axes = compute_pca(residuals, column_count, float)
    degrees_of_freedom = row_count - len(centroids)
    mean_variance = mean_square * row_count / degrees_of_freedom
    return NoiseCovariance(variances / mean_square, axes, mean_variance)


def fit_discriminant(rows: LabeledRows, standardize: bool = False) -> Discriminant:
    """Fit LDA at each shrinkage of a grid.

    Args:
        rows: Features whose training rows have zero mean.
        standardize: Whether to scale the columns to unit variance before shrinking.

    Returns:
        The discriminant with the lowest validation loss. Its projections apply to unscaled columns.
    """
    stds = np.sqrt(compute_mean_squares(rows.training.T)[:, 0])
    column_weights = 1 / np.maximum(stds, 1e-18) if standardize else np.ones_like(stds)
    centroids = rows.compute_centroids()
    noise = _estimate_noise_covariance(rows, centroids, column_weights)
    leading_variances = noise.variances[:_MAX_AXIS_COUNT]
    leading_axes = noise.axes[:, :_MAX_AXIS_COUNT]
    noise_stds = np.sqrt(noise.mean_variance * (leading_variances + _VARIANCE_FLOOR))
    noise_axes = (column_weights[:, None] * leading_axes / noise_stds).astype(np.float32)
    # The variance of whitened centroids that sampling error alone would produce.
    null_variance = rows.identity_count / len(rows.training)

    def fit_with_shrinkage(shrinkage: float) -> Discriminant:
        whitened_centroids = noise.whiten(centroids * column_weights, shrinkage)
        variances, components = compute_pca(whitened_centroids, _MAX_AXIS_COUNT)
        # Weight each axis by the fraction of its variance that the identities explain.
        signal_variances = np.maximum(variances - null_variance, 1e-3 * variances)
        axis_weights = np.sqrt(signal_variances / (signal_variances + 1))
        directions = noise.whiten((components * axis_weights).T, shrinkage)
        axes = (directions * column_weights).T.astype(np.float32)
        result = score_nearest_centroid(
            centroids @ axes, rows.validation @ axes, rows.validation_identities
        )
        return Discriminant(result.score, shrinkage, axes, noise_axes)

    return min(map(fit_with_shrinkage, _SHRINKAGE_GRID), key=lambda candidate: candidate.score)
