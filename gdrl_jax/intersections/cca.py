"""A linear basis model: canonical correlation analysis (CCA), then PCA of each residual."""

import numpy as np

from gdrl_jax.data.whitening import compute_inverse_std, fit_whitening
from gdrl_jax.intersections.plan import Dims, Intersection
from gdrl_jax.linalg.pca import decompose_covariance

_WHITENING_FLOOR = 1e-6  # a fraction of a view's variance, just enough to suppress rounding error


def _project_onto_leading_axes(values: np.ndarray, axes: np.ndarray, dim: int) -> np.ndarray:
    """Return `[rows, dim]` projections, padded with zeros if there are fewer than `dim` axes."""
    padding = max(dim - axes.shape[1], 0)
    return np.pad(values @ axes[:, :dim], ((0, 0), (0, padding)))


def _compute_private_factors(
    view: np.ndarray, shared: np.ndarray, dim: int, training_rows: slice
) -> np.ndarray:
    """Return the leading principal components of the residual of `view` regressed on `shared`."""
    training = view[training_rows]
    standardized = (view - training.mean(0)) * compute_inverse_std(training)
    coefficients = np.linalg.lstsq(shared[training_rows], standardized[training_rows])[0]
    residual = standardized - shared @ coefficients
    axes = decompose_covariance(residual[training_rows].T @ residual[training_rows]).axes
    return _project_onto_leading_axes(residual, axes, dim)


def fit_cca_intersection(
    x: np.ndarray, y: np.ndarray, dims: Dims, training_row_count: int
) -> Intersection[np.ndarray]:
    """Split two variables into their shared and private parts with linear maps.

    Args:
        x, y: `[rows, columns]`, with the same rows.
        dims: The dimensions of the three parts.
        training_row_count: The number of leading rows on which the maps are fitted.

    Returns:
        The `[rows, dim]` parts of all rows, padded with zeros if a variable has too few columns.
    """
    only_x_dim, shared_dim, only_y_dim = dims
    training_rows = slice(training_row_count)
    whitened_x, whitened_y = (
        fit_whitening(view[training_rows], _WHITENING_FLOOR)(view).astype(float) for view in (x, y)
    )
    cross_covariance = whitened_x[training_rows].T @ whitened_y[training_rows]
    svd = np.linalg.svd(cross_covariance, full_matrices=False)
    x_variates = _project_onto_leading_axes(whitened_x, svd.U, shared_dim)
    y_variates = _project_onto_leading_axes(whitened_y, svd.Vh.T, shared_dim)
    shared = (x_variates + y_variates) / 2
    return Intersection(
        only_x=_compute_private_factors(x, shared, only_x_dim, training_rows),
        shared=shared,
        only_y=_compute_private_factors(y, shared, only_y_dim, training_rows),
    )
