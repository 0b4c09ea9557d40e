"""The threshold on a mean squared residual above which a row is an outlier."""

import numpy as np
from scipy.special import ndtri

_DEVIATION_COUNT = 4.0
_MIN_RATIO = 1.5  # to the median, or to the 1 that the model expects


def compute_outlier_threshold(distances: np.ndarray) -> np.ndarray:
    """Extrapolate from quantiles of the cube roots, which are robust and nearly normal."""
    median, high = np.quantile(np.cbrt(distances), [0.5, 0.9])
    threshold = (median + _DEVIATION_COUNT * (high - median) / ndtri(0.9)) ** 3
    return np.maximum(threshold, _MIN_RATIO * max(median**3, 1))
