"""A Gaussian likelihood with exponential tails (Huber's density), after an optional transform."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from gdrl_jax.likelihoods.base import Array, LikelihoodParams, Linearization, ResidualMoments
from gdrl_jax.linalg.arrays import get_namespace

# Saved models depend on these constants. In standard deviations of the noise, beyond which an
# entry has no more influence on the factors.
HUBER_THRESHOLD = 3.0
# As a fraction of a column's variance. Without it, a factor could copy one column exactly.
MIN_NOISE_VARIANCE = 1e-3

_CENTRAL_MASS = math.sqrt(2 * math.pi) * math.erf(HUBER_THRESHOLD / math.sqrt(2))
_TAIL_MASS = 2 * math.exp(-(HUBER_THRESHOLD**2) / 2) / HUBER_THRESHOLD


@dataclass(frozen=True)
class Gaussian:
    """`(transform(x) - location) / std` is the output plus noise of variance `noise_variance`.

    Where `warp_scale` is positive, the transform is `asinh((x - warp_center) / warp_scale)`, which
    is linear near the center and logarithmic far from it. Elsewhere it is the identity. Means and
    samples are limited to `lower_bound` and `upper_bound`.
    """

    name = "gaussian"

    def normalize(self, params: LikelihoodParams, x: Array) -> Array:
        xp, is_warped = get_namespace(params, x), params["warp_scale"] > 0
        if xp is jnp or is_warped.any():
            ratios = (x - params["warp_center"]) / xp.where(is_warped, params["warp_scale"], 1)
            x = xp.where(is_warped, xp.arcsinh(ratios), x)
        return (x - params["location"]) / params["std"]

    def initialize_output(self, params: LikelihoodParams, values: Array) -> Array:
        # A gross error in one entry must not dominate the first least-squares step.
        return values.clip(-(HUBER_THRESHOLD**2), HUBER_THRESHOLD**2)

    def linearize(self, params: LikelihoodParams, output: Array, values: Array) -> Linearization:
        variance = params["noise_variance"].astype(output.dtype)
        limit = HUBER_THRESHOLD * variance**0.5
        return Linearization((values - output).clip(-limit, limit) / variance, 1 / variance[None])

    def rescale_variance(self, params: LikelihoodParams, ratio: Array) -> LikelihoodParams:
        variance = (params["noise_variance"] * ratio).clip(MIN_NOISE_VARIANCE)
        return params | {"noise_variance": variance}

    def update_variance(
        self, params: LikelihoodParams, moments: ResidualMoments
    ) -> LikelihoodParams:
        return self.rescale_variance(params, moments.variance_ratio)

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        noise_std = jnp.sqrt(params["noise_variance"])
        distance = abs(self.normalize(params, x) - output - jnp.log(size_factors)) / noise_std
        clipped = jnp.minimum(distance, HUBER_THRESHOLD)
        warp_derivative = jnp.hypot(x - params["warp_center"], params["warp_scale"])
        scale = noise_std * params["std"] * jnp.where(params["warp_scale"] > 0, warp_derivative, 1)
        return -clipped * (distance - clipped / 2) - jnp.log((_CENTRAL_MASS + _TAIL_MASS) * scale)

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        """Return the mean of the Gaussian part, since exponential tails may have no finite one."""
        xp = get_namespace(params, output, size_factors)
        variance = params["noise_variance"] * params["std"] ** 2
        gain = xp.exp(xp.where(params["warp_scale"] > 0, variance, 0) / 2)  # as for a log-normal
        return _denormalize(params, output + xp.log(size_factors), gain)

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        central_key, tail_key, choice_key = jax.random.split(key, 3)
        shape = output.shape
        central = jax.random.truncated_normal(central_key, -HUBER_THRESHOLD, HUBER_THRESHOLD, shape)
        excess = jax.random.laplace(tail_key, shape) / HUBER_THRESHOLD
        is_tail = jax.random.bernoulli(choice_key, _TAIL_MASS / (_CENTRAL_MASS + _TAIL_MASS), shape)
        noise = jnp.where(is_tail, jnp.sign(excess) * HUBER_THRESHOLD + excess, central)
        values = output + jnp.log(size_factors) + jnp.sqrt(params["noise_variance"]) * noise
        return _denormalize(params, values, 1.0)


def _denormalize(params: LikelihoodParams, values: Array, warp_gain: Array) -> Array:
    xp, is_warped = get_namespace(params, values), params["warp_scale"] > 0
    x = params["location"] + params["std"] * values
    distance = params["warp_scale"] * warp_gain * xp.sinh(xp.where(is_warped, x, 0))
    return xp.where(is_warped, params["warp_center"] + distance, x).clip(
        params["lower_bound"], params["upper_bound"]
    )
