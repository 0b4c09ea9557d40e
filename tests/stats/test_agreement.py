import numpy as np
import pytest

from gdrl_jax.stats.agreement import run_association_test


@pytest.mark.parametrize("group_size", [1, 8])
def test_p_values_are_uniform_under_null(group_size):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), group_size)
    p_values = []
    for _ in range(600):
        a, b = rng.standard_t(3, (2, 40, 2))[:, groups] + 0.3 * rng.normal(size=(2, len(groups), 2))
        p_values.append(run_association_test(a, b, groups, False).p_value)
    levels = [0.05, 0.5, 0.95]
    np.testing.assert_allclose(np.quantile(p_values, levels), levels, atol=0.05)


def test_estimates_without_rows_are_not_associated():
    empty = np.zeros((0, 2))
    assert run_association_test(empty, empty, np.zeros(0, int), False) == (0.0, 1.0, 0)
