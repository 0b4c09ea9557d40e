"""Principal component analysis."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

_CHUNK_ROW_COUNT = 4096
# Above this size SciPy's float32 routine is faster than NumPy's, which converts to float64.
_MAX_NUMPY_SIZE = 500
_RANK_TOLERANCE = 1e-9  # relative to the largest eigenvalue


class PrincipalComponents(NamedTuple):
    """An eigendecomposition of a covariance matrix, by descending variance."""

    variances: np.ndarray  # [components]
    axes: np.ndarray  # [columns, components], orthonormal


def decompose_covariance(covariance: np.ndarray) -> PrincipalComponents:
    """Return all eigenvalues and eigenvectors of a symmetric `[columns, columns]` matrix."""
    if covariance.dtype == np.float32 and len(covariance) > _MAX_NUMPY_SIZE:
        variances, axes = scipy.linalg.eigh(covariance, driver="evd")
    else:
        variances, axes = np.linalg.eigh(covariance)
    return PrincipalComponents(variances[::-1], axes[:, ::-1])


def compute_pca(
    x: np.ndarray, max_component_count: int, dtype: type | None = None
) -> PrincipalComponents:
    """Compute the leading principal components from the smaller of the two Gram matrices.

    Args:
        x: `[rows, columns]`. It is not centered here.
        max_component_count: The maximum number of components to return.
        dtype: A wider type in which to accumulate the Gram matrix. `x` is converted in chunks.

    Returns:
        The components of nonzero variance. Each axis is signed so that its cubes sum to 0 or more.
    """
    row_count, column_count = x.shape
    is_tall = column_count <= row_count
    tall = x if is_tall else x.T
    chunk_size = _CHUNK_ROW_COUNT if dtype else len(tall)
    starts = range(0, len(tall), chunk_size)
    chunks = (np.asarray(tall[start : start + chunk_size], dtype) for start in starts)
    gram: Any = sum(chunk.T @ chunk for chunk in chunks) / row_count
    variances, vectors = decompose_covariance(gram)
    count = min(int((variances > _RANK_TOLERANCE * variances[0]).sum()), max_component_count)
    variances, vectors = variances[:count], vectors[:, :count]
    axes = vectors if is_tall else x.T @ vectors / np.sqrt(row_count * variances)
    signs = np.where((axes * axes * axes).sum(0) < 0, -1, 1)
    return PrincipalComponents(variances, axes * signs)


def compute_pseudoinverse(x: np.ndarray) -> np.ndarray:
    """Return the pseudoinverse of a well-scaled matrix, from its Gram matrix.

    LAPACK's default SVD can fail to converge if many singular values are equal.
    """
    x = x.astype(float)
    return np.linalg.pinv(x.T @ x, _RANK_TOLERANCE, hermitian=True) @ x.T
