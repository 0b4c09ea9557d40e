"""Detection of tables that have their samples in columns, from their ids and column names."""

from collections.abc import Mapping, Sequence

import pandas as pd

from gdrl_jax.data.table import Table, find_common_names, has_common_name

_TRANSPOSED_NOTE = "its samples are in columns, so it was transposed"


def _drop_numeric_names(names: pd.Index) -> pd.Index:
    """Integers do not identify an axis, because both rows and columns are often numbered."""
    return names[[isinstance(name, str) and not name.isdecimal() for name in names]]


def _has_majority_overlap(names: pd.Index, others: pd.Index) -> bool:
    """Return whether the common non-numeric names are more than half of the shorter list."""
    common_count = len(_drop_numeric_names(find_common_names(names, others)))
    return 2 * common_count > min(len(names), len(others))


def _get_header(table: Table) -> pd.Index:
    return pd.Index(table.get_column_names())


def _has_model_columns_as_ids(table: Table, ids: pd.Index, model_columns: Sequence[str]) -> bool:
    if has_common_name(_get_header(table), model_columns):
        return False
    return _has_majority_overlap(ids, pd.Index(model_columns))


def _find_transposed_views(tables: Mapping[str, Table], ids: Mapping[str, pd.Index]) -> set[str]:
    """Return the views to transpose so that the ids of all views overlap.

    The result is empty unless exactly one choice does that, and it leaves some view unchanged.
    """
    (first_view, first_ids), *others = ids.items()
    if all(has_common_name(view_ids, first_ids) for _, view_ids in others):
        return set()
    solutions = []
    for is_first_transposed in (False, True):
        sample_ids = _get_header(tables[first_view]) if is_first_transposed else first_ids
        disjoint = {view for view, view_ids in others if not has_common_name(view_ids, sample_ids)}
        oriented_ids = (
            _get_header(tables[view]) if view in disjoint else view_ids for view, view_ids in others
        )
        if all(_has_majority_overlap(view_ids, sample_ids) for view_ids in oriented_ids):
            solutions.append(disjoint | {first_view} if is_first_transposed else disjoint)
    return solutions[0] if len(solutions) == 1 and len(solutions[0]) < len(ids) else set()


def normalize_orientation(
    tables: Mapping[str, Table], columns: Mapping[str, Sequence[str]] | None
) -> dict[str, Table]:
    """Transpose the tables whose names show unambiguously that their samples are in columns.

    Args:
        tables: The tables by view name.
        columns: A fitted model's column names for each view. If None, the views are compared with
            each other instead.

    Returns:
        All tables. Those that were transposed have a note that says so.
    """
    ids = {view: table.ids for view, table in tables.items() if table.ids is not None}
    if columns:
        transposed_views = {
            view
            for view in ids
            if _has_model_columns_as_ids(tables[view], ids[view], columns[view])
        }
    else:
        transposed_views = _find_transposed_views(tables, ids) if ids else set()
    return {
        view: table.transpose().with_note(_TRANSPOSED_NOTE) if view in transposed_views else table
        for view, table in tables.items()
    }


def suggest_transpose(tables: Mapping[str, Table], sample_ids: pd.Index | None = None) -> str:
    """Suggest `--transposed` for the views whose column names may be sample ids.

    Args:
        tables: The tables by view name.
        sample_ids: Known sample ids, such as those of the labels. If None, each header is compared
            with the ids and the headers of the other views.

    Returns:
        A hint to append to a message about unmatched ids, or "" if no view qualifies.
    """
    candidate_views = []
    for view, table in tables.items():
        if sample_ids is None:
            others = [other for other in tables.values() if other is not table]
            name_lists = [other.ids for other in others if other.ids is not None]
            name_lists += [_drop_numeric_names(_get_header(other)) for other in others]
        else:
            name_lists = [sample_ids]
        header = _get_header(table)
        if table.columns and any(has_common_name(header, names) for names in name_lists):
            candidate_views.append(view)
    if not candidate_views:
        return ""
    return (
        "Some names match across a header. If the samples are in columns, pass "
        f"--transposed {','.join(candidate_views)} (in Python, use .T)."
    )
