"""Folds and subsamples of rows."""

import numpy as np


def take_spaced_rows(x: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced rows, since the first ones may hold few groups."""
    return x if len(x) <= max_count else x[np.arange(max_count) * len(x) // max_count]


def build_folds(groups: np.ndarray, count: int, seed: int = 0) -> list[np.ndarray]:
    """Return a mask of the rows that each fold holds out. No fold divides a group."""
    names, group_indices = np.unique(groups, return_inverse=True)
    group_folds = np.random.default_rng(seed).permutation(len(names)) % count
    return [group_folds[group_indices] == fold for fold in np.unique(group_folds)]
