"""Canonical axes and signs within each block, which the model fixes only up to a rotation."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import block_diag

from gdrl_jax.fitting.preprocessing.variance_explained import MaskedMatrix
from gdrl_jax.linalg.pca import decompose_covariance
from gdrl_jax.structure import Structure, by_block, get_block_views


def compute_block_axes(covariances: Sequence[np.ndarray]) -> np.ndarray:
    """Return the rotation under which each factor in turn explains the most variance.

    Each view counts equally, and each factor's strongest loadings are made positive.

    Args:
        covariances: For each view of the block, `[factors, columns]`.
    """
    loadings = np.hstack([x / np.sqrt(x.shape[1]) for x in covariances], dtype=float)
    axes = decompose_covariance(loadings @ loadings.T).axes
    return axes * np.where(((axes.T @ loadings) ** 3).sum(1) < 0, -1, 1)


def compute_canonical_rotation(
    structure: Structure, factors: np.ndarray, columns: Mapping[str, MaskedMatrix]
) -> np.ndarray:
    """Return the block-diagonal matrix of every block's `compute_block_axes`."""
    rotations = [
        compute_block_axes([columns[view].compute_covariance(x) for view in get_block_views(block)])
        for block, x in by_block(factors, structure).items()
    ]
    return np.asarray(block_diag(np.eye(0), *rotations))
