"""Validation of views, and alignment of their rows by id."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.data import conversion, limits
from gdrl_jax.data.orientation import normalize_orientation, suggest_transpose
from gdrl_jax.data.table import Table, check_unique
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.structure import get_sort_key

MIN_ROW_COUNT = 20
ColumnNames = Mapping[str, tuple[str, ...]]  # by view name


class ViewRows(NamedTuple):
    """One view's values for a selection of aligned rows."""

    is_present: np.ndarray  # [selected rows], whether the row has this view
    values: np.ndarray  # [present rows, columns]


class AlignedViews(NamedTuple):
    """The outer join of several views on their row ids.

    Attributes:
        tables: The numeric tables by view name, each in its original row order.
        row_indices: For each view, `[rows]`: the index of each of `ids` in the view's table, or -1
            if that row lacks the view.
        ids: `[rows]`, the union of the ids of all views.
        has_ids: Whether `ids` come from the input. If false, they are row numbers.
    """

    tables: dict[str, Table]
    row_indices: dict[str, np.ndarray]
    ids: pd.Index
    has_ids: bool

    def take_view_rows(self, view: str, rows: np.ndarray, column_count: int) -> ViewRows:
        """Return the values of `view` for those of `rows` that have it.

        Args:
            view: A view name. If it is not in `tables`, no row has it.
            rows: Indices into `ids`.
            column_count: The width of the empty result for a view that is not in `tables`.
        """
        if view not in self.tables:
            return ViewRows(np.zeros(len(rows), bool), np.zeros((0, column_count)))
        table_rows = self.row_indices[view][rows]
        is_present = table_rows >= 0
        return ViewRows(is_present, self.tables[view].take(table_rows[is_present]))

    def find_complete_rows(self) -> np.ndarray:
        """Return the indices into `ids` of the rows that have every view."""
        return np.flatnonzero(np.all([indices >= 0 for indices in self.row_indices.values()], 0))

    def collect_notes(self) -> list[str]:
        """Return messages for the user about how the views were read and aligned."""
        notes = [
            f"View {view!r}: {note}." for view, table in self.tables.items() for note in table.notes
        ]
        row_count, complete_count = len(self.ids), len(self.find_complete_rows())
        if len(self.tables) == 1 or complete_count == row_count:
            return notes
        absent_counts = {view: (indices < 0).sum() for view, indices in self.row_indices.items()}
        details = ", ".join(
            f"{view!r} lacks {count}" for view, count in absent_counts.items() if count
        )
        notes.append(f"Of {row_count} ids, {complete_count} are in every view: {details}.")
        # Two transposed views still align in part if their gene lists overlap.
        if 2 * complete_count < row_count and (hint := suggest_transpose(self.tables)):
            notes.append(hint)
        return notes


def check_view_name(name: object) -> None:
    """Raise an `InputError` if `name` would make a block name or a factor name ambiguous."""
    if not isinstance(name, str) or not name or name != name.strip() or set(name) & set("+:"):
        raise InputError(
            f"{name!r} cannot name a view: use text without '+', ':' or surrounding spaces. "
            "On the command line, name a view as in rna=FILE."
        )


def check_known_view(name: object, views: list[str], hint: str = "") -> None:
    """Raise an `InputError`, followed by `hint`, unless `name` is one of a model's `views`."""
    if name not in views:
        message = f"The model has no view {name!r}, only {format_names(views, 20)}."
        raise InputError(f"{message} {hint}" if hint else message)


def _collect_ids(tables: list[Table]) -> pd.Index:
    """Return the union of the ids, in order of first appearance."""
    id_lists = [table.ids for table in tables if table.ids is not None]
    if id_lists:
        ids = id_lists[0].append(id_lists[1:]).unique()
    else:
        ids = pd.RangeIndex(tables[0].values.shape[0])
    has_common_order = all(ids.equals(table_ids) for table_ids in id_lists)
    for table in tables:
        if table.ids is None and not (has_common_order and table.values.shape[0] == len(ids)):
            row_counts = ", ".join(
                f"{other.source_name} has {other.values.shape[0]} rows" for other in tables
            )
            raise InputError(
                f"{table.source_name} is an array, so all views must hold the same rows in the "
                f"same order ({row_counts}). To align rows by id, pass tables with ids, such as "
                "DataFrames."
            )
    return ids


def _convert_to_tables(views: Any, columns: ColumnNames | None) -> dict[str, Table]:
    """Return the tables in alphabetical order, with samples in rows and validated names."""
    views = conversion.convert_to_view_mapping(views)
    if not isinstance(views, Mapping) or not views:
        raise InputError("views must be a dict of names to tables, such as {'rna': rna}.")
    if len(views) > limits.MAX_VIEW_COUNT:
        raise InputError(f"There are {len(views)} views, and the limit is {limits.MAX_VIEW_COUNT}.")
    for name in views:
        check_view_name(name)
        if columns:
            hint = f"On the command line, name a view as in {min(columns)}=FILE."
            check_known_view(name, list(columns), hint)
    names = sorted(views, key=get_sort_key)
    tables = {name: conversion.convert_to_table(name, views[name]) for name in names}
    tables = normalize_orientation(tables, columns)
    for table in tables.values():
        conversion.check_names(table)
    return tables


def _reject_partial_rows(table: Table, missing_counts: np.ndarray) -> None:
    """Raise an `InputError` if a row has both observed and missing values."""
    partial_rows = np.flatnonzero((missing_counts > 0) & (missing_counts < table.values.shape[1]))
    if len(partial_rows):
        column = int(np.isnan(table.take(partial_rows[:1])).argmax())
        raise InputError(
            f"{table.describe_entry(int(partial_rows[0]), column)} is missing (such entries: "
            f"{missing_counts[partial_rows].sum()}). Impute them, or remove their rows or columns."
        )


def _reject_rows_without_views(aligned: AlignedViews) -> None:
    has_no_view = np.all([indices < 0 for indices in aligned.row_indices.values()], 0)
    if len(empty_ids := aligned.ids[has_no_view]):
        sources = " or ".join(table.source_name for table in aligned.tables.values())
        raise InputError(f"Rows {format_names(empty_ids)} have no value in {sources}. Remove them.")


def align_views(
    views: Any,
    columns: ColumnNames | None = None,
    allow_missing: bool = False,
    input_columns: ColumnNames | None = None,
) -> AlignedViews:
    """Validate the views, and align their rows by id.

    A sample lacks a view if its id is not in that view, or if all its values there are missing.

    Args:
        views: Tables by view name, or a MuData or an AnnData object.
        columns: A fitted model's columns for each view. Only these are kept, in this order.
        allow_missing: Whether a row may have missing values within a view, or lack every view.
        input_columns: The columns of the model's training input, if they differ from `columns`.

    Raises:
        InputError: A view name, a table or an entry is invalid.
    """
    tables = _convert_to_tables(views, columns)
    is_row_empty = {}
    for view, table in tables.items():
        if columns:
            table = conversion.select_model_columns(
                table, columns[view], (input_columns or columns)[view], allow_missing
            )
        table = conversion.convert_to_numeric(table)
        missing_counts = table.count_missing()
        if not allow_missing:
            _reject_partial_rows(table, missing_counts)
        tables[view] = table
        is_row_empty[view] = missing_counts == table.values.shape[1]
    ids = _collect_ids(list(tables.values()))
    row_indices = {}
    for view, table in tables.items():
        indices = np.arange(len(ids)) if table.ids is None else table.ids.get_indexer(ids)
        row_indices[view] = np.where(is_row_empty[view][indices], -1, indices)
    has_ids = any(table.ids is not None for table in tables.values())
    aligned = AlignedViews(tables, row_indices, ids, has_ids)
    if not allow_missing:
        _reject_rows_without_views(aligned)
    return aligned


def align_rows[T: (pd.DataFrame, pd.Series)](
    values: T, ids: pd.Index, source_name: str, *, by_id: bool
) -> T:
    """Return per-row annotations, such as labels or domains, with `ids` as their index.

    Args:
        values: One row for each sample.
        ids: The row ids of the views.
        source_name: How an error message names `values`.
        by_id: Whether to join on the index, with NaN for an id that `values` lacks. If false, rows
            are aligned by position.
    """
    if by_id:
        check_unique(source_name, "id", values.index)
        return values.reindex(ids)
    if len(values) != len(ids):
        raise InputError(
            f"{source_name} has {len(values)} rows, but the data has {len(ids)}. Without ids, both "
            "must hold the same rows in the same order."
        )
    return values.set_axis(ids)


def _describe_rows(table: Table) -> str:
    example = "" if table.ids is None else f", such as {table.ids[0]!r}"
    return f"{table.source_name} has {table.values.shape[0]}{example}"


def check_row_count(aligned: AlignedViews, row_count: int, required_views: str) -> None:
    """Raise an `InputError` if fewer than `MIN_ROW_COUNT` rows are usable for a fit.

    Args:
        aligned: The views.
        row_count: The number of usable rows.
        required_views: The views that a usable row has, for the message, such as "every view".
    """
    if row_count >= MIN_ROW_COUNT:
        return
    tables = aligned.tables.values()
    if row_count < min(table.values.shape[0] for table in tables):
        default_hint = "Check that samples are in rows, with their ids first and spelled alike."
        hint = suggest_transpose(aligned.tables) or default_hint
    else:
        hint = "Provide more samples. If they are in columns, see --transposed."
    problem = "Too few rows" if row_count else "No ids in common"
    details = "; ".join(map(_describe_rows, tables))
    raise InputError(
        f"{problem}: a fit needs at least {MIN_ROW_COUNT} rows whose ids are in {required_views}, "
        f"and there are {row_count} ({details}). {hint}"
    )


def check_finite_factors(factors: np.ndarray, ids: pd.Index) -> None:
    """Raise an `InputError` that names the `ids` whose `[rows, latents]` factors overflowed."""
    if len(overflowed_ids := ids[~np.isfinite(factors).all(1)]):
        raise InputError(
            f"Rows {format_names(overflowed_ids)} hold values too far outside the training data to "
            "encode. Check their units, or remove them."
        )
