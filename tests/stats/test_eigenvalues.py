"""The largest-root test."""

import numpy as np
import pytest

from gdrl_jax.stats.eigenvalues import (
    SIGNIFICANCE_LEVEL,
    compute_critical_correlation,
    compute_critical_eigenvalue,
    count_significant_eigenvalues,
)


@pytest.mark.parametrize("shape", [(60, 20), (5, 40)])
def test_critical_eigenvalue_has_stated_error_rate(shape):
    x = np.random.default_rng(0).normal(size=(8000, *shape))
    error_rate = np.mean(np.linalg.svdvals(x)[:, 0] ** 2 > compute_critical_eigenvalue(*shape))
    assert SIGNIFICANCE_LEVEL / 4 < error_rate < 1.5 * SIGNIFICANCE_LEVEL


def test_count_significant_eigenvalues_finds_rank():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(200, 30))
    assert count_significant_eigenvalues(np.linalg.svdvals(x) ** 2, 200, 30) == 3


@pytest.mark.parametrize(("row_count", "x_size", "y_size"), [(40, 4, 3), (60, 12, 20), (100, 1, 5)])
def test_critical_correlation_has_stated_error_rate(row_count, x_size, y_size):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(8000, row_count, size)) for size in (x_size, y_size))
    x, y = (np.linalg.qr(z - z.mean(1, keepdims=True)).Q for z in (x, y))
    critical = compute_critical_correlation(row_count, x_size, y_size)
    error_rate = np.mean(np.linalg.svdvals(x.mT @ y)[:, 0] ** 2 > critical)
    assert 0 < error_rate < 1.5 * SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("scale", [1, 5, 40])
def test_significant_eigenvalues_exceed_null_mean(scale):
    """Their excess over that mean estimates a variance, so it must be positive."""
    eigenvalues = np.geomspace(1e5, 1, 60)
    rank = count_significant_eigenvalues(eigenvalues, 60, 200, scale)
    assert eigenvalues[rank - 1] > 200 - rank
