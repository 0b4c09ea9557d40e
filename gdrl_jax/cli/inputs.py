"""Reading of the models, views, labels and domains that a command names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gdrl_jax.data.alignment import AlignedViews, align_rows
from gdrl_jax.data.labels import align_labels, check_label_orientation
from gdrl_jax.data.table import find_common_names
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.io import tables
from gdrl_jax.model import Model


class LabelsAndGroups(NamedTuple):
    """The contents of `--labels`, with one row for each row of the views."""

    labels: pd.DataFrame | None
    groups: pd.Series | None  # the column that `--groups` names, as text


def read_model_views(
    model: Model, view_arguments: Sequence[str], transposed_views: Sequence[str]
) -> AlignedViews:
    """Read the `[NAME=]FILE` arguments, and align the views with the columns of `model`."""
    return model.align_views(tables.read_views(view_arguments, transposed_views))


def read_domains(path: Path | None, aligned: AlignedViews) -> pd.DataFrame | None:
    """Read the `--domain` file as text, indexed like `aligned`. Return None without a `path`."""
    if path is None:
        return None
    domains = _index_like_views(tables.read_table(path, as_text=True, sheet="domains"), aligned)
    check_label_orientation(domains, aligned)
    return domains


def read_labels(
    path: Path | None, aligned: AlignedViews, group_column: str | None = None
) -> LabelsAndGroups:
    """Read the `--labels` file.

    Args:
        path: The file, or None if there are no labels.
        aligned: The views, whose rows the labels are aligned with.
        group_column: The value of `--groups`.
    """
    if path is None:
        if group_column is not None:
            raise InputError(
                "--groups names a column of the labels. Give their file with --labels."
            )
        return LabelsAndGroups(None, None)

    text_labels = _index_like_views(tables.read_table(path, as_text=True), aligned)
    text_labels = text_labels.rename(columns=str)
    check_label_orientation(text_labels, aligned)
    if path.suffix.lower() == ".npy":  # an array has its own dtype, so nothing is parsed
        labels = text_labels
    else:
        labels = _index_like_views(tables.read_table(path), aligned)
    labels = align_labels(labels, aligned.ids)
    if group_column is not None and group_column not in text_labels:
        raise InputError(
            f"{path} has no column {group_column!r}, only {format_names(text_labels, 20)}."
        )
    text_labels = align_labels(text_labels, aligned.ids)
    _restore_class_names(labels, text_labels)

    if group_column is None:
        return LabelsAndGroups(labels, None)
    groups = text_labels[group_column]
    groups.attrs["source_name"] = f"{path}, column {group_column!r},"
    return LabelsAndGroups(labels, groups)


def _restore_class_names(labels: pd.DataFrame, text_labels: pd.DataFrame) -> None:
    """Replace parsed class labels with their text, in place, so that 007 and 7 stay distinct."""
    for name in text_labels.select_dtypes(["str", "object"]):
        text = text_labels[name]
        if labels[name].dtype.kind == "O" or text.str.match(r"0\d").any():
            labels[name] = text.str.strip().where(labels[name].notna())


def _index_like_views(frame: pd.DataFrame, aligned: AlignedViews) -> pd.DataFrame:
    """Return `frame` with an index that can be joined with `aligned.ids`.

    The ids of an array are its row numbers. If the views are arrays and the index of `frame` holds
    their row numbers, it is used. Otherwise rows are aligned by position unless both have ids.
    """
    if aligned.has_ids:
        if not isinstance(frame.index, pd.RangeIndex):
            return frame
    elif len(find_common_names(frame.index, aligned.ids.astype(str))) == len(frame):
        return frame.set_axis(frame.index.astype(int)).sort_index()
    return align_rows(frame, aligned.ids, frame.attrs["source_name"], by_id=False)
