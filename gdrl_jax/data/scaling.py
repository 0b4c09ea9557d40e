"""The affine scaling of a view, which is fitted to the training rows and applied to any rows."""

from typing import NamedTuple

import numpy as np


class Scaling(NamedTuple):
    """An affine map from the named columns of a view to its whitened components.

    Attributes:
        columns: The names of the input columns, in order.
        mean: `[columns]`.
        projection: `[columns, components]`; or `[columns]`, which scales each column separately
            and drops those whose scale is 0.
    """

    columns: tuple[str, ...]
    mean: np.ndarray
    projection: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Map `[rows, columns]` to `[rows, components]` in float32."""
        # Round to float32 last, because centering a column with a large offset needs float64.
        with np.errstate(over="ignore"):  # `check_finite_factors` rejects the rows that overflow
            if self.projection.ndim == 1:
                scaled = ((x - self.mean) * self.projection)[:, self.projection > 0]
            else:
                scaled = (x - self.mean) @ self.projection
            return scaled.astype(np.float32)
