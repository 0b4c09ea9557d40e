import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.data.whitening import fit_whitening
from gdrl_jax.intersections.autoencoders import Autoencoders
from gdrl_jax.training import State

LATENTS = np.random.default_rng(0).normal(size=(50, 3))


@given(st.integers(0, 1000), st.floats(1e-6, 10))
def test_whitening_preserves_width_and_inverts(seed, floor):
    rng = np.random.default_rng(seed)
    rank_deficient = LATENTS @ rng.normal(size=(3, 4)) * [1, 1e3, 1e-3, 1] + 7
    x = np.hstack([rank_deficient, np.full((50, 1), 2.0)])
    whitening = fit_whitening(x, floor)
    assert whitening(x).shape == x.shape
    np.testing.assert_allclose(whitening.invert(whitening(x)), x, rtol=1e-3)


def test_select_params_returns_finite_restart_of_lowest_loss():
    losses = np.array([[3.0], [np.nan], [2.0], [1.0], [5.0], [4.0], *[[np.inf]] * 3])
    state = State({"run": np.arange(9)}, None, {}, np.zeros((9, 2)), losses)
    models = Autoencoders({}, [{}] * 3, state, None, None)
    assert list(map(models.select_params, range(3))) == [{"run": 2}, {"run": 3}, None]
    assert models.encode(2, {}) is None
