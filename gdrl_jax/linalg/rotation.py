"""A differentiable parameterization of rotations, and a batched inverse of small matrices."""

import chex
import jax
import jax.numpy as jnp


def invert_with_log_det(matrices: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Invert positive definite matrices by Gauss-Jordan elimination without pivoting.

    This replaces `jnp.linalg.solve`. Under `vmap` on a CPU, each LAPACK call waits on the thread
    pool from inside that pool, and two concurrent calls deadlock on two cores (jaxlib 0.10).

    Args:
        matrices: `[n, n, ...]`, with any batch axes last. They need not be symmetric.

    Returns:
        The `[n, n, ...]` inverses, and the `[...]` log-determinants of `matrices`.
    """

    def reduce_column(
        pivot_index: jax.Array, state: tuple[jax.Array, jax.Array]
    ) -> tuple[jax.Array, jax.Array]:
        # In place: each eliminated column is overwritten by the same column of the inverse.
        tableau, log_det = state
        is_pivot = (jnp.arange(len(tableau)) == pivot_index).reshape(-1, *[1] * log_det.ndim)
        pivot_row = jnp.where(is_pivot, 1, tableau[pivot_index]) / tableau[pivot_index, pivot_index]
        other_rows = jnp.where(is_pivot, 0, tableau) - tableau[:, pivot_index, None] * pivot_row
        reduced = jnp.where(is_pivot[:, None], pivot_row, other_rows)
        return reduced, log_det + jnp.log(tableau[pivot_index, pivot_index])

    return jax.lax.fori_loop(0, len(matrices), reduce_column, (matrices, 0 * matrices[0, 0]))


@jax.custom_jvp
def _invert_matrix(matrix: jax.Array) -> jax.Array:
    return invert_with_log_det(matrix)[0]


@_invert_matrix.defjvp
def _compute_inverse_jvp(
    primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    inverse = _invert_matrix(*primals)
    return inverse, -inverse @ tangents[0] @ inverse


def compute_cayley_rotation(matrix: jax.Array) -> jax.Array:
    """Compute the Cayley transform (I + S)^-1 (I - S) of S = matrix - matrix.T.

    Args:
        matrix: `[n, n]`, unconstrained. Zeros give the identity.

    Returns:
        An `[n, n]` rotation matrix.
    """
    chex.assert_shape(matrix, (len(matrix), len(matrix)))
    identity = jnp.eye(len(matrix))
    return 2 * _invert_matrix(identity + matrix - matrix.T) - identity
