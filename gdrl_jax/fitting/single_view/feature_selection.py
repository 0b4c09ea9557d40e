"""Selection of the network's input columns in a very wide view.

A step's cost grows with the columns, and a few thousand well-chosen ones pin down any factor.
"""

import numpy as np

from gdrl_jax.fitting.single_view.signal_rank import estimate_signal_rank
from gdrl_jax.linalg.pca import compute_pca

MOST_COLUMNS = 5000
_COMPONENTS, _CELLS, _FEWEST_ROWS = 48, 2**25, 300
_BOUND = 4.0  # standard deviations, so that no wild cell chooses a column


def _clear_axes(x: np.ndarray) -> np.ndarray:
    """The principal axes above noise. It standardises `x` in place, since a copy is large."""
    x -= x.mean(0)
    x /= np.maximum(np.sqrt(np.einsum("rc,rc->c", x, x) / len(x)), 1e-6)
    variances, axes = compute_pca(x, _COMPONENTS)
    return axes[:, : estimate_signal_rank(variances, x.shape[1], *x.shape)[0]]


def telling_columns(standard: np.ndarray) -> np.ndarray:
    """Flags of `MOST_COLUMNS` columns, from standardised training rows.

    The components of the columns, and those of their noise's size, take turns at choosing the
    column that they move most. A factor that moves few columns, or only noise, so keeps its own.
    """
    x = standard[: max(_CELLS // standard.shape[1], _FEWEST_ROWS)].clip(-_BOUND, _BOUND)
    means = _clear_axes(x)
    x -= x @ means @ means.T
    scales = _clear_axes(np.log(x * x + 0.25 * x.var(0) + 1e-12))
    # One more turn goes by lot, for whatever is too weak to show here.
    lot = np.random.default_rng(0).random((x.shape[1], 1))
    turns = np.argsort(np.argsort(-np.abs(np.hstack([means, scales, lot])), 0), 0).min(1)
    return np.argsort(np.argsort(turns, kind="stable")) < MOST_COLUMNS
