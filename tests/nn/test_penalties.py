import numpy as np
from support.methods import compile_quickly, sample_normal

from gdrl_jax.nn.penalties import compute_jacobian_l1


def test_jacobian_l1_differentiates_only_latents():
    matrix, latents, noise = sample_normal(0, 3, 5), sample_normal(1, 7, 3), sample_normal(2, 7, 5)

    def decode(row_latents, row_noise):
        return row_latents**2 @ matrix + 9 * row_noise

    norms = compile_quickly(compute_jacobian_l1, static_argnums=0)(decode, latents, noise)
    np.testing.assert_allclose(norms, np.abs(2 * latents) @ np.abs(matrix).sum(1), rtol=1e-5)
