"""Penalties on a decoder."""

from collections.abc import Callable

import jax
import jax.numpy as jnp


def compute_jacobian_l1(
    decode: Callable[..., jax.Array], latents: jax.Array, *other_inputs: jax.Array
) -> jax.Array:
    """Compute the entry-wise L1 norm of the decoder's Jacobian with respect to the latents.

    Args:
        decode: Maps one row of `latents`, and one of each other input, to an array of any shape.
        latents: `[rows, latent_dim]`.
        *other_inputs: `[rows, ...]` arrays, which are not differentiated.

    Returns:
        `[rows]`, the sum of |d decode / d latents| over all outputs and latents.
    """

    def compute_row_norm(*row_inputs: jax.Array) -> jax.Array:
        return jnp.abs(jax.jacfwd(decode)(*row_inputs)).sum()

    return jax.vmap(compute_row_norm)(latents, *other_inputs)
