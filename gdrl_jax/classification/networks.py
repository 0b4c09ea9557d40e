"""The networks of a classifier: encoders from features to latents, and the head."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.nn.networks import LeakyMLP
from gdrl_jax.nn.variational import GaussianEncoder, GRUEncoder


class LinearEncoder(nn.Module):
    """An affine map of linear projections, some of which enter by their absolute value.

    Attributes:
        axes: The number of projections.
        folded: The number of trailing projections whose absolute value is taken.
        units: The latent dimension.
    """

    axes: int
    folded: int
    units: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Map `[..., columns]` features to `[..., units]` latents."""
        projected = nn.Dense(self.axes, use_bias=False, name="axes")(x)
        is_signed = jnp.arange(self.axes) < self.axes - self.folded
        return nn.Dense(self.units, name="mixing")(jnp.where(is_signed, projected, abs(projected)))


# The keys are the values of `EncoderState.kind`, apart from "none".
ENCODER_CLASSES: dict[str, Callable[..., nn.Module]] = {
    "linear": LinearEncoder,
    "MLP": GaussianEncoder,
    "GRU": GRUEncoder,
}


def build_head(identity_count: int, hidden: int) -> nn.Module:
    """Build the head of the dependent-noise paper's Table 2: two layers of width `hidden`."""
    return LeakyMLP(identity_count, hidden, layers=2)
