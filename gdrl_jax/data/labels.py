"""Alignment of a user's labels with the rows of the views."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gdrl_jax.data.alignment import AlignedViews, align_rows
from gdrl_jax.data.orientation import suggest_transpose
from gdrl_jax.data.table import check_unique, has_common_name
from gdrl_jax.errors import InputError, format_names


def align_labels(labels: Any, ids: pd.Index) -> pd.DataFrame:
    """Return `labels` as a table with one row for each of `ids`.

    Args:
        labels: A DataFrame, a Series or a dict of Series, aligned by index; or a sequence or a
            dict of sequences, aligned by position.
        ids: The row ids of the views.
    """
    if isinstance(labels, pd.DataFrame | pd.Series):
        frame = labels.to_frame(labels.name or "label") if isinstance(labels, pd.Series) else labels
        by_id = True
    else:
        frame = pd.DataFrame(labels if isinstance(labels, Mapping) else {"label": labels})
        by_id = not isinstance(frame.index, pd.RangeIndex)
    source_name = frame.attrs.get("source_name", "The table of labels")
    aligned = align_rows(frame, ids, source_name, by_id=by_id)
    check_unique(source_name, "column name", frame.columns)
    if by_id and not has_common_name(ids, frame.index):
        is_transposed = has_common_name(ids, frame.columns)
        hint = (
            "Its samples are in columns: transpose it." if is_transposed else "Put the ids first."
        )
        raise InputError(
            f"No id of {source_name} ({format_names(frame.index[:3])}) is in a view. {hint}"
        )
    return aligned.rename(columns=str)


def check_label_orientation(labels: pd.DataFrame, aligned: AlignedViews) -> None:
    """Raise an `InputError` if the ids of `labels` are column names of a view, and no row ids."""
    if has_common_name(aligned.ids, labels.index):
        return
    if hint := suggest_transpose(aligned.tables, labels.index):
        source_name = labels.attrs.get("source_name", "the labels")
        raise InputError(f"No id of {source_name} is in a view. {hint}")
