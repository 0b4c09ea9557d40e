"""Regularized PCA whitening with an output width that does not depend on the values."""

from typing import NamedTuple

import numpy as np

from gdrl_jax.data.scaling import Scaling
from gdrl_jax.linalg.pca import compute_pca

MAX_COMPONENT_COUNT = 128


def compute_inverse_std(x: np.ndarray) -> np.ndarray:
    """Return 1 / std of each column of `x`, or 0 where the column is constant up to rounding."""
    is_variable = np.ptp(x, axis=0) > 1e-14 * np.abs(x[0])
    return np.divide(1, x.std(0), out=np.zeros(x.shape[1]), where=is_variable)


class Whitening(NamedTuple):
    """The map from a view to its whitened principal components, and its pseudoinverse."""

    scaling: Scaling
    loadings: np.ndarray  # [components, columns]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Map `[rows, columns]` to `[rows, components]`."""
        return self.scaling(x)

    def invert(self, whitened: np.ndarray) -> np.ndarray:
        """Map `[rows, components]` back to the view's units. Truncated components are lost."""
        return np.asarray(whitened) @ self.loadings + self.scaling.mean


def fit_whitening(x: np.ndarray, floor: float) -> Whitening:
    """Fit PCA whitening to the standardized columns of `x`.

    Args:
        x: `[rows, columns]`.
        floor: The fraction of the total variance that is added to each component's variance.

    Returns:
        A map to `min(columns, MAX_COMPONENT_COUNT)` components. It is padded with zeros where `x`
        has a lower rank, so that the whitened views of several seeds can be stacked.
    """
    x = np.asarray(x, float)
    mean, inverse_std = x.mean(0), compute_inverse_std(x)
    width = min(x.shape[1], MAX_COMPONENT_COUNT)
    variances, axes = compute_pca((x - mean) * inverse_std, width)
    scales = np.sqrt(variances + floor * np.count_nonzero(inverse_std))
    padding = (0, 0), (0, width - len(variances))
    projection = np.pad(inverse_std[:, None] * axes / scales, padding)
    loadings = np.pad(x.std(0)[:, None] * axes * scales, padding).T
    return Whitening(Scaling((), mean, projection), loadings)
