"""Generalized linear factor analysis of all views' columns, by variational EM.

The Fisher information of entry (i, j) of a view is approximated by a row weight times a column
weight. That gives the search directions and the posterior covariance. Gradients and line searches
use the exact likelihood, so the approximation does not move the fixed point of the means.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, logsumexp

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.likelihoods.base import Linearization, ResidualMoments
from gdrl_jax.likelihoods.gaussian import HUBER_THRESHOLD
from gdrl_jax.linalg.pca import compute_pseudoinverse
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.stats.eigenvalues import SIGNIFICANCE_LEVEL

_TINY = np.float32(1e-20)


class ViewSample(NamedTuple):
    """The rows of a sample that have one view."""

    rows: np.ndarray  # indices into the sample
    values: np.ndarray  # [rows, columns] on the likelihood's scale, 0 where missing
    mask: np.ndarray | None  # true where observed, or None if every entry is

    def select(self, is_selected: np.ndarray) -> ViewSample:
        """Keep the rows where the `[sample rows]` mask is true, and renumber them."""
        is_kept = is_selected[self.rows]
        rows = (np.cumsum(is_selected) - 1)[self.rows[is_kept]]
        return ViewSample(
            rows, self.values[is_kept], None if self.mask is None else self.mask[is_kept]
        )

    def count_observed(self) -> np.ndarray:
        """Return the number of observed entries in each column."""
        counts = len(self.rows) if self.mask is None else self.mask.sum(0)
        return np.broadcast_to(counts, self.values.shape[1]).astype(np.float32)


class LinearFit(NamedTuple):
    """A linear model of a sample. Each measurement's `basis` holds the loadings of the latents."""

    measurements: list[Measurement]
    offsets: list[np.ndarray]  # by view, [view rows, 1] log size factors
    latents: np.ndarray  # [rows, latents], the posterior means
    covariance: np.ndarray  # [latents, latents], the mean posterior covariance

    def select(self, views: Sequence[ViewSample], is_selected: np.ndarray) -> LinearFit:
        """Keep the rows where the `[sample rows]` mask is true."""
        offsets = [x[is_selected[view.rows]] for x, view in zip(self.offsets, views, strict=True)]
        return self._replace(offsets=offsets, latents=self.latents[is_selected])


class Curvature(NamedTuple):
    """A view's derivatives at the current fit, and the rank-1 summary of its Fisher information."""

    score: np.ndarray
    fisher: np.ndarray
    row_weights: np.ndarray  # [view rows], with mean 1
    column_weights: np.ndarray  # [columns]


def fit_baseline(
    measurements: Sequence[Measurement], views: Sequence[ViewSample], row_count: int
) -> LinearFit:
    """Fit the model without latents."""
    started, offsets = [], []
    for measurement, view in zip(measurements, views, strict=True):
        output = measurement.likelihood.initialize_output(
            measurement.likelihood_params, view.values
        )
        mask = np.ones((1, 1), np.float32) if view.mask is None else view.mask
        bias = (output * mask).sum(0) / view.count_observed().clip(1)
        offset = ((output - bias) * mask).mean(1, keepdims=True) * measurement.has_size_factor
        started.append(measurement.replace(bias=bias, basis=np.zeros((0, len(bias)), np.float32)))
        offsets.append(offset)
    fit = LinearFit(started, offsets, np.zeros((row_count, 0), np.float32), np.zeros((0, 0)))
    return run_em(fit, views, constants.EM_STEP_COUNT)


def compute_curvature(fit: LinearFit, index: int, view: ViewSample) -> Curvature:
    """Linearize the likelihood of the view at `index`."""
    measurement = fit.measurements[index]
    output = fit.latents[view.rows] @ measurement.basis + measurement.bias
    if measurement.has_size_factor:
        output += fit.offsets[index]
    score, fisher = measurement.linearize(output, view.values, view.mask)
    column_weights = fisher.mean(0) + _TINY
    # A NumPy integer would promote the whole fit to float64, which halves its speed.
    column_count = max(int(np.count_nonzero(column_weights > 2 * _TINY)), 1)
    row_weights = fisher @ (1 / column_weights) / column_count
    return Curvature(score, fisher, np.broadcast_to(row_weights, len(score)), column_weights)


def center_loadings(measurement: Measurement, column_weights: np.ndarray) -> np.ndarray:
    """Return the loadings that give evidence: without ignored columns or a common row offset."""
    loadings, weights = measurement.basis, column_weights * measurement.column_mask
    if measurement.has_size_factor:
        loadings = loadings - (loadings @ weights / weights.sum())[:, None]
    return loadings * measurement.column_mask


def compute_row_weights(latents: np.ndarray) -> np.ndarray:
    """Return `[rows, 1]` weights that bound the influence of rows with outlying latents."""
    limit = np.float32(chdtri(max(latents.shape[1], 1), SIGNIFICANCE_LEVEL))
    return limit / np.maximum((latents**2).sum(1, keepdims=True), limit)


def compute_covariances(
    fit: LinearFit, views: Sequence[ViewSample], curvatures: Sequence[Curvature]
) -> tuple[np.ndarray, np.ndarray]:
    """Return posterior covariances, and for each row the index of the one that it shares."""
    row_weights, grams = np.zeros((len(fit.latents), len(views))), []
    for index, (measurement, view, curvature) in enumerate(
        zip(fit.measurements, views, curvatures, strict=True)
    ):
        loadings = center_loadings(measurement, curvature.column_weights)
        grams.append((loadings * curvature.column_weights) @ loadings.T)
        # Rounded on a logarithmic scale, so that rows share a few matrices.
        row_weights[view.rows, index] = np.sqrt(2) ** np.round(
            2 * np.log2(curvature.row_weights + _TINY)
        )
    patterns, row_patterns = np.unique(row_weights, return_inverse=True, axis=0)
    precisions = np.tensordot(patterns, np.stack(grams), 1) + np.eye(fit.latents.shape[1])
    return np.linalg.inv(precisions).astype(np.float32), row_patterns


def multiply_by_pattern(
    matrices: np.ndarray, row_patterns: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Return each row of `x` times the matrix of its pattern."""
    products, order = np.empty_like(x), np.argsort(row_patterns, kind="stable")
    for matrix, rows in zip(
        matrices, np.split(order, np.cumsum(np.bincount(row_patterns))[:-1]), strict=True
    ):
        products[rows] = x[rows] @ matrix
    return products


def sample_latent_errors(
    fit: LinearFit,
    views: Sequence[ViewSample],
    curvatures: Sequence[Curvature],
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a draw from each row's posterior, less its mean."""
    covariances, row_patterns = compute_covariances(fit, views, curvatures)
    roots = np.linalg.cholesky(covariances.astype(float)).mT
    return multiply_by_pattern(
        roots, row_patterns, rng.standard_normal(fit.latents.shape, np.float32)
    )


def compute_curvatures(fit: LinearFit, views: Sequence[ViewSample]) -> list[Curvature]:
    """Linearize the likelihood of every view."""
    return [compute_curvature(fit, index, view) for index, view in enumerate(views)]


def _limit_step(step_size: np.ndarray, largest_change: np.ndarray) -> np.ndarray:
    """Keep a step within a trust region, since a Newton step can overshoot an exponential link."""
    return step_size / np.maximum(abs(step_size) * largest_change / HUBER_THRESHOLD, 1)


def _update_latents(
    fit: LinearFit, views: Sequence[ViewSample]
) -> tuple[LinearFit, list[Curvature], list[np.ndarray]]:
    """Take a preconditioned gradient step with a line search for each row."""
    curvatures = compute_curvatures(fit, views)
    covariances, row_patterns = compute_covariances(fit, views, curvatures)
    gradient, offsets, loadings = -fit.latents, list(fit.offsets), []
    for index, (measurement, view, curvature) in enumerate(
        zip(fit.measurements, views, curvatures, strict=True)
    ):
        if measurement.has_size_factor:
            score, fisher = curvature.score, curvature.fisher
            step = score.sum(1, keepdims=True) / (fisher.sum(1, keepdims=True) + _TINY)
            step = step.clip(-1, 1)
            score -= fisher * step
            offsets[index] = offsets[index] + step
        loadings.append(center_loadings(measurement, curvature.column_weights))
        gradient[view.rows] += curvature.score @ loadings[-1].T
    direction = multiply_by_pattern(covariances, row_patterns, gradient)
    second_derivative, largest_change = (
        (direction**2).sum(1) + _TINY,
        np.zeros(len(direction), np.float32),
    )
    changes = [direction[view.rows] @ x for view, x in zip(views, loadings, strict=True)]
    for view, curvature, change in zip(views, curvatures, changes, strict=True):
        second_derivative[view.rows] += np.vecdot(curvature.fisher * change, change)
        largest_change[view.rows] = np.maximum(largest_change[view.rows], abs(change).max(1))
    step_size = _limit_step(np.vecdot(gradient, direction) / second_derivative, largest_change)[
        :, None
    ]
    view_covariances = []
    for index, (view, curvature, change) in enumerate(zip(views, curvatures, changes, strict=True)):
        change *= step_size[view.rows]
        change *= curvature.fisher
        score = curvature.score
        score -= change
        if fit.measurements[index].has_size_factor:  # what centering removed from the loadings
            removed = (fit.measurements[index].basis - loadings[index])[
                :, fit.measurements[index].column_mask.argmax()
            ]
            offsets[index] -= (step_size * direction)[view.rows] @ removed[:, None]
        weights = np.bincount(row_patterns[view.rows], curvature.row_weights, len(covariances))
        view_covariances.append(np.tensordot(weights / len(view.rows), covariances, 1))
    mean_covariance = np.tensordot(np.bincount(row_patterns), covariances, 1) / len(row_patterns)
    latents = fit.latents + step_size * direction
    return (
        LinearFit(fit.measurements, offsets, latents, mean_covariance),
        curvatures,
        view_covariances,
    )


def compute_pearson_residuals(derivatives: Linearization | Curvature) -> np.ndarray:
    """Return residuals in standard deviations, bounded as in Huber's scale estimate."""
    residuals = derivatives.score / np.sqrt(derivatives.fisher + _TINY)
    return residuals.clip(-HUBER_THRESHOLD, HUBER_THRESHOLD, out=residuals)


def compute_residual_moments(
    score: np.ndarray, fisher: np.ndarray, output_variance: np.ndarray, coefficient_count: int
) -> ResidualMoments:
    """Summarize `[rows, columns]` scores at an output with `[columns]` posterior variance."""
    mean, mean_square = fisher.mean(0) + _TINY, (fisher**2).mean(0) + _TINY
    entry_count = len(score) * mean * (mean / mean_square)
    degrees_of_freedom = (entry_count - coefficient_count).clip(0)
    ratio = ((score**2).mean(0) + mean_square * output_variance) / mean
    ratio *= (entry_count + _TINY) / (np.maximum(degrees_of_freedom, entry_count / 2) + _TINY)
    return ResidualMoments(
        np.where(fisher.any(0), ratio, 1), mean_square / mean, degrees_of_freedom
    )


def _update_measurement(
    measurement: Measurement,
    curvature: Curvature,
    latents: np.ndarray,
    covariance: np.ndarray,
    edges: np.ndarray,
) -> Measurement:
    """Take a preconditioned gradient step with a line search for each column."""
    row_weights, row_count = compute_row_weights(latents), len(latents)
    design = np.column_stack([latents[:, edges], np.ones(row_count, np.float32)])
    loadings, column_weights = measurement.basis[edges], curvature.column_weights
    covariance = covariance[np.ix_(edges, edges)].astype(np.float32)
    # The posterior variance of the latents, and a standard normal prior on the loadings.
    variance_term = row_count * covariance @ loadings * column_weights
    gradient = (design * row_weights).T @ curvature.score
    gradient[:-1] -= variance_term + loadings
    gram = (design * row_weights * curvature.row_weights[:, None]).T @ design
    gram[:-1, :-1] += row_count * covariance
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    direction = eigenvectors @ (
        eigenvectors.T @ gradient / (np.outer(eigenvalues, column_weights) + 1)
    )
    change = design @ direction
    second_derivative = row_weights[:, 0] @ (curvature.fisher * change * change) + _TINY
    second_derivative += (
        (row_count * covariance @ direction[:-1] * column_weights + direction[:-1]) * direction[:-1]
    ).sum(0)
    step_size = _limit_step((gradient * direction).sum(0) / second_derivative, abs(change).max(0))
    basis = np.zeros_like(measurement.basis)
    basis[edges] = loadings + step_size * direction[:-1]

    change *= step_size
    change *= curvature.fisher
    output_variance = (covariance @ loadings * loadings).sum(0)
    moments = compute_residual_moments(
        curvature.score - change, curvature.fisher, output_variance, design.shape[1]
    )
    params = measurement.likelihood.update_variance(measurement.likelihood_params, moments)
    bias = measurement.bias + step_size * direction[-1]
    return measurement.replace(likelihood_params=params, bias=bias, basis=basis)


def transform_latents(
    fit: LinearFit, matrix: np.ndarray, shift: np.ndarray | float = 0.0
) -> LinearFit:
    """Change to the latents `(z - shift) @ matrix`."""
    inverse = compute_pseudoinverse(matrix).astype(np.float32)
    shift = np.full(len(matrix), shift, np.float32)
    return fit._replace(
        measurements=[
            x.replace(basis=inverse @ x.basis, bias=x.bias + shift @ x.basis)
            for x in fit.measurements
        ],
        latents=(fit.latents - shift) @ matrix.astype(np.float32),
        covariance=matrix.T @ fit.covariance @ matrix,
    )


def compute_block_whitening(covariance: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the symmetric matrix that whitens the latents within each block of `edges`."""
    is_same_block = (edges[:, :, None] == edges[:, None]).all(0)
    variances, axes = np.linalg.eigh(covariance * is_same_block)
    return np.asarray((axes / np.sqrt(variances)) @ axes.T * is_same_block)


def _standardize_latents(fit: LinearFit, edges: np.ndarray) -> LinearFit:
    """Restore mean 0 and identity covariance in each block. This parameter expansion speeds EM."""
    weights = compute_row_weights(fit.latents)
    mean = (weights * fit.latents).sum(0) / weights.sum()
    centered = (fit.latents - mean).astype(float)
    second_moments = (weights * centered).T @ centered / weights.sum() + fit.covariance
    return transform_latents(fit, compute_block_whitening(second_moments, edges), mean)


def _standardize_size_factors(fit: LinearFit) -> LinearFit:
    """Move a constant between the offsets and the bias, so that the size factors have mean 1."""
    shifts = [np.float32(logsumexp(x, b=1 / len(x)) if x.any() else 0) for x in fit.offsets]
    return fit._replace(
        measurements=[
            x.replace(bias=x.bias + shift)
            for x, shift in zip(fit.measurements, shifts, strict=True)
        ],
        offsets=[x - shift for x, shift in zip(fit.offsets, shifts, strict=True)],
    )


def run_em(
    fit: LinearFit, views: Sequence[ViewSample], step_count: int, edges: np.ndarray | None = None
) -> LinearFit:
    """Improve `fit`. Where the `[views, latents]` mask `edges` is false, loadings stay 0."""
    edges = np.ones((len(views), fit.latents.shape[1]), bool) if edges is None else edges
    for _ in range(step_count):
        fit, curvatures, covariances = _update_latents(fit, views)
        measurements = [
            _update_measurement(
                measurement, curvature, fit.latents[view.rows], covariance, view_edges
            )
            for measurement, view, curvature, covariance, view_edges in zip(
                fit.measurements, views, curvatures, covariances, edges, strict=True
            )
        ]
        fit = _standardize_latents(fit._replace(measurements=measurements), edges)
    return _standardize_size_factors(fit)
