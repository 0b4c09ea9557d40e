"""The order of the rows, their groups, and the sizes of the sample and of the held-out split."""

from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.data import limits
from gdrl_jax.data.alignment import AlignedViews, check_row_count
from gdrl_jax.data.domains import align_categories
from gdrl_jax.errors import InputError, format_names

MAX_SPARSE_ENTRY_COUNT = 12_000_000  # of a sparse view, that are made dense at once
_BYTES_PER_ENTRY = 64  # of the sample, during a fit
_MIN_GROUP_COUNT = 5
_MAX_HELD_OUT_GROUP_FRACTION = 0.3  # of the rows
_MAX_HELD_OUT_ROW_COUNT = 5000


def select_sample_size(aligned: AlignedViews, max_row_count: int) -> int:
    """Return how many rows may be dense at once, and check that they fit in memory."""
    tables = aligned.tables.values()
    sparse_limits = [MAX_SPARSE_ENTRY_COUNT // x.values.shape[1] for x in tables if x.is_sparse]
    row_count = min([max_row_count, *sparse_limits])
    entry_count = sum(min(row_count, x.values.shape[0]) * x.values.shape[1] for x in tables)
    byte_count = _BYTES_PER_ENTRY * entry_count + sum(x.stored_values.nbytes for x in tables)
    largest = max(tables, key=lambda x: x.stored_values.size)
    limits.check_memory(largest.source_name, "the fit", byte_count)
    return row_count


def shuffle_rows(aligned: AlignedViews, rows: np.ndarray, seed: int) -> np.ndarray:
    """Permute the indices `rows` in a way that depends on their ids and not on their order."""
    ids = np.array([str(name) for name in aligned.ids[rows]])
    return np.random.default_rng(seed).permutation(rows[np.lexsort((ids, np.strings.str_len(ids)))])


def encode_groups(aligned: AlignedViews, groups: Any) -> np.ndarray:
    """Return each row's group index. Without `groups`, every row is a group."""
    if groups is None:
        return np.arange(len(aligned.ids))
    source_name, names = align_categories(groups, aligned, "group")
    if names.nunique() < _MIN_GROUP_COUNT:
        raise InputError(
            f"{source_name} has only the groups {format_names(names.unique())}, and holding some "
            f"out needs {_MIN_GROUP_COUNT}. Name smaller ones, such as subjects or trials."
        )
    return pd.factorize(names)[0]


def order_by_group(rows: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` with those of a group adjacent, and their groups, renumbered in that order.

    A group that is too large to hold out comes last.
    """
    is_large = np.bincount(groups[rows])[groups[rows]] > _MAX_HELD_OUT_GROUP_FRACTION * len(rows)
    rows = np.concatenate([rows[~is_large], rows[is_large]])
    numbers = pd.factorize(groups[rows])[0]
    return rows[np.argsort(numbers, kind="stable")], np.sort(numbers)


def count_held_out_rows(groups: np.ndarray, fraction: float) -> int:
    """Return how many of the first rows to hold out, rounded up to the end of a group."""
    count = min(max(round(fraction * len(groups)), 2), _MAX_HELD_OUT_ROW_COUNT)
    return int((groups <= min(groups[count - 1], groups[-1] - 1)).sum())


def split_complete_rows(
    aligned: AlignedViews, seed: int, held_out: float, groups: Any = None
) -> tuple[np.ndarray, int]:
    """Return the shuffled rows that have every view, and how many of the first to hold out."""
    rows = aligned.find_complete_rows()
    check_row_count(aligned, len(rows), "every view")
    rows, numbers = order_by_group(
        shuffle_rows(aligned, rows, seed), encode_groups(aligned, groups)
    )
    return rows, count_held_out_rows(numbers, held_out)


def validate_pairing(aligned: AlignedViews) -> np.ndarray:
    """Check that enough rows pair each view with another, and return the `[rows, views]` mask."""
    is_present = np.column_stack([indices >= 0 for indices in aligned.row_indices.values()])
    for table, has_view in zip(aligned.tables.values(), is_present.T, strict=True):
        paired_count = (has_view & (is_present.sum(1) > 1)).sum()
        check_row_count(aligned, paired_count, f"{table.source_name} and another view")
    return is_present
