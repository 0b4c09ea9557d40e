import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax import metrics

X, Y = np.random.default_rng(0).normal(size=(2, 4000, 2))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        pytest.param(X, X, 1, id="identical"),
        pytest.param(X, Y, 0, id="independent"),
        pytest.param(X, X + Y, 0.5, id="noisy"),
        pytest.param(X, X**2, 1, id="squared_target"),
        pytest.param(X**2, X, 0, id="squared_source"),
        pytest.param(np.hstack([X, X]), X, 1, id="duplicated_source"),
        pytest.param(X[:, :1], X * [1, 1000], 0.5, id="unequal_scales"),
        pytest.param(np.full_like(X, 0.1), X, 0, id="constant_source"),
        pytest.param(X, np.full_like(X, 0.1), 0, id="constant_target"),
    ],
)
def test_r2_matches_known_value(source, target, expected):
    assert metrics.r2(source, target) == pytest.approx(expected, abs=0.035)


def test_r2_is_not_inflated_by_overfitting():
    noise = np.random.default_rng(1).normal(size=(120, 32))
    assert metrics.r2(noise[:, 2:], noise[:, :2]) < 0.05


def test_r2_supports_jit_vmap_and_grad():
    def compute_score(noise_std):
        return metrics.r2(X + noise_std * Y, X)

    scores, gradients = jax.jit(jax.vmap(jax.value_and_grad(compute_score)))(np.array([0.5, 1.0]))
    np.testing.assert_allclose(scores, [0.8, 0.5], atol=0.03)  # 1 / (1 + noise_std^2)
    np.testing.assert_allclose(gradients, [-0.64, -0.5], atol=0.05)


def test_equivalence_and_independence_are_harmonic_means():
    concatenated = np.hstack([X, Y])  # R2 is 1 in one direction and 1/2 in the other
    assert metrics.equivalence(concatenated, X) == pytest.approx(2 / 3, abs=0.02)
    assert metrics.independence(concatenated, X) == pytest.approx(0, abs=0.01)
    assert metrics.independence(X, Y) == pytest.approx(1, abs=0.01)
    assert metrics.independence(X, X + Y) == pytest.approx(0.5, abs=0.03)


@given(st.integers(0, 1000), st.floats(-3, 3))
def test_equivalence_ignores_rotation_shift_and_scale(seed, exponent):
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, 2))).Q
    assert metrics.equivalence((X @ rotation + 5) * 10**exponent, X) > 0.999


def test_equivalence_conditions_on_given_in_both_directions():
    assert metrics.equivalence(X + Y, X) == pytest.approx(0.5, abs=0.03)
    assert metrics.equivalence(X + Y, X, given=Y) > 0.999
