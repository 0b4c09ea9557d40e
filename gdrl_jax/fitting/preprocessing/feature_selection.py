"""Canonical column order, and selection by leverage score in wide sparse views."""

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.table import Table
from gdrl_jax.fitting.preprocessing.rows import MAX_SPARSE_ENTRY_COUNT, shuffle_rows

_MIN_COLUMN_COUNT = 2000  # that are kept of a sparse view
_MAX_ROW_COUNT, _MAX_STORED_COUNT = 20_000, 2**24  # these suffice to rank the columns
_COMPONENT_COUNT = 30
_MIN_VARIANCE_RATIO = 1.2  # of a component that counts, to the last one computed
_MIN_NONZERO_COUNT = 10  # a column is scaled as if it had at least this many values


def _compute_leverage_scores(table: Table, rows: np.ndarray) -> np.ndarray:
    """Return each column's leverage in the principal components that stand above the noise.

    All components count equally, so that one that affects few columns keeps them.
    """
    from scipy.sparse.linalg import LinearOperator, svds

    stored_per_row = table.values.nnz / table.values.shape[0]
    row_count = max(int(_MAX_STORED_COUNT / max(stored_per_row, 1)), 1000)
    x = table.values[rows[:row_count]].astype(float)
    x.data = np.nan_to_num(x.data)
    totals = np.abs(x).sum(1)
    x.data = np.arcsinh(x.data / max(np.median(np.abs(x.data)) if x.nnz else 0, 1e-300))
    # Trends with a row's total are removed, or depth alone would choose the columns.
    trends = np.linalg.qr(np.vander(np.log(totals + totals.mean() / 100 + 1e-300), 3)).Q
    residual_norms = (x * x).sum(0) - ((x.T @ trends) ** 2).sum(1)
    min_norm = _MIN_NONZERO_COUNT * np.mean(x.data**2) if x.nnz else 1
    x.data /= np.sqrt(np.maximum(residual_norms, min_norm))[x.indices]

    def remove_trends(y: np.ndarray) -> np.ndarray:
        return y - trends @ (trends.T @ y)

    count = min(_COMPONENT_COUNT, min(x.shape) - 1)
    if not x.nnz or count < 2:
        return residual_norms
    operator = LinearOperator(
        x.shape, lambda v: remove_trends(x @ v), lambda u: x.T @ remove_trends(u), dtype=float
    )
    start = np.ones(min(x.shape)).cumsum() % 7 - 3.1
    _, singular_values, axes = svds(operator, count, tol=0.1, v0=start)
    is_strong = singular_values**2 > _MIN_VARIANCE_RATIO * singular_values.min() ** 2
    return (axes[is_strong] ** 2).sum(0) if is_strong.any() else residual_norms


def _select_view_columns(aligned: AlignedViews, view: str) -> Table:
    table, row_indices = aligned.tables[view], aligned.row_indices[view]
    names = sorted(table.get_column_names(), key=lambda column: (len(column), column))
    table = table.with_columns(names)
    count = max(MAX_SPARSE_ENTRY_COUNT // min(len(row_indices), _MAX_ROW_COUNT), _MIN_COLUMN_COUNT)
    if not table.is_sparse or len(names) <= count:
        return table
    rows = row_indices[shuffle_rows(aligned, np.flatnonzero(row_indices >= 0), 0)[:_MAX_ROW_COUNT]]
    kept = np.sort(np.argsort(-_compute_leverage_scores(table, rows), kind="stable")[:count])
    note = f"it is large and sparse, so only {count} of its {len(names)} columns are used"
    return table.with_columns([names[index] for index in kept]).with_note(note)


def select_columns(aligned: AlignedViews) -> AlignedViews:
    """Sort each view's columns by name, and keep only some of a large sparse view's."""
    tables = {view: _select_view_columns(aligned, view) for view in aligned.tables}
    return aligned._replace(tables=tables)
