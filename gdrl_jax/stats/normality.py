"""Mardia's test of multivariate normality.

Reference: Mardia, "Measures of multivariate skewness and kurtosis with applications", Biometrika
57, 1970.
"""

import numpy as np
from scipy.special import chdtrc


def compute_normality_p_value(x: np.ndarray) -> float:
    """Return the Bonferroni combination of the skewness and kurtosis tests of `[rows, columns]`."""
    row_count, size = x.shape
    whitened = np.linalg.qr(x - x.mean(0)).Q * np.sqrt(row_count)
    skewness = sum(
        (((whitened * column[:, None]).T @ whitened) ** 2).sum() for column in whitened.T
    )
    skewness_p_value = chdtrc(size * (size + 1) * (size + 2) / 6, skewness / row_count / 6)
    expected = size * (size + 2) * (row_count - 1) / (row_count + 1)
    excess = np.mean((whitened**2).sum(1) ** 2) - expected
    kurtosis_p_value = chdtrc(1, excess**2 * row_count / (8 * size * (size + 2)))
    return float(min(2 * min(skewness_p_value, kurtosis_p_value), 1))
