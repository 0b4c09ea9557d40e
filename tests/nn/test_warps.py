import jax
import numpy as np
import pytest
from support.methods import compile_quickly

from gdrl_jax.nn import warps

X = np.float32([-9.0, -0.5, 0.0, 2.0])


@pytest.mark.parametrize("warp", [warps.apply_arcsinh, warps.compress_tails])
def test_warp_log_derivative_matches_autodiff_including_zero(warp):
    differentiate = compile_quickly(lambda x: jax.jvp(warp, (x,), (np.ones_like(X),)))
    (_, log_derivative), (derivative, _) = differentiate(X)
    np.testing.assert_allclose(np.exp(log_derivative), derivative, rtol=1e-5)


def test_initial_column_warps_invert_compress_tails():
    @compile_quickly
    def apply_both(x):
        params = {"params": {"shape": np.zeros((2, 4), np.float32)}}
        return warps.ColumnWarps(4).apply(params, warps.compress_tails(x)[0])[0]

    np.testing.assert_allclose(apply_both(X), X, atol=1e-5)
