"""A one-sided test that two held-out estimates of the same factors are positively correlated."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

_WINSOR_LIMIT = 2.5  # standard deviations, so that a few rows cannot decide the test


class AssociationTestResult(NamedTuple):
    """The correlation pooled over the factors, its p-value, and the number of rows."""

    correlation: float
    p_value: float
    rows: int


def _winsorize_columns(x: np.ndarray) -> np.ndarray:
    for _ in range(3):
        x = x - x.mean(0)
        x = np.clip(x / np.maximum(x.std(0), 1e-12), -_WINSOR_LIMIT, _WINSOR_LIMIT)
    return x - x.mean(0)


def _sum_pairs_within_groups(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sum of `outer(x[i], x[j])` over all pairs of different rows of one group."""
    sums = np.add.reduceat(x, np.flatnonzero(np.diff(groups, prepend=-1)))
    return sums.T @ sums - x.T @ x


def run_association_test(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray, is_cross_validated: bool
) -> AssociationTestResult:
    """Test two `[rows, factors]` estimates against the null hypothesis of independence.

    Args:
        x, y: The estimates, from models that were fitted without these rows.
        groups: `[rows]`, with the rows of a group adjacent. They may be correlated.
        is_cross_validated: Whether each row helped to fit the others' models. Each pair of rows
            then counts twice, which doubles the null variance.
    """
    if (row_count := len(x)) < 3:
        return AssociationTestResult(0.0, 1.0, row_count)
    x, y = _winsorize_columns(x), _winsorize_columns(y)
    variance = ((x.T @ x) * (y.T @ y)).sum() / (row_count - 1)
    if pair_count := (np.bincount(groups) ** 2).sum() - row_count:
        products = _sum_pairs_within_groups(x, groups) * _sum_pairs_within_groups(y, groups)
        variance += max(products.sum(), 0) / pair_count
    statistic = (x * y).sum()
    correlation = statistic / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-12)
    z_score = statistic / np.sqrt(max(variance * (1 + is_cross_validated), 1e-12))
    return AssociationTestResult(float(correlation), float(ndtr(-z_score)), row_count)
