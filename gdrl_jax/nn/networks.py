"""Multilayer perceptrons, and the encoders and decoders of multi-view data."""

import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.batch import Views

Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # each view's name and the shape of one row
NetworkClass = Callable[..., nn.Module]  # constructed from `features` and `hidden`


def shapes_of(views: Views) -> Shapes:
    """Return the hashable name and row shape of each view, sorted as JAX sorts dict keys."""
    return tuple((name, tuple(views[name].shape[1:])) for name in sorted(views))


def apply_network(
    network: nn.Module, variables: Any, *args: Any, method: Callable[..., Any] | str | None = None
) -> Any:
    """Call `network.apply`, without the mutable state that its declared return type includes."""
    return network.apply(variables, *args, method=method)


def _build_dense(features: int, gain: float, name: str, use_bias: bool = True) -> nn.Dense:
    kernel_init = nn.initializers.variance_scaling(gain**2, "fan_in", "uniform")
    return nn.Dense(features, use_bias=use_bias, kernel_init=kernel_init, name=name)


class SkipMLP(nn.Module):
    """A linear skip connection plus an MLP of two SiLU layers, whose initial output is small.

    Attributes:
        features: The output dimension.
        hidden: The width of both hidden layers.
    """

    features: int
    hidden: int = 64

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Map `[..., inputs]` to `[..., features]`."""
        activations = nn.silu(_build_dense(self.hidden, 1.0, "first")(x))
        activations = nn.silu(_build_dense(self.hidden, 1.0, "second")(activations))
        skip = _build_dense(self.features, 0.5, "linear", use_bias=False)(x)
        return skip + _build_dense(self.features, 0.1, "last")(activations)


class LeakyMLP(nn.Module):
    """An MLP with leaky ReLU activations and a linear output, as in the dependent-noise paper.

    Attributes:
        features: The output dimension.
        hidden: The width of each hidden layer.
        layers: The number of hidden layers.
        negative_slope: The slope of the activation below 0.
        gain: The scale of the initial weights, relative to LeCun initialization.
    """

    features: int
    hidden: int = 64
    layers: int = 1
    negative_slope: float = 0.2
    gain: float = 1.0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Map `[..., inputs]` to `[..., features]`."""
        for index in range(self.layers):
            layer = _build_dense(self.hidden, self.gain, f"hidden_{index}")
            x = nn.leaky_relu(layer(x), self.negative_slope)
        return _build_dense(self.features, self.gain, "last")(x)


class ReluMLP(LeakyMLP):
    """An MLP with two hidden ReLU layers, as in the minimality paper."""

    layers: int = 2
    negative_slope: float = 0.0
    # PyTorch's default. With larger weights, more runs end with a non-injective map of a block.
    gain: float = 3**-0.5


def stack_networks(network_class: NetworkClass, features: int, hidden: int) -> nn.Module:
    """Build one network per index of the input's first axis. `vmap` compiles them as one.

    Args:
        network_class: The architecture of each network.
        features: The output dimension.
        hidden: The hidden width.

    Returns:
        A module that maps `[networks, ..., inputs]` to `[networks, ..., features]`.
    """
    stacked_class = nn.vmap(network_class, variable_axes={"params": 0}, split_rngs={"params": True})
    return stacked_class(features, hidden, name="networks")


class JointEncoder(nn.Module):
    """One network that encodes all views, flattened and concatenated.

    Attributes:
        units: The latent dimension.
        hidden: The hidden width of the network.
        network_class: Its architecture.
    """

    units: int
    hidden: int = 64
    network_class: NetworkClass = SkipMLP

    @nn.compact
    def __call__(self, views: Views) -> jax.Array:
        """Map views of shape `[rows, ...]` to `[rows, units]`."""
        flattened = [views[name].reshape(len(views[name]), -1) for name in sorted(views)]
        return self.network_class(self.units, self.hidden, name="network")(jnp.hstack(flattened))


class ViewDecoders(nn.Module):
    """One decoder per view.

    The decoders are padded to the widest view and stacked, so that compilation time does not grow
    with the number of views.

    Attributes:
        shapes: The result of `shapes_of`.
        hidden: The hidden width of each decoder.
        network_class: Their architecture.
    """

    shapes: Shapes
    hidden: int = 64
    network_class: NetworkClass = SkipMLP

    @nn.compact
    def __call__(self, view_latents: jax.Array) -> Views:
        """Map `[views, rows, latent_dim]` to views of shape `[rows, ...]`."""
        max_width = max(math.prod(shape) for _, shape in self.shapes)
        padded = stack_networks(self.network_class, max_width, self.hidden)(view_latents)
        return {
            name: padded[index, :, : math.prod(shape)].reshape(-1, *shape)
            for index, (name, shape) in enumerate(self.shapes)
        }
