"""The edges from latents to views, read from the information that each view holds.

A view's *reliability* matrix is the covariance of its own estimate of the latents. Its diagonal is
the fraction of each latent's variance that the view determines alone.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from gdrl_jax.fitting.multiview import constants


def compute_reliability(information: np.ndarray) -> np.ndarray:
    """Return the mean over rows of `I - inv(I + F)`, for `[rows, latents, latents]` Fisher F."""
    identity = np.eye(information.shape[-1])
    return identity - np.linalg.inv(identity + information).mean(0)


def fit_sparse_rotation(matrices: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
    """Return the rotation that minimizes the sum of `log(smoothing + diagonal entry)`.

    This is Flury's criterion for the common principal components of `[views, latents, latents]`
    matrices. Quasi-Newton steps start from the principal axes of their sum, while the smoothing
    falls, so that similar data lead to the same local minimum. It ends at the `[views, 1]` `noise`
    of the entries plus a value too small to open an edge, but no higher than the prior's 1.
    """
    identity = np.eye(matrices.shape[1])
    totals, rotation = np.linalg.eigh(matrices.sum(0))
    last = np.minimum(noise + constants.MIN_SQUARED_CORRELATION / 2, 1)
    for smoothing in np.geomspace(
        totals.max(initial=0) + last, last, constants.ROTATION_STEP_COUNT
    ):
        rotated = rotation.T @ matrices @ rotation
        diagonals = rotated.diagonal(0, 1, 2) + smoothing
        ratios = diagonals[:, None] / diagonals[..., None]
        gradient = (rotated * (1 / diagonals[..., None] - 1 / diagonals[:, None])).sum(0)
        angles = gradient / (1 + (ratios + 1 / ratios - 2).sum(0))
        angles /= 4 * max(1, 2 * abs(angles).max(initial=0))  # all pairs move at once
        rotation = rotation @ np.linalg.solve(identity - angles, identity + angles)
    return rotation


def compute_diagonals(matrices: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the `[views, latents]` diagonals of `[views, latents, latents]` after a rotation."""
    return (rotation * (matrices @ rotation)).sum(1)


def select_edges(
    reliability: np.ndarray,
    others: np.ndarray,
    critical_values: np.ndarray,
    limits: np.ndarray | None = None,
) -> np.ndarray:
    """Return the `[views, latents]` edges that pass Roy's largest root test.

    The statistic is the squared correlation between a view's estimate of a latent and that of the
    other views. A latent with fewer than two such edges is private to the view that knows it best.

    Args:
        reliability: `[views, latents]`, the reliability of each view.
        others: `[views, latents]`, the reliability of all other views together.
        critical_values: The critical eigenvalue over the number of rows, in a shape that
            broadcasts to `reliability`.
        limits: `[views]`, the maximum number of shared latents. The weakest beyond it fail.
    """
    thresholds = np.maximum(-np.expm1(-critical_values), constants.MIN_SQUARED_CORRELATION)
    edges = reliability * others > thresholds
    if limits is not None:
        ranks = np.argsort(np.argsort(-reliability * others * edges, 1), 1)
        edges &= ranks < limits[:, None]
    is_best = np.arange(len(reliability))[:, None] == reliability.argmax(0)
    return np.where(edges.sum(0) > 1, edges, is_best)


def assign_edges(reliability: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the index of the latent that best fits each column of the fixed `edges`."""
    _, indices = linear_sum_assignment(
        (edges.T - 0.5) @ np.sqrt(reliability.clip(0))
        + np.sqrt(reliability.max(0)) * (1 - edges.mean(0))[:, None] / 2,
        maximize=True,
    )
    return indices
