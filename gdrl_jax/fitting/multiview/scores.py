"""The scores on which the networks are trained: a few numbers for each row of each view."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.dimension import compute_column_variances
from gdrl_jax.fitting.multiview.factor_analysis import (
    Curvature,
    LinearFit,
    ViewSample,
    compute_curvatures,
    compute_pearson_residuals,
)
from gdrl_jax.fitting.multiview.subspaces import find_subspaces
from gdrl_jax.linalg.pca import compute_pca, decompose_covariance
from gdrl_jax.methods.structural import EDGE_NOISE_VARIANCE
from gdrl_jax.models.generative_inference import MeasuredChunk
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.structural import stack_padded

_TOLERANCE = 1e-5  # of float32 sums


class ScoreSpace(NamedTuple):
    """A view's measurement layer for the networks, with the scale of each component."""

    measurement: Measurement
    unit_variance: np.ndarray  # [components], the view's mean variance in each score's units
    is_noise_known: bool  # whether the measurement layer accounts for all of the view's noise


def _build_column_space(
    measurement: Measurement, curvature: Curvature, signal: np.ndarray
) -> ScoreSpace:
    """Make each column a score, and leave all of its noise for the networks to estimate."""
    mask = measurement.column_mask
    stds = np.sqrt(compute_column_variances(measurement, curvature.column_weights))
    basis = np.diag(stds)[mask]
    if not mask.all():  # a duplicate column follows its original
        working = signal + curvature.score / curvature.column_weights
        basis[:, ~mask] = np.linalg.lstsq((working / stds)[:, mask], working[:, ~mask])[0]
    params = measurement.likelihood.rescale_variance(measurement.likelihood_params, 0)
    return ScoreSpace(
        measurement.replace(likelihood_params=params, basis=basis.astype(np.float32)),
        np.ones(len(basis)),
        False,
    )


def _build_principal_space(
    measurement: Measurement, curvature: Curvature, axes: np.ndarray, max_count: int
) -> ScoreSpace:
    """Span the loadings along `axes`, and the leading directions of the residuals."""
    # In units of the noise, orthogonal directions are measured with independent errors.
    mask, noise_stds = measurement.column_mask, curvature.column_weights**-0.5
    residuals, signal = (
        compute_pearson_residuals(curvature),
        axes.T @ measurement.basis / noise_stds,
    )
    column_variances = compute_column_variances(measurement, curvature.column_weights)
    if len(signal) > max_count:  # the directions that explain the least variance become noise
        standardized = signal * noise_stds * mask / np.sqrt(column_variances)
        signal = decompose_covariance(standardized @ standardized.T).axes.T @ signal
        ratio = 1 + (signal[max_count:] ** 2).sum(0)
        params = measurement.likelihood.rescale_variance(measurement.likelihood_params, ratio)
        measurement = measurement.replace(likelihood_params=params)
        signal, residuals = signal[:max_count] / np.sqrt(ratio), residuals / np.sqrt(ratio)
        noise_stds = noise_stds * np.sqrt(ratio)
    span = np.linalg.qr((signal * mask).T).Q.astype(np.float32)
    remainder = residuals * mask - residuals @ span @ span.T
    is_tall = len(remainder) >= constants.MIN_ROWS_PER_COLUMN * mask.sum()
    variances, extra_axes = compute_pca(remainder, constants.EXTRA_COMPONENT_COUNT * is_tall)
    extra_scores = remainder @ extra_axes / np.sqrt(variances)
    directions = np.vstack([signal, extra_scores.T @ residuals / len(residuals)])
    variances, rotation = decompose_covariance((directions * mask) @ directions.T)
    directions = (
        rotation[:, variances > _TOLERANCE**2 * variances.sum()].T @ directions * noise_stds
    )
    variances = directions**2 @ (mask / column_variances)
    # Weak components are not scaled up fully, or the networks would spend their capacity on them.
    mean_variance = variances.sum() / max(len(variances), 1)
    softened = variances + EDGE_NOISE_VARIANCE * mean_variance
    basis = directions * np.sqrt(softened / variances)[:, None]
    return ScoreSpace(
        measurement.replace(basis=basis.astype(np.float32)), mean_variance / softened, True
    )


def build_score_spaces(
    fit: LinearFit, views: Sequence[ViewSample], max_count: int
) -> list[ScoreSpace]:
    """Choose each view's scores from the linear `fit`, with up to `max_count` from its loadings."""
    spaces = []
    for measurement, view, curvature, subspace in zip(
        fit.measurements,
        views,
        compute_curvatures(fit, views),
        find_subspaces(fit, views),
        strict=True,
    ):
        # With few columns to spare, a linear model cannot tell noise from curvature.
        score_count = min(len(subspace.information), max_count) + constants.EXTRA_COMPONENT_COUNT
        if measurement.column_mask.sum() <= 2 * score_count and not measurement.has_size_factor:
            signal = fit.latents[view.rows] @ measurement.basis
            spaces.append(_build_column_space(measurement, curvature, signal))
        else:
            spaces.append(_build_principal_space(measurement, curvature, subspace.axes, max_count))
    return spaces


def build_score_batch(chunks: Iterator[MeasuredChunk], width: int) -> Batch:
    """Replace the evidence by independent measurements with the same marginal posteriors."""
    scores, precisions = [], []
    for chunk in chunks:
        evidence = chunk.evidence.values()
        posteriors = [view.add_noise(np.ones(view.information.shape[1])) for view in evidence]
        means = stack_padded([x.information for x in posteriors], width)
        diagonals = [x.precision.diagonal(0, 1, 2) + 0 * x.information for x in posteriors]
        reliability = stack_padded(diagonals, width).clip(None, 1 - _TOLERANCE)
        is_measured = reliability > _TOLERANCE
        scores.append((is_measured * means / reliability.clip(_TOLERANCE)).swapaxes(0, 1))
        precisions.append((is_measured * reliability / (1 - reliability)).swapaxes(0, 1))
    values, masks = (np.concatenate(x, dtype=np.float32) for x in (scores, precisions))
    return Batch.of({"scores": values}, {"scores": masks})
