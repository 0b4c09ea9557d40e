"""The null distribution of the largest eigenvalue, which decides every dimension and edge.

Reference: Johnstone, "On the distribution of the largest eigenvalue in principal components
analysis", Annals of Statistics 29, 2001.
"""

import numpy as np
from scipy.special import expit

from gdrl_jax.linalg.pca import compute_pca

SIGNIFICANCE_LEVEL = 0.005
_TRACY_WIDOM_QUANTILE = 2.42  # of the law for real matrices, at 1 - SIGNIFICANCE_LEVEL


def compute_critical_eigenvalue(row_count: float, column_count: float) -> float:
    """Return the value that the top eigenvalue of X'X exceeds with `SIGNIFICANCE_LEVEL`.

    Under the null hypothesis, X is a matrix of independent standard normal entries.
    """
    roots = np.sqrt(np.maximum([row_count, column_count], 1) - 0.5)
    return float(
        roots.sum() ** 2 + _TRACY_WIDOM_QUANTILE * roots.sum() * np.cbrt((1 / roots).sum())
    )


def count_significant_eigenvalues(
    eigenvalues: np.ndarray, row_count: int, column_count: int, scale: float = 1.0
) -> int:
    """Test descending eigenvalues of X'X in sequence, and count those before the first failure.

    Correlated columns are treated as `scale` times fewer independent ones, of variance `scale`.
    """
    for rank, eigenvalue in enumerate(eigenvalues[:column_count]):
        effective_count = (column_count - rank) / scale
        if eigenvalue <= scale * compute_critical_eigenvalue(row_count - rank, effective_count):
            return rank
    return len(eigenvalues[:column_count])


def compute_critical_correlation(row_count: float, x_size: float, y_size: float) -> float:
    """Return the top squared canonical correlation that is exceeded with `SIGNIFICANCE_LEVEL`.

    Under the null hypothesis, two sets of `x_size` and `y_size` variables are independent. The
    logit of this root is then asymptotically Tracy-Widom (Johnstone's Jacobi approximation).
    """
    if x_size + y_size >= row_count - 1:
        return 1.0
    small, large = 2 * np.arcsin(np.sqrt((np.sort([x_size, y_size]) - 0.5) / (row_count - 2)))
    center = 2 * np.log(np.tan((small + large) / 2))
    sines = np.sin(small + large) ** 2 * np.sin(small) * np.sin(large)
    scale = np.cbrt(16 / (row_count - 2) ** 2 / sines)
    return float(expit(center + _TRACY_WIDOM_QUANTILE * scale))


def _orthonormalize_columns(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(0)
    variances, axes = compute_pca(x, x.shape[1])
    return x @ axes / np.sqrt(len(x) * variances)


def count_significant_correlations(x: np.ndarray, y: np.ndarray, row_count: float) -> int:
    """Test the canonical correlations of two matrices in sequence, at an effective `row_count`."""
    x, y = _orthonormalize_columns(x), _orthonormalize_columns(y)
    cosines = x.T @ y
    correlations = np.linalg.eigvalsh(cosines @ cosines.T)[::-1][: y.shape[1]]
    for rank, correlation in enumerate(correlations):
        sizes = x.shape[1] - rank, y.shape[1] - rank
        if correlation <= compute_critical_correlation(row_count - rank, *sizes):
            return rank
    return len(correlations)
