import numpy as np

from gdrl_jax.data.whitening import fit_whitening


def test_fit_whitening_pads_rank_deficient_input_and_inverts():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(50, 2)) @ rng.normal(size=(2, 3)), np.full(50, 7)])
    whitening = fit_whitening(x, floor=0)
    whitened = whitening(x)
    np.testing.assert_allclose(whitened.T @ whitened / 50, np.diag([1, 1, 0, 0]), atol=1e-5)
    np.testing.assert_allclose(whitening.invert(whitened), x, atol=1e-5)
