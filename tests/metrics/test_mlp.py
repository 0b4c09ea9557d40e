import numpy as np
import pytest

from gdrl_jax import metrics

X, Y = np.random.default_rng(0).normal(size=(2, 4000, 2))


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        pytest.param(X**2, 1, id="squared"),
        pytest.param(X + Y, 0.5, id="noisy"),
        pytest.param(Y, 0, id="independent"),
        pytest.param(np.full_like(X, 0.1), 0, id="constant"),
    ],
)
def test_mlp_r2_matches_known_value_and_r2(target, expected):
    score = metrics.mlp_r2(X, target, hidden=64)
    assert score == pytest.approx(expected, abs=0.035)
    assert score == pytest.approx(float(metrics.r2(X, target)), abs=0.01)
