"""The decoder of the structural layer."""

import jax
import numpy as np
import pytest

from gdrl_jax.nn.factor_networks import apply_decoder, compute_decoder_jacobian, initialize_decoder


@pytest.mark.parametrize("hidden", [0, 8])
def test_decoder_jacobian_matches_autodiff(hidden):
    rng = np.random.default_rng(0)
    params = initialize_decoder(rng, rng.normal(size=(2, 3, 5)), hidden, 1.0)
    params["projection"] = rng.normal(size=(2, 4, 3))
    latents = rng.normal(size=(6, 4))
    expected = jax.vmap(jax.jacfwd(lambda z: apply_decoder(params, z[None])[:, 0]))(latents)
    actual = np.broadcast_to(compute_decoder_jacobian(params, latents), (2, 6, 4, 5))
    np.testing.assert_allclose(actual, expected.transpose(1, 0, 3, 2), atol=1e-4)
