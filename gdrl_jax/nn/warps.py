"""Smooth increasing scalar transforms. Each returns its values and their log-derivatives.

They do not use Distrax, so that a saved model can apply them without importing it.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

MIN_RATE = 0.02  # below this, a warp is linear to within float32 precision
MAX_SKEW = 0.99
CLIP_LIMIT = 12.0  # standard deviations; a larger entry says no more about the shared factors
_INITIAL_RATE = 0.25
_MAX_EXPONENT = 30.0


def apply_sinh_warp(x: jax.Array, rate: jax.Array, skew: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Compute (sinh(rate * x) + skew * (cosh(rate * x) - 1)) / rate, element-wise.

    This family inverts an arcsinh about any center, and a logarithm as `skew` approaches 1.

    Args:
        x: The values, of any shape.
        rate: Positive, and broadcastable to `x`.
        skew: In (-1, 1), and broadcastable to `x`.

    Returns:
        The warped values and their log-derivatives.
    """
    exponential = jnp.exp(jnp.clip(rate * x, -_MAX_EXPONENT, _MAX_EXPONENT))
    increasing_term = (1 + skew) / 2 * exponential
    decreasing_term = (1 - skew) / 2 / exponential
    warped = (increasing_term - decreasing_term - skew) / rate
    return warped, jnp.log(increasing_term + decreasing_term)


def invert_sinh_warp(y: jax.Array, rate: jax.Array, skew: jax.Array) -> jax.Array:
    """Return the values that `apply_sinh_warp` maps to `y`."""
    return (jnp.arcsinh((rate * y + skew) / jnp.sqrt(1 - skew**2)) - jnp.arctanh(skew)) / rate


def apply_arcsinh(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return arcsinh(x) and its log-derivative. `jnp.arcsinh` is several times slower on a CPU."""
    inverse_derivative = jnp.sqrt(1 + x**2)
    sign = jnp.where(x < 0, -1.0, 1.0)
    return sign * jnp.log(sign * x + inverse_derivative), -jnp.log(inverse_derivative)


def compress_tails(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Clip standardized values and apply an arcsinh. Return the result and its log-derivative.

    `ColumnWarps` is initialized to the inverse of this arcsinh.
    """
    y, log_derivative = apply_arcsinh(_INITIAL_RATE * jnp.clip(x, -CLIP_LIMIT, CLIP_LIMIT))
    return y / _INITIAL_RATE, log_derivative


class ColumnWarps(nn.Module):
    """`apply_sinh_warp` with a learned rate and skew for each column.

    Attributes:
        columns: The number of columns.
    """

    columns: int

    def setup(self) -> None:
        unconstrained_rate, unconstrained_skew = self.param(
            "shape", nn.initializers.zeros, (2, self.columns)
        )
        self.rate = MIN_RATE + (_INITIAL_RATE - MIN_RATE) * jnp.exp(unconstrained_rate)
        self.skew = MAX_SKEW * jnp.tanh(unconstrained_skew)

    def inverse(self, y: jax.Array) -> jax.Array:
        """Map `[..., columns]` warped values back to the inputs."""
        return invert_sinh_warp(y, self.rate, self.skew)

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the `[..., columns]` warped values and their log-derivatives."""
        return apply_sinh_warp(x, self.rate, self.skew)
