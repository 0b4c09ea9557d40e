"""Linear independent component analysis."""

import warnings

import numpy as np


def fit_fast_ica(x: np.ndarray, component_count: int | None = None) -> np.ndarray:
    """Fit FastICA with a fixed seed.

    Args:
        x: `[rows, columns]`.
        component_count: By default, the number of columns.

    Returns:
        The `[columns, components]` unmixing matrix.
    """
    from sklearn.decomposition import FastICA  # deferred: the import is slow

    with warnings.catch_warnings(action="ignore"):  # it cannot converge on Gaussian components
        return FastICA(component_count, max_iter=100, random_state=0).fit(x).components_.T
