"""The test that private factors are independent of the other views, by kernel ridge regression.

A decoder reveals only the dependence that it has learned. This test needs no decoder.
"""

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.factor_analysis import compute_row_weights
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.stats.eigenvalues import compute_critical_correlation
from gdrl_jax.stats.ridge import RidgeDesign, fit_ridge


def _regress(design: RidgeDesign, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the test rows of the centered `y`, and their held-out errors."""
    errors = fit_ridge(design, y).errors
    return (y - y.mean(0))[: len(errors)].astype(float), errors.astype(float)


def _compute_r2(y: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.asarray(1 - ((errors**2).sum(0) + 1e-20) / ((y**2).sum(0) + 1e-20))


def compute_predictability(features: ViewFeatures, view: str, factors: np.ndarray) -> np.ndarray:
    """Return the held-out R2 of each of the `[sample rows, factors]` from all views but `view`."""
    y = factors[features.get_rows(view)]
    return _compute_r2(*_regress(features.get_design(view), y)).clip(0)


def open_leaking_edges(
    features: ViewFeatures, latents: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Connect each private direction that other views predict to the views that predict it.

    Args:
        features: The features of the views.
        latents: `[sample rows, latents]` posterior means.
        edges: `[views, latents]`.

    Returns:
        A rotation of the latents, and the edges of the rotated latents.
    """
    rotation, new_edges, names = np.eye(edges.shape[1]), edges.copy(), list(features.views)
    latents = latents * compute_row_weights(latents)  # or a few outliers in all views would decide
    for view, is_private in zip(names, edges & (edges.sum(0) == 1), strict=True):
        if not is_private.any():
            continue
        design, private = features.get_design(view), latents[features.get_rows(view)][:, is_private]
        y, errors = _regress(design, private)
        axes = np.linalg.eigh(y.T @ y - errors.T @ errors).eigenvectors
        # The prediction is held out, so only the choice of the direction can overfit.
        group_count = len(np.unique(design.groups[: len(y)]))
        critical = compute_critical_correlation(group_count, 1, len(axes))
        threshold = max(critical, constants.MAX_LEAKAGE)
        is_leaking = _compute_r2(y @ axes, errors @ axes) > threshold
        if not is_leaking.any():
            continue
        others, leaking = [name for name in names if name != view], private @ axes[:, is_leaking]
        r2 = np.stack(
            [_compute_r2(*_regress(features.get_design(view, [x]), leaking)) for x in others]
        )
        rotation[np.ix_(is_private, is_private)] = axes
        indices = np.ix_(
            np.flatnonzero(np.isin(names, others)), np.flatnonzero(is_private)[is_leaking]
        )
        new_edges[indices] = r2 >= np.minimum(r2.max(0), threshold)
    return rotation, new_edges
