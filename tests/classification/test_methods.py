"""The likelihood of identity-dependent noise scales."""

import jax
import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.classification.methods import INPUT_VIEW, build_noise_axes_method


def test_noise_axes_decode_inverts_orthogonal_encode():
    rng = np.random.default_rng(0)
    method = build_noise_axes_method(identity_count=3, row_count=4)
    batch = Batch.of({INPUT_VIEW: np.eye(4, dtype="f")})
    shapes = jax.eval_shape(method.init, jax.random.key(0), batch)
    params = jax.tree.map(lambda x: rng.normal(size=x.shape).astype("f"), shapes)

    @jax.jit
    def encode_and_decode(params):
        latents = method.encode(params, batch)
        return latents, method.decode(params, latents)[INPUT_VIEW]

    rotation, reconstruction = jax.device_get(encode_and_decode(params))
    assert not np.allclose(rotation, np.eye(4), atol=0.01)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(4), atol=1e-2)
    np.testing.assert_allclose(reconstruction, np.eye(4), atol=1e-2)
