"""Forward selection of the number of latents, by testing the residuals for structure.

Residuals are taken at a draw from the posterior of the latents and the loadings. If the model is
adequate they are then independent noise, whose top eigenvalue has a known distribution.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.factor_analysis import (
    Curvature,
    LinearFit,
    ViewSample,
    center_loadings,
    compute_curvature,
    compute_curvatures,
    compute_pearson_residuals,
    compute_row_weights,
    run_em,
    sample_latent_errors,
)
from gdrl_jax.likelihoods.gaussian import HUBER_THRESHOLD
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.linalg.ridge import solve_ridge
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.stats.eigenvalues import count_significant_eigenvalues


def compute_column_variances(measurement: Measurement, column_weights: np.ndarray) -> np.ndarray:
    """Return each column's variance on the scale of the output, signal and noise together."""
    return (center_loadings(measurement, column_weights) ** 2).sum(0) + 1 / column_weights


def _equalize_variances(residuals: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Scale rows and columns down to a mean square of 1, and raise weaker columns with noise."""
    for axis in (1, 0):
        mean_squares = (residuals**2).mean(axis, keepdims=True)
        residuals /= np.sqrt(mean_squares.clip(1))
    return residuals + np.sqrt((1 - mean_squares).clip(0)) * noise


def _sample_residuals(
    measurement: Measurement,
    curvature: Curvature,
    latents: np.ndarray,
    latent_errors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return residuals that have mean 0 and variance 1 if the model is adequate.

    Clipping the Pearson residual of a rare event would bias it by a function of the latents, which
    looks like another factor. Entries with little information, or none, are padded with noise.
    """
    stds = np.sqrt(curvature.fisher.clip(HUBER_THRESHOLD**-2))
    residuals = (curvature.score / stds).clip(-HUBER_THRESHOLD, HUBER_THRESHOLD)
    padding = (1 - curvature.fisher * HUBER_THRESHOLD**2).clip(0)
    if padding.any():
        residuals += np.sqrt(padding) * rng.standard_normal(residuals.shape, np.float32)
    gains = curvature.fisher / stds
    residuals += gains * (latent_errors @ center_loadings(measurement, curvature.column_weights))
    if measurement.has_size_factor:  # drawing it replaces each row's component along `gains`
        gains = gains / (np.linalg.norm(gains, axis=1, keepdims=True) + 1e-20)
        draws = rng.standard_normal(len(latents), np.float32)
        residuals += gains * (draws - np.vecdot(gains, residuals))[:, None]
    # Drawing the loadings replaces the residuals' component in the span of the latents by noise.
    span = np.linalg.qr(np.column_stack([latents, np.ones(len(latents), np.float32)])).Q
    residuals += span @ (
        rng.standard_normal((span.shape[1], residuals.shape[1]), np.float32) - span.T @ residuals
    )
    # The loadings are not fitted to outlying rows, so no further latent would explain those.
    residuals *= compute_row_weights(latents)
    noise = rng.standard_normal(residuals.shape, np.float32)
    return _equalize_variances(residuals, noise)[:, measurement.column_mask]


def _estimate_spikes(eigenvalues: np.ndarray, aspect_ratio: float) -> np.ndarray:
    """Return the population variances above 1 that give these sample eigenvalues on average."""
    shifted = eigenvalues - 1 - aspect_ratio
    return ((shifted + np.sqrt((shifted**2 - 4 * aspect_ratio).clip(0))) / 2).clip(
        np.sqrt(aspect_ratio)
    )


def _find_components(
    residuals: np.ndarray,
    noise_shares: np.ndarray,
    max_count: int,
    is_forced: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the unit-variance scores of the significant components, and their excess variances.

    `noise_shares` is `[views, columns]`, with 0 for the columns of other views.
    """
    row_count, column_count = residuals.shape
    variances, axes = compute_pca(residuals, max_count)
    count = max(
        count_significant_eigenvalues(row_count * variances, row_count, column_count), is_forced
    )
    excess = _estimate_spikes(variances[:count], column_count / row_count)
    fractions = excess * (noise_shares @ axes[:, :count] ** 2).max(0)
    min_fraction = max(constants.MIN_VARIANCE_FRACTION, constants.MIN_ROW_EQUIVALENT / row_count)
    is_relevant = (fractions >= min_fraction) | is_forced
    scores = residuals @ axes[:, :count] / np.sqrt(variances[:count])
    return scores[:, is_relevant], excess[is_relevant]


def _propose_latents(
    fit: LinearFit, views: Sequence[ViewSample], rng: np.random.Generator, is_forced: bool
) -> np.ndarray:
    """Return `[rows, count]` initial values of the latents to add.

    Each view is tested alone, which has the most power for a narrow one. If none has structure
    left, all are tested together, which finds factors that show only across views.
    """
    row_count, latent_count = fit.latents.shape
    curvatures = compute_curvatures(fit, views)
    errors = sample_latent_errors(fit, views, curvatures, rng)
    column_count = sum(x.column_mask.sum() - x.has_size_factor for x in fit.measurements)
    max_count = max(min(row_count // constants.MIN_ROWS_PER_FACTOR, column_count) - latent_count, 0)
    residuals, shares, proposals = [], [], []
    for measurement, view, curvature in zip(fit.measurements, views, curvatures, strict=True):
        residuals.append(
            _sample_residuals(
                measurement, curvature, fit.latents[view.rows], errors[view.rows], rng
            )
        )
        # A column's noise variance, as a fraction of the view's standardized signal variance.
        noise = (
            1
            / curvature.column_weights
            / compute_column_variances(measurement, curvature.column_weights)
        )[measurement.column_mask]
        shares.append(noise[None] / max((1 - noise).sum(), 1))
        view_scores, excess = _find_components(residuals[-1], shares[-1], max_count, False)
        scores = np.zeros((row_count, len(excess)), np.float32)
        scores[view.rows] = view_scores
        is_admitted = excess >= constants.ADMISSION_RATIO * excess.max(initial=0)
        proposals.append(scores[:, is_admitted] * np.sqrt(excess[is_admitted]))
    candidates = np.hstack(proposals)
    if candidates.size:
        # Views that share a factor each propose it, so the proposals are merged.
        candidates /= np.linalg.norm(candidates, axis=0)
        overlaps, axes = compute_pca(candidates, max_count)
        # The differences between noisy copies are weak. A true factor is proposed again later.
        is_distinct = overlaps > constants.ADMISSION_RATIO * max(overlaps[0], 2 / row_count)
        return (candidates @ axes / np.sqrt(overlaps))[:, is_distinct]
    joint = [
        rng.standard_normal((row_count, x.shape[1]), np.float32) if len(x) < row_count else x
        for x in residuals
    ]
    for padded, view, x in zip(joint, views, residuals, strict=True):
        padded[view.rows] = x
    scores, excess = _find_components(
        np.hstack(joint),
        block_diag(*shares),
        max(max_count, is_forced),
        is_forced,
    )
    return scores[:, excess >= constants.ADMISSION_RATIO * excess.max(initial=0)]


def estimate_dimension_bounds(baseline: LinearFit, index: int, view: ViewSample) -> tuple[int, int]:
    """Count the factors that the view at `index` shows alone, in the model without latents.

    Returns:
        The count by parallel analysis, which takes all variance for noise, and the count if only
        the variance of a component and the weaker ones is noise.
    """
    curvature, latents = compute_curvature(baseline, index, view), baseline.latents[view.rows]
    residuals = _sample_residuals(
        baseline.measurements[index], curvature, latents, latents, np.random.default_rng(0)
    )
    eigenvalues = len(residuals) * compute_pca(residuals, len(residuals)).variances
    ranks = np.arange(len(eigenvalues))
    entry_counts = (len(residuals) - ranks) * (residuals.shape[1] - ranks)
    noise_variances = np.cumsum(eigenvalues[::-1])[::-1] / entry_counts
    return (
        count_significant_eigenvalues(eigenvalues, *residuals.shape),
        count_significant_eigenvalues(eigenvalues / noise_variances, *residuals.shape),
    )


def add_latents(
    fit: LinearFit, views: Sequence[ViewSample], latents: np.ndarray, edges: np.ndarray
) -> LinearFit:
    """Append latents, with loadings from a regression of the working residuals on them."""
    measurements = []
    for index, (measurement, view) in enumerate(zip(fit.measurements, views, strict=True)):
        curvature = compute_curvature(fit, index, view)
        view_latents = latents[view.rows] * edges[index]
        moments = view_latents.T @ (
            compute_pearson_residuals(curvature) * np.sqrt(curvature.fisher)
        )
        # Latents can be collinear in this view's rows. The ridge is the sampling error of `gram`.
        gram = view_latents.T @ view_latents
        penalty = np.trace(gram) / max(edges[index].sum(), 1) / np.sqrt(len(view_latents))
        loadings = solve_ridge(gram, moments, penalty + 1e-6) / curvature.column_weights.clip(
            1 / len(view_latents)
        )
        measurements.append(
            measurement.replace(basis=np.vstack([measurement.basis, loadings], dtype=np.float32))
        )
    covariance = np.pad(fit.covariance, (0, latents.shape[1]))
    return LinearFit(
        measurements, fit.offsets, np.hstack([fit.latents, latents], dtype=np.float32), covariance
    )


def select_dimension(
    fit: LinearFit, views: Sequence[ViewSample], min_latent_count: int = 0
) -> LinearFit:
    """Add latents to `fit`, with edges to all views, until the residuals show no structure."""
    rng = np.random.default_rng(0)
    while True:
        count = fit.latents.shape[1]
        latents = _propose_latents(fit, views, rng, count < min_latent_count)
        if not latents.size:
            return fit
        fit = add_latents(fit, views, latents, np.ones((len(views), latents.shape[1]), bool))
        fit = run_em(fit, views, constants.EM_STEP_COUNT)
        # A spectrum that decays smoothly has no last factor.
        if min_latent_count <= fit.latents.shape[1] <= (1 + constants.MIN_GROWTH) * count:
            return run_em(fit, views, constants.EM_STEP_COUNT)
