"""The blocks of the linear model."""

from collections.abc import Sequence

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.dimension import add_latents, estimate_dimension_bounds
from gdrl_jax.fitting.multiview.edges import (
    assign_edges,
    compute_diagonals,
    compute_reliability,
    fit_sparse_rotation,
    select_edges,
)
from gdrl_jax.fitting.multiview.factor_analysis import (
    LinearFit,
    ViewSample,
    compute_row_weights,
    run_em,
    transform_latents,
)
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.multiview.leakage import open_leaking_edges
from gdrl_jax.fitting.multiview.subspaces import (
    ViewSubspace,
    compute_view_components,
    count_effective_rows,
    count_shared_directions,
    find_subspaces,
)
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.stats.eigenvalues import compute_critical_eigenvalue


def _rotate_to_sparse_edges(
    subspaces: Sequence[ViewSubspace], views: Sequence[ViewSample]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a rotation, and along its axes the reliability of each view and of all the others."""
    information = np.stack([(x.axes * x.information) @ x.axes.T for x in subspaces])
    # A view holds this much about an unrelated latent by chance, so less is not worth seeking.
    null_information = np.trace(information, 0, 1, 2) / [len(view.rows) for view in views]
    # Unlike reliabilities, information keeps strong factors apart from weak ones.
    axes = fit_sparse_rotation(information, null_information[:, None])
    # Two views give evidence of sharing only in the rows that have both.
    overlaps = [[np.isin(x.rows, y.rows).mean() * (x is not y) for y in views] for x in views]
    reliability, others = (
        compute_diagonals(np.stack([compute_reliability(x[None]) for x in matrices]), axes)
        for matrices in (information, np.tensordot(overlaps, information, 1))
    )
    return axes, reliability, others


def _estimate_view_dimension(
    subspace: ViewSubspace, axes: np.ndarray, bounds: tuple[int, int]
) -> int:
    """Count `axes` and the further directions that a view determines, within its own `bounds`.

    The count is too high where sparse counts overfit other views' latents, and too low where
    residuals are correlated. The lower bound includes artifacts of a link function.
    """
    span, loadings = np.linalg.qr(axes).Q, subspace.axes * np.sqrt(subspace.information)
    information = np.linalg.svdvals(loadings - span @ span.T @ loadings) ** 2
    count = min(axes.shape[1] + subspace.is_reliable(information).sum(), len(information))
    return int(np.clip(count, min(bounds[0], subspace.max_rank), bounds[1]))


def _initialize_private_latents(
    components: np.ndarray, shared: np.ndarray, view: ViewSample, count: int
) -> np.ndarray:
    """Return the `[rows, count]` principal components of what a view's `shared` latents leave."""
    x, shared = components[view.rows], shared[view.rows]
    residuals = x - shared @ np.linalg.lstsq(shared, x)[0]
    variances, axes = compute_pca(residuals * np.sqrt(compute_row_weights(x / x.std(0))), count)
    latents = np.zeros((len(components), count))
    latents[view.rows, : len(variances)] = residuals @ axes / np.sqrt(variances)
    return latents


def select_blocks(
    baseline: LinearFit,
    connected: LinearFit,
    views: Sequence[ViewSample],
    features: ViewFeatures,
    fixed_edges: np.ndarray | None,
) -> tuple[LinearFit, np.ndarray]:
    """Test the edges, and return a model that has only those that pass, with its edges.

    The model is fitted anew, with private latents from their own view alone. The loadings of
    `connected` can overfit another view's latents, and would go on reproducing them.

    Args:
        baseline: The model without latents.
        connected: The model in which every latent has an edge to every view.
        views: The data of both.
        features: The standardized columns of the same rows.
        fixed_edges: `[views, latents]`, if the structure is given.
    """
    if not connected.latents.size:
        return connected, np.zeros((len(views), 0), bool)
    subspaces = find_subspaces(connected, views)
    components = compute_view_components(connected, views, features)
    axes, reliability, others = _rotate_to_sparse_edges(subspaces, views)
    if fixed_edges is None:
        row_counts = count_effective_rows(connected.latents @ axes, views, features.get_groups())
        ranks = [len(x.information) for x in subspaces]
        row_weights = np.sqrt(compute_row_weights(connected.latents))
        leading = [x[:, :rank] * row_weights for x, rank in zip(components, ranks, strict=True)]
        limits = count_shared_directions(leading, views, row_counts.mean(1), len(axes))
        critical = np.array([[compute_critical_eigenvalue(x, len(axes) - x)] for x in ranks])
        edges = select_edges(reliability, others, critical / row_counts, limits)
        is_shared = edges.sum(0) > 1
        is_reliable = [
            x.is_reliable(r / (1 - r)) for x, r in zip(subspaces, reliability, strict=True)
        ]
        is_private = edges & ~is_shared & is_reliable
        # A view keeps a private copy of a strong latent whose edge has failed.
        dimensions = [
            _estimate_view_dimension(
                subspaces[index], axes[:, mask], estimate_dimension_bounds(baseline, index, view)
            )
            for index, (view, mask) in enumerate(
                zip(views, edges & is_shared | is_private, strict=True)
            )
        ]
        private_counts = np.maximum(is_private.sum(1), dimensions - edges[:, is_shared].sum(1))
    else:
        axes, edges = axes[:, assign_edges(reliability, fixed_edges)], fixed_edges
        is_shared = edges.sum(0) > 1
        private_counts = edges[:, ~is_shared].sum(1)
    shared, edges = connected.latents @ axes[:, is_shared], edges[:, is_shared]
    private = [
        _initialize_private_latents(x, shared[:, mask], view, count)
        for x, mask, view, count in zip(components, edges, views, private_counts, strict=True)
    ]
    edges = np.hstack([edges, np.repeat(np.eye(len(views), dtype=bool), private_counts, 1)])
    fit = add_latents(baseline, views, np.hstack([shared, *private], dtype=np.float32), edges)
    return run_em(fit, views, 2 * constants.EM_STEP_COUNT, edges), edges


def connect_leaking_factors(
    fit: LinearFit, views: Sequence[ViewSample], edges: np.ndarray, features: ViewFeatures
) -> tuple[LinearFit, np.ndarray]:
    """Test the private latents of `fit` for leakage, and continue it if any edge opens."""
    latents = scatter_rows(fit.latents, features.is_included)
    rotation, new_edges = open_leaking_edges(features, latents, edges)
    if (new_edges == edges).all():
        return fit, edges
    fit = transform_latents(fit, rotation)
    return run_em(fit, views, constants.EM_STEP_COUNT, new_edges), new_edges
