"""The two networks for a single view. Both encode standardized columns and a domain index."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.linalg.rotation import compute_cayley_rotation
from gdrl_jax.nn import warps
from gdrl_jax.nn.networks import SkipMLP

_CORRECTION_COUNT = 2
# Bounds the likelihood of a noise-free column, which could otherwise justify any number of factors.
_MAX_ABS_LOG_SCALE = 3.5


def compute_log_magnitude(residual: jax.Array) -> jax.Array:
    """Return a smoothed log|residual|: nearly linear in the log noise scale, and finite at 0."""
    return 0.5 * jnp.log(residual**2 + 0.25)


def compute_input_gain(column_count: int) -> float:
    """Return the input scale that makes an update's effect independent of `column_count`."""
    return column_count**-0.5


class LatentPosterior(NamedTuple):
    """The warped columns, and the diagonal Gaussian posterior of the latents."""

    warped: jax.Array  # [rows, columns], the warped columns
    log_derivative: jax.Array  # [rows, columns], of the warp
    mean: jax.Array  # [rows, latent_dim]
    log_std: jax.Array  # [rows, latent_dim]


class RotatedPrior(NamedTuple):
    """A Gaussian prior that is diagonal for the factors, `latents @ rotation`."""

    rotation: jax.Array  # [latent_dim, latent_dim]
    mean: jax.Array  # [rows or 1, latent_dim]
    log_std: jax.Array  # [rows or 1, latent_dim]


class HeteroscedasticVAE(nn.Module):
    """A VAE in which each factor affects the locations or noise scales of several columns.

    The encoder computes an initial estimate, and corrects it from the decoder's residuals
    (iterative amortized inference). A feed-forward encoder would have to learn to weight each entry
    by its noise precision, and learns that poorly.

    Attributes:
        columns: The number of columns.
        units: The latent dimension.
        hidden: The hidden width of the encoder and the decoder.
        domains: The number of domains.
        dependent: Whether the noise scale depends on the latents.
    """

    columns: int
    units: int
    hidden: int = 64
    domains: int = 1
    dependent: bool = True

    def setup(self) -> None:
        zeros = nn.initializers.zeros
        self.warps = warps.ColumnWarps(self.columns)
        self.guess = SkipMLP(self.units, self.hidden)  # the initial estimate of the latents
        self.decoder = SkipMLP(2 * self.columns, self.hidden)
        self.passes = [nn.Dense(self.units, kernel_init=zeros) for _ in range(_CORRECTION_COUNT)]
        self.log_std_layer = nn.Dense(self.units, kernel_init=zeros)
        self.rotation = self.param("rotation", zeros, (self.units, self.units))
        # By domain: offsets of each column's location and log-scale; the prior's mean and log-std.
        self.shifts = self.param("shifts", zeros, (self.domains, 2, self.columns))
        self.moments = self.param("moments", zeros, (self.domains, 2, self.units))

    def _select_by_domain(self, table: jax.Array, domain: jax.Array) -> jax.Array:
        """Map `[domains, 2, size]` to `[2, rows, size]`, or to zeros if there is one domain."""
        if self.domains == 1:
            return jnp.zeros((2, 1, table.shape[-1]))
        return jnp.einsum("rd,dks->krs", nn.one_hot(domain, self.domains), table)

    def compute_effects(self, latents: jax.Array) -> jax.Array:
        """Map `[..., units]` to `[..., 2 * columns]`: all locations, then all log-scales."""
        if self.dependent:
            return self.decoder(latents)
        is_location = jnp.arange(2 * self.columns) < self.columns
        return jnp.where(is_location, self.decoder(latents), self.decoder(jnp.zeros(self.units)))

    def predict_location_and_log_scale(
        self, latents: jax.Array, domain: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Return the `[rows, columns]` parameters of the likelihood, with the domain's offsets."""
        location, log_scale = jnp.split(self.compute_effects(latents), 2, -1)
        location_offset, log_scale_offset = self._select_by_domain(self.shifts, domain)
        return (
            location + location_offset,
            jnp.clip(log_scale + log_scale_offset, -_MAX_ABS_LOG_SCALE, _MAX_ABS_LOG_SCALE),
        )

    def compute_prior(self, domain: jax.Array) -> RotatedPrior:
        """Return the prior for `[rows]` domain indices. With one domain it is standard normal."""
        mean, log_std = self._select_by_domain(self.moments, domain)
        return RotatedPrior(compute_cayley_rotation(self.rotation), mean, log_std)

    def encode(self, x: jax.Array, domain: jax.Array) -> jax.Array:
        """Return the `[rows, units]` posterior mean."""
        return self(x, domain).mean

    def encode_with_log_std(self, x: jax.Array, domain: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the `[rows, units]` posterior mean and log standard deviation."""
        posterior = self(x, domain)
        return posterior.mean, posterior.log_std

    def __call__(self, x: jax.Array, domain: jax.Array) -> LatentPosterior:
        """Infer the posterior from `[rows, columns]` values and `[rows]` domain indices."""
        compressed, compression_log_derivative = warps.compress_tails(x)
        warped, warp_log_derivative = self.warps(compressed)
        prior = jax.lax.stop_gradient(self.compute_prior(domain))
        latents = self.guess(compressed - self._select_by_domain(self.shifts, domain)[0])
        gain = compute_input_gain(self.columns)
        for correction_layer in self.passes:
            location, log_scale = jax.lax.stop_gradient(
                self.predict_location_and_log_scale(latents, domain)
            )
            inverse_scale = jnp.exp(-log_scale)
            residual = jax.lax.stop_gradient(warped - location) * inverse_scale
            weight = inverse_scale * jax.lax.rsqrt(jnp.mean(inverse_scale**2, -1, keepdims=True))
            # Both gradients saturate, which limits the influence of outliers.
            location_gradient = residual * jax.lax.rsqrt(1 + residual**2 / 4) * weight
            factor_gradient = (prior.mean - latents @ prior.rotation) * jnp.exp(-2 * prior.log_std)
            prior_gradient = jnp.tanh(factor_gradient / 4) @ prior.rotation.T
            features = jnp.hstack(
                [gain * location_gradient, gain * compute_log_magnitude(residual), prior_gradient]
            )
            latents += correction_layer(features)
        log_std = jnp.clip(self.log_std_layer(gain * log_scale), -2 * _MAX_ABS_LOG_SCALE, 1.0)
        log_derivative = compression_log_derivative + warp_log_derivative
        return LatentPosterior(warped, log_derivative, latents, log_std)


class Unmixing(nn.Module):
    """An invertible map from the columns to the same number of components.

    Each column is warped, and the result is multiplied by a fixed initial unmixing matrix (the
    parameter `first`) and two learned unit-triangular matrices. The determinant of their product is
    constant, so training never computes it.

    Attributes:
        columns: The number of columns.
    """

    columns: int

    def setup(self) -> None:
        shape = (self.columns, self.columns)
        self.warps = warps.ColumnWarps(self.columns)
        self.first = self.param("first", lambda key: jnp.eye(self.columns))
        self.correction = self.param("correction", nn.initializers.zeros, shape)

    def compute_matrix(self) -> jax.Array:
        """Return the `[columns, components]` matrix that unmixes the warped columns."""
        lower = jnp.tril(self.correction, -1)
        upper = jnp.triu(self.correction, 1)
        identity = jnp.eye(self.columns)
        return jax.lax.stop_gradient(self.first) @ (identity + lower) @ (identity + upper)

    def encode(self, x: jax.Array, domain: jax.Array) -> jax.Array:
        """Return the `[rows, components]` components, which do not depend on `domain`."""
        return self(x)[0]

    def inverse(self, components: jax.Array) -> jax.Array:
        """Map `[rows, components]` back to `[rows, columns]`."""
        return self.warps.inverse(components @ jnp.linalg.inv(self.compute_matrix()))

    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the components of `[rows, columns]`, and the log-derivative of each warp."""
        warped, log_derivative = self.warps(x)
        return warped @ self.compute_matrix(), log_derivative
