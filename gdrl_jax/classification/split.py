"""Partitions of row indices: into training, validation and test sets, and into chunks."""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

_CHUNK_ROW_COUNT = 4096  # bounds the memory of logits, since there may be thousands of identities


class RowSplit(NamedTuple):
    """Row indices, in an order that depends only on the ids and the seed."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def _hash_id(seed: int, row_id: object) -> str:
    # A hash, unlike a random generator, is the same in every version and for any order of files.
    text = unicodedata.normalize("NFC", f"{seed}/{row_id}")
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def split_rows(
    ids: Iterable[object],
    identities: np.ndarray,
    seed: int = 0,
    include_test: bool = True,
    max_training_count: int | None = None,
) -> RowSplit:
    """Split each identity's rows 60/20/20 into training, validation and test sets.

    A fifth is rounded to the nearest integer, and is at least 1. An identity with one row has only
    a training row, and one with two rows has a training row and a test row.

    Args:
        ids: `[rows]`, unique row ids.
        identities: `[rows]`, class indices.
        seed: Selects the split.
        include_test: If false, the split is 80/20 and has no test set.
        max_training_count: The maximum number of training rows for each identity. The excess goes
            to the test set. None or 0 sets no limit.
    """
    order = np.argsort([_hash_id(seed, row_id) for row_id in ids], kind="stable")
    groups = pd.Series(order).groupby(identities[order])
    ranks = groups.cumcount().to_numpy()
    group_sizes = groups.transform("size").to_numpy()
    held_out_counts = np.maximum((group_sizes + 2) // 5, 1)
    test_counts = np.minimum(held_out_counts, group_sizes - 1) if include_test else 0
    validation_counts = np.minimum(held_out_counts, group_sizes - 1 - test_counts)
    training_starts = test_counts + validation_counts
    is_validation = (ranks >= test_counts) & (ranks < training_starts)
    is_training = ranks >= training_starts
    if max_training_count:
        is_training &= ranks < training_starts + max_training_count
    return RowSplit(order[is_training], order[is_validation], order[~is_training & ~is_validation])


def split_into_chunks(row_indices: np.ndarray) -> list[np.ndarray]:
    """Split `row_indices` into consecutive chunks of a few thousand."""
    return np.split(row_indices, range(_CHUNK_ROW_COUNT, len(row_indices), _CHUNK_ROW_COUNT))
