import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.methods import compile_quickly, sample_normal

from gdrl_jax.linalg.rotation import compute_cayley_rotation, invert_with_log_det

compute_rotation = compile_quickly(compute_cayley_rotation)


@compile_quickly
def solve_cayley_rotation(matrix):
    identity, skew = jnp.eye(len(matrix)), matrix - matrix.T
    return jnp.linalg.solve(identity + skew, identity - skew)


@given(st.integers(0, 1000), st.sampled_from([1, 7, 64]), st.floats(0, 2))
def test_cayley_rotation_matches_linear_solve(seed, size, scale):
    matrix = scale * sample_normal(seed, size, size)
    rotation = np.asarray(compute_rotation(matrix))
    np.testing.assert_allclose(rotation, solve_cayley_rotation(matrix), atol=1e-3)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(size), atol=1e-3)


def test_cayley_rotation_gradient_matches_linear_solve():
    matrix, weights = sample_normal(0, 2, 6, 6)

    def compute_gradient(function):
        return compile_quickly(jax.grad(lambda x: (weights * function(x)).sum()))(matrix)

    expected = compute_gradient(solve_cayley_rotation.__wrapped__)
    np.testing.assert_allclose(compute_gradient(compute_cayley_rotation), expected, atol=1e-4)


def test_invert_with_log_det_batches_over_last_axis():
    roots = sample_normal(0, 7, 4, 4)
    matrices = roots @ roots.mT + np.eye(4, dtype=np.float32)
    inverses, log_dets = jax.device_get(compile_quickly(invert_with_log_det)(matrices.T))
    np.testing.assert_allclose(inverses.T, np.linalg.inv(matrices), atol=1e-5)
    np.testing.assert_allclose(log_dets, np.linalg.slogdet(matrices).logabsdet, atol=1e-4)
