"""The encoders and decoders of the dependent-noise paper. They act on the last axis."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.nn.networks import LeakyMLP


def _split_mean_and_std(outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
    mean, log_std = jnp.split(outputs, 2, -1)
    return mean, jnp.exp(jnp.clip(log_std - 1, -8, 4))


class GaussianEncoder(nn.Module):
    """An MLP that parameterizes a diagonal Gaussian posterior.

    Attributes:
        units: The latent dimension.
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
    """

    units: int
    hidden: int = 64
    layers: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Map `[..., columns]` to the `[..., units]` mean and standard deviation."""
        return _split_mean_and_std(LeakyMLP(2 * self.units, self.hidden, self.layers)(x))


class GRUEncoder(nn.Module):
    """One GRU layer that parameterizes a diagonal Gaussian posterior.

    Attributes:
        units: The latent dimension.
        hidden: The dimension of the GRU's state.
        chunks: The sequence length. The columns are zero-padded and split into this many steps.
    """

    units: int
    hidden: int = 64
    chunks: int = 8

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Map `[..., columns]` to the `[..., units]` mean and standard deviation."""
        padding = -x.shape[-1] % self.chunks
        padded = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, padding)])
        # Flax's orthogonal initializer calls LAPACK, which can deadlock under `vmap` on a CPU.
        cell = nn.GRUCell(self.hidden, recurrent_kernel_init=nn.initializers.lecun_uniform())
        state = jnp.zeros((*x.shape[:-1], self.hidden))
        for chunk in jnp.split(padded, self.chunks, -1):
            state, _ = cell(state, chunk)
        return _split_mean_and_std(nn.Dense(2 * self.units)(state))


class NoiseDecoder(nn.Module):
    """One MLP that decodes all columns from the factors and all noise latents.

    Attributes:
        columns: The number of columns.
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
    """

    columns: int
    hidden: int = 64
    layers: int = 1

    @nn.compact
    def __call__(self, factors: jax.Array, noise: jax.Array) -> jax.Array:
        """Map `[..., factors]` and `[..., noise_dim]` to `[..., columns]`."""
        network = LeakyMLP(self.columns, self.hidden, self.layers)
        return network(jnp.concatenate([factors, noise], -1))


class ColumnDecoder(nn.Module):
    """One MLP per column, which decodes it from the factors and that column's noise latent.

    Attributes:
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
    """

    hidden: int = 64
    layers: int = 1

    @nn.compact
    def __call__(self, factors: jax.Array, noise: jax.Array) -> jax.Array:
        """Map `[..., factors]` and `[..., columns]` noise latents to `[..., columns]`."""
        stacked_class = nn.vmap(
            NoiseDecoder,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=(None, -2),
            out_axes=-2,
        )
        return stacked_class(1, self.hidden, self.layers)(factors, noise[..., None])[..., 0]


class WideColumnDecoder(nn.Module):
    """A `ColumnDecoder` for wide views: one MLP predicts each column's mean and noise scale.

    Attributes:
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
    """

    hidden: int = 64
    layers: int = 1

    @nn.compact
    def __call__(self, factors: jax.Array, noise: jax.Array) -> jax.Array:
        """Map `[..., factors]` and `[..., columns]` noise latents to `[..., columns]`."""
        outputs = LeakyMLP(2 * noise.shape[-1], self.hidden, self.layers)(factors)
        mean, scale_offset = jnp.split(outputs, 2, -1)
        return mean + (1 + scale_offset) * noise
