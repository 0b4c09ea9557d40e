"""Element-wise normalizing flows. The forward direction maps data to a standard normal."""

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.nn import warps
from gdrl_jax.nn.networks import LeakyMLP

_SPLINE_BOUND = 4.0  # a spline is linear outside [-bound, bound]
_MAX_ABS_LOG_SCALE = 8.0  # otherwise one outlier could overflow the density


class TailWarp(distrax.Bijector):
    """The sinh-arcsinh transform, which controls the skewness and tail weight of a density.

    Args:
        params: `[..., 2]`, the unconstrained tail weight and skew. Zeros give the identity, and a
            negative first entry gives heavy tails.
    """

    def __init__(self, params: jax.Array) -> None:
        super().__init__(event_ndims_in=0)
        self._rate = 1 + (1 - warps.MIN_RATE) * jnp.tanh(params[..., 0] / 2)
        self._skew = warps.MAX_SKEW * jnp.tanh(params[..., 1])

    def forward_and_log_det(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the transformed values and their element-wise log-derivatives."""
        compressed, arcsinh_log_det = warps.apply_arcsinh(x)
        y, sinh_log_det = warps.apply_sinh_warp(compressed, self._rate, self._skew)
        return y, arcsinh_log_det + sinh_log_det

    def inverse_and_log_det(self, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the inverse transform of `y` and its element-wise log-derivatives."""
        x = jnp.sinh(warps.invert_sinh_warp(y, self._rate, self._skew))
        return x, -self.forward_and_log_det(x)[1]


def build_affine(location: jax.Array, log_scale: jax.Array) -> distrax.Bijector:
    """Build the bijector x -> (x - location) / exp(log_scale)."""
    return distrax.ScalarAffine(-location * jnp.exp(-log_scale), log_scale=-log_scale)


def build_spline(params: jax.Array) -> distrax.Bijector:
    """Build a rational-quadratic spline from `[..., 3 * bins + 1]`. Zeros give the identity."""
    return distrax.RationalQuadraticSpline(params, -_SPLINE_BOUND, _SPLINE_BOUND)


def build_chain(*layers: distrax.Bijector) -> distrax.Bijector:
    """Compose `layers` so that the first is applied first, the reverse of `distrax.Chain`."""
    return distrax.Chain(layers[::-1])


def compute_log_density(flow: distrax.Bijector, x: jax.Array) -> jax.Array:
    """Return the element-wise log-density of `x`, given that `flow(x)` is standard normal."""
    normal, log_det = flow.forward_and_log_det(x)
    return jnp.asarray(distrax.Normal(0.0, 1.0).log_prob(normal) + log_det)


class ConditionalFlow(nn.Module):
    """A conditional density: an affine layer and a spline, parameterized by an MLP of the context.

    Attributes:
        bins: The number of spline bins. With 0, the flow is affine.
        hidden: The hidden width of the MLP.
    """

    bins: int = 4
    hidden: int = 64

    @nn.compact
    def build_flow(self, context: jax.Array, noise_dim: int) -> distrax.Bijector:
        """Build the bijector of `[rows, noise_dim]` values for a `[rows, any]` context."""
        param_count = 2 + (3 * self.bins + 1 if self.bins else 0)  # per component
        constant = jnp.ones((*context.shape[:-1], 1))  # allows a context with no columns
        conditioner = LeakyMLP(noise_dim * param_count, self.hidden)
        outputs = conditioner(jnp.concatenate([context, constant], -1))
        params = 0.3 * outputs.reshape(*context.shape[:-1], noise_dim, param_count)
        log_scale = _MAX_ABS_LOG_SCALE * jnp.tanh(params[..., 1] / _MAX_ABS_LOG_SCALE)
        affine = build_affine(params[..., 0], log_scale)
        return build_chain(affine, build_spline(params[..., 2:])) if self.bins else affine

    def __call__(self, noise: jax.Array, context: jax.Array) -> jax.Array:
        """Return log p(noise | context) for each entry of the `[rows, noise_dim]` noise."""
        return compute_log_density(self.build_flow(context, noise.shape[-1]), noise)


class StandardNormal(nn.Module):
    """The standard normal density, with the interface of `ConditionalFlow`."""

    def __call__(self, noise: jax.Array, context: jax.Array) -> jax.Array:
        """Return the element-wise log-density of `noise`. `context` is ignored."""
        return jnp.asarray(distrax.Normal(0.0, 1.0).log_prob(noise))
