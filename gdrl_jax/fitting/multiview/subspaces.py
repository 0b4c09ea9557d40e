"""The tests of how many directions each view depends on, and how many of them it shares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.dimension import compute_column_variances
from gdrl_jax.fitting.multiview.factor_analysis import (
    LinearFit,
    ViewSample,
    center_loadings,
    compute_curvature,
    compute_curvatures,
    compute_pearson_residuals,
    compute_row_weights,
)
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.preprocessing.resampling import take_spaced_rows
from gdrl_jax.linalg.pca import compute_pca, decompose_covariance
from gdrl_jax.stats.eigenvalues import count_significant_correlations, count_significant_eigenvalues


class ViewSubspace(NamedTuple):
    """The directions of the latents on which a view depends significantly."""

    axes: np.ndarray  # [latents, rank], orthonormal
    information: np.ndarray  # [rank], the Fisher information along each, less its bias
    max_rank: int  # if its residuals were independent
    aspect_ratio: float  # the number of columns over that of rows

    def is_reliable(self, information: np.ndarray) -> np.ndarray:
        """Whether factors with this `information` reach `MIN_RELIABILITY` on new rows.

        It is multiplied by the squared cosine between estimated and true principal axes.
        """
        held_out = (information**2 - self.aspect_ratio).clip(0) / (information + self.aspect_ratio)
        return np.asarray(held_out / (1 + held_out) >= constants.MIN_RELIABILITY)


def _estimate_null_scale(residuals: np.ndarray) -> float:
    """Return Satterthwaite's scale, by which correlated columns act as fewer and noisier ones.

    Real views hold many factors that are too weak to be modeled. By chance they correlate with the
    other views' factors, which independent noise would not explain.
    """
    x = take_spaced_rows(residuals, constants.GRAM_ROW_COUNT)
    gram = x @ x.T
    norms = gram.diagonal()
    pair_mean = ((gram**2).sum() - norms @ norms) / max(len(x) * (len(x) - 1), 1)
    squared_trace = pair_mean + (norms**2).mean() / len(residuals)
    return max(float(x.shape[1] * squared_trace / max(norms.mean() ** 2, 1e-20)), 1.0)


def find_subspaces(fit: LinearFit, views: Sequence[ViewSample]) -> list[ViewSubspace]:
    """Test the singular values of each view's loadings against their estimation error."""
    subspaces = []
    for index, (measurement, view) in enumerate(zip(fit.measurements, views, strict=True)):
        curvature = compute_curvature(fit, index, view)
        # The sandwich estimator, for columns whose scores vary more than the likelihood expects.
        inflation = (curvature.score**2).mean(0) / curvature.column_weights
        weights = curvature.column_weights / np.maximum(
            inflation / np.median(inflation).clip(1e-6, 1), 1
        )
        # Uncertain latents carry less information about the loadings.
        latents = fit.latents[view.rows].astype(float)
        moments = (latents * compute_row_weights(latents)).T @ latents / len(latents)
        root = np.linalg.cholesky(moments + 1e-6 * np.eye(len(moments))).T
        loadings = root @ center_loadings(measurement, weights)
        strengths, axes = decompose_covariance((loadings * weights) @ loadings.T)
        row_count = max(len(view.rows) - len(axes) - 1, 1)
        column_count = int(measurement.column_mask.sum())
        scale = _estimate_null_scale(
            compute_pearson_residuals(curvature)[:, measurement.column_mask]
        )
        rank = count_significant_eigenvalues(row_count * strengths, len(axes), column_count, scale)
        max_rank = count_significant_eigenvalues(row_count * strengths, len(axes), column_count)
        scales = np.sqrt(strengths[:rank] - (column_count - rank) / row_count)
        axes, singular_values, _ = np.linalg.svd(
            np.linalg.solve(root, axes[:, :rank] * scales), False
        )
        subspaces.append(ViewSubspace(axes, singular_values**2, max_rank, column_count / row_count))
    return subspaces


def count_effective_rows(
    latents: np.ndarray, views: Sequence[ViewSample], groups: np.ndarray
) -> np.ndarray:
    """Return `[views, latents]`: the rows that pair a view with another, over the design effect."""
    view_counts = np.bincount(np.concatenate([view.rows for view in views]))
    paired_counts = np.array([(view_counts[view.rows] > 1).sum() for view in views])
    sizes = np.bincount(groups)
    sums = np.zeros((len(sizes), latents.shape[1]))
    np.add.at(sums, groups, latents)
    # The design effect of a mean, which bounds that of a correlation.
    design_effects = (sums**2).sum(0) / (latents**2).sum(0).clip(np.finfo(float).tiny)
    return paired_counts.clip(1)[:, None] / design_effects.clip(1)


def compute_view_components(
    fit: LinearFit, views: Sequence[ViewSample], features: ViewFeatures
) -> list[np.ndarray]:
    """Return each view's `[rows, components]` principal components, in units of its noise.

    Unlike the fitted latents, they were not chosen to agree between the views.
    """
    components, row_weights = [], np.sqrt(compute_row_weights(fit.latents))
    for name, view, measurement, curvature in zip(
        features.views, views, fit.measurements, compute_curvatures(fit, views), strict=True
    ):
        variances = compute_column_variances(measurement, curvature.column_weights)
        scales = np.sqrt(variances * curvature.column_weights) * measurement.column_mask
        values = features.get_columns(name) * scales.astype(np.float32)
        weighted = (values * row_weights)[view.rows]
        axes = compute_pca(weighted - weighted.mean(0), fit.latents.shape[1]).axes
        components.append(values @ axes)
    return components


def count_shared_directions(
    components: Sequence[np.ndarray],
    views: Sequence[ViewSample],
    row_counts: np.ndarray,
    latent_count: int,
) -> np.ndarray:
    """Count the significant canonical correlations of each view's `components` with the others'."""
    view_counts = np.bincount(np.concatenate([view.rows for view in views]))
    normalized = [x / np.linalg.norm(x, axis=0) for x in components]
    counts = np.zeros(len(views), int)
    for index, view in enumerate(views):
        rows = view.rows[view_counts[view.rows] > 1]
        others = np.hstack(normalized[:index] + normalized[index + 1 :])[rows]
        if others.any() and components[index].any():
            others = others @ compute_pca(others, latent_count).axes
            counts[index] = count_significant_correlations(
                components[index][rows], others, row_counts[index]
            )
    return counts
