"""Conversion of arrays, sparse matrices, DataFrames and AnnData objects to numeric tables."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.data import limits
from gdrl_jax.data.table import Table, check_unique, has_common_name
from gdrl_jax.errors import InputError, format_names

DEFAULT_VIEW_NAME = "X"  # for an AnnData object that is passed without a name
MISSING_COLUMNS_NOTE = "absent columns that count as missing values"
REAL_DTYPE_KINDS = "biuf"  # `dtype.kind` of booleans, signed and unsigned integers, and floats


def _is_instance(value: Any, module: str, class_name: str) -> bool:
    """Test the type without importing `module`: if it is not loaded, no instance can exist."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))


def is_annotated(data: Any) -> bool:
    """Return whether `data` is a MuData or an AnnData object."""
    return _is_instance(data, "mudata", "MuData") or _is_instance(data, "anndata", "AnnData")


def convert_to_view_mapping(views: Any) -> Any:
    """Convert a MuData or an AnnData object to a dict of views. Return other input unchanged."""
    if _is_instance(views, "mudata", "MuData"):
        return dict(views.mod)
    return {DEFAULT_VIEW_NAME: views} if is_annotated(views) else views


def _convert_to_matrix(source_name: str, values: Any) -> Any:
    """Return a CSR matrix for sparse `values`, and a DataFrame for dense ones."""
    if any(_is_instance(values, "scipy.sparse", name) for name in ("sparray", "spmatrix")):
        if values.ndim == 2:
            return sys.modules["scipy.sparse"].csr_array(values)
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if np.ndim(values) != 2:
        raise InputError(
            f"{source_name} must be a table of rows by columns, "
            f"but is a {type(values).__name__} of shape {np.shape(values)}."
        )
    entry_count = int(np.prod(np.shape(values)))
    limits.check_entry_count(source_name, entry_count, limits.LOAD_BYTES_PER_ENTRY)
    return pd.DataFrame(np.asarray(values), copy=False)


def build_table(
    source_name: str,
    values: Any,
    ids: pd.Index | None = None,
    columns: Iterable[object] | None = None,
) -> Table:
    """Wrap a matrix in a `Table`, without validating its entries.

    Args:
        source_name: How messages name the table.
        values: `[rows, columns]`: an array-like, a masked array or a sparse matrix.
        ids: The row ids, if there are any.
        columns: The column names, if there are any. They are converted to text.
    """
    column_names = None if columns is None else tuple(map(str, columns))
    return Table(source_name, _convert_to_matrix(source_name, values), ids, column_names)


def _is_sparse_frame(frame: pd.DataFrame) -> bool:
    return frame.size > 0 and all(
        isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in frame.dtypes
    )


def convert_to_table(name: str, view: Any) -> Table:
    """Convert one view to a `Table`, without validating its entries.

    Args:
        name: The view name, for messages.
        view: A `Table`, an AnnData object, a DataFrame, or a matrix that `build_table` takes.
    """
    source_name = f"View {name!r}"
    if isinstance(view, Table):
        return view
    if _is_instance(view, "anndata", "AnnData"):
        if (x := view.X) is None:
            raise InputError(f"{source_name} has no X. Assign the layer to analyze to X.")
        x = x.to_memory() if hasattr(x, "to_memory") else x
        return build_table(source_name, x, view.obs_names, view.var_names)
    if not isinstance(view, pd.DataFrame):
        return build_table(source_name, view)
    source_name = view.attrs.get("source_name") or source_name
    if _is_sparse_frame(view):
        sparse_accessor: Any = view.sparse
        return build_table(source_name, sparse_accessor.to_coo(), view.index, view.columns)
    notes = view.attrs.get("notes", ())
    return Table(source_name, view, view.index, tuple(map(str, view.columns)), notes)


def check_names(table: Table) -> None:
    """Raise an `InputError` if `table` is empty, is too wide, or repeats an id or column name."""
    row_count, column_count = table.values.shape
    if not row_count or not column_count:
        raise InputError(
            f"{table.source_name} has {row_count} rows and {column_count} columns of values."
        )
    limits.check_column_count(table.source_name, column_count)
    if table.ids is not None:
        check_unique(table.source_name, "id", table.ids)
    check_unique(table.source_name, "column name", pd.Index(table.columns or ()))


def _suggest_column_fix(table: Table, absent_columns: Sequence[str]) -> str:
    if table.ids is not None and has_common_name(table.ids, absent_columns):
        return (
            "Those names are among its row ids. If its samples are in columns, transpose it, or "
            "pass its view name to --transposed."
        )
    return f"It has {format_names(table.get_column_names())}. Check that it is the right view."


def select_model_columns(
    table: Table, model_columns: Sequence[str], input_columns: Sequence[str], allow_missing: bool
) -> Table:
    """Select the columns that a fitted model uses.

    Args:
        table: New rows of a view.
        model_columns: The columns that the model uses, in its order.
        input_columns: All columns of the training input, in their original order. A table without
            column names must hold exactly these.
        allow_missing: Whether up to half of `model_columns` may be absent. They become NaN.

    Returns:
        The table with `model_columns`, and with notes on any extra or absent columns.
    """
    if table.columns is None:
        column_count = table.values.shape[1]
        if column_count != len(input_columns):
            raise InputError(
                f"{table.source_name} has {column_count} columns; the model needs "
                f"{len(input_columns)}."
            )
        table = table._replace(columns=tuple(input_columns))
    available_columns = set(table.get_column_names())
    absent = [name for name in model_columns if name not in available_columns]
    max_absent_count = len(model_columns) // 2 if allow_missing else 0
    if len(absent) > max_absent_count:
        raise InputError(
            f"{table.source_name} lacks columns that the model needs, {len(absent)} of "
            f"{len(model_columns)}: {format_names(absent)}. {_suggest_column_fix(table, absent)}"
        )
    expected_columns = set(input_columns)
    if extra := [name for name in table.get_column_names() if name not in expected_columns]:
        table = table.with_note(
            f"extra columns that are ignored: {len(extra)} ({format_names(extra)})"
        )
    if absent:
        table = table.with_note(f"{MISSING_COLUMNS_NOTE}: {len(absent)} ({format_names(absent)})")
    return table.with_columns(model_columns)


def _reject_non_numeric_entries(table: Table) -> None:
    frame = table.values
    for column_index, dtype in enumerate(frame.dtypes):
        if dtype.kind in REAL_DTYPE_KINDS:
            continue
        column = frame.iloc[:, column_index].astype(object)
        without_complex = column.mask(column.map(lambda entry: isinstance(entry, complex)))
        parsed = pd.to_numeric(without_complex, errors="coerce")
        is_invalid = (parsed.isna() & column.notna()).to_numpy()
        if not is_invalid.any():
            continue
        if is_invalid.sum() == column.count():
            hint = "Remove the column, or move it to the labels"
        else:
            hint = "Correct it, or remove the column"
        row_index = int(is_invalid.argmax())
        location = table.describe_entry(row_index, column_index)
        raise InputError(f"{location}: {str(column.iloc[row_index])!r} is not a number. {hint}.")


def convert_to_numeric(table: Table) -> Table:
    """Convert the values to floats. float32 stays float32, which halves the memory.

    Raises:
        InputError: An entry is infinite, or is not a real number.
    """
    values = table.values
    if table.is_sparse:
        if values.dtype.kind not in REAL_DTYPE_KINDS:
            raise InputError(f"{table.source_name} holds {values.dtype} values. Use real numbers.")
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    elif isinstance(values, pd.DataFrame):
        _reject_non_numeric_entries(table)
        is_float32 = (values.dtypes == np.float32).all()
        values = values.to_numpy() if is_float32 else values.to_numpy(float, na_value=np.nan)
    table = table._replace(values=values)
    table.reject_entries(np.isinf, "is infinite", "Correct them, or mark them as missing")
    return table
