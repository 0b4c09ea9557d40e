import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.linalg.ridge import fit_ridge_gcv, solve_ridge


@given(st.floats(0.01, 100), st.integers(0, 100))
def test_solve_ridge_matches_augmented_least_squares(penalty, seed):
    x, y = np.split(np.random.default_rng(seed).normal(size=(10, 6)), [4], 1)
    design = np.vstack([x, np.sqrt(penalty) * np.eye(4)])
    expected = np.linalg.lstsq(design, np.pad(y, ((0, 4), (0, 0))))[0]
    np.testing.assert_allclose(solve_ridge(x.T @ x, x.T @ y, penalty), expected, atol=1e-10)


@pytest.mark.parametrize(("signal", "expected_penalty"), [(1.0, 0.1), (0.0, 1e4)])
def test_fit_ridge_gcv_selects_penalty(signal, expected_penalty):
    x, noise = np.split(np.random.default_rng(0).normal(size=(60, 22)), [20], 1)
    y = signal * x[:, :2] + 0.01 * noise
    with jax.default_matmul_precision("highest"):
        coefficients = jax.jit(fit_ridge_gcv, static_argnums=2)(x, y, (0.1, 1e4))
    expected = solve_ridge(x.T @ x, x.T @ y, expected_penalty)
    np.testing.assert_allclose(coefficients, expected, atol=1e-4 * abs(expected).max())
