import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from gdrl_jax.fitting.multiview.axes import compute_block_axes


@given(st.integers(0, 1000))
def test_block_axes_are_invariant_to_rotation(seed):
    rng = np.random.default_rng(seed)
    latents = np.linalg.qr(rng.normal(size=(500, 3))).Q
    view = latents @ rng.normal(size=(3, 9))
    rotated = latents @ ortho_group.rvs(3, random_state=seed)
    factors, factors_from_rotated = (
        z @ compute_block_axes([z.T @ view]) for z in (latents, rotated)
    )
    np.testing.assert_allclose(factors_from_rotated, factors, atol=1e-6)
    np.testing.assert_allclose(factors.T @ factors, np.eye(3), atol=1e-6)
    assert (np.diff(((factors.T @ view) ** 2).sum(1)) < 0).all()
