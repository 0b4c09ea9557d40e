"""The dimension of the manifold near which rows lie, from their two nearest neighbors."""

import numpy as np
from scipy.spatial.distance import cdist

_QUERY_ROW_COUNT = 2000


def estimate_intrinsic_dimension(x: np.ndarray) -> float:
    """Return the maximum likelihood estimate for `[rows, columns]`.

    On a manifold of dimension d, the log-ratio of the second to the first neighbor's distance is
    exponential with rate d. Noise raises the estimate, up to about the number of columns.
    """
    x = np.unique(x, axis=0)
    queries = x[:: max(len(x) // _QUERY_ROW_COUNT, 1)]
    if len(x) < 3:
        return 0.0
    _, first, second = np.sort(cdist(queries, x), 1)[:, :3].T
    return float(1 / max(np.log(second / first).mean(), 1 / x.shape[1]))
