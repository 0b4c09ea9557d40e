"""An encoder that refines its initial estimate by Gauss-Newton steps on the decoders.

For strongly nonlinear data, the map from factors to views is much simpler than its inverse, which
small networks learn poorly. A few Gauss-Newton steps on the reconstruction error invert it almost
exactly.

Rows are the last axis of the arrays in this module, so that operations on the small per-row
matrices vectorize over rows.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.batch import Views
from gdrl_jax.linalg.rotation import invert_with_log_det
from gdrl_jax.nn.networks import JointEncoder

# The factors of a saved model depend on these constants, so a change needs a new format version.
STEP_COUNT = 4
_RESIDUAL_WIDTH = 32
# Noise variances, as fractions of the mean variance of a view's components.
_INITIAL_NOISE_VARIANCE = 0.02
_MIN_NOISE_VARIANCE = 0.001
# Keeps a factor from being modeled as noise. It is relative to the component's variance instead,
# if that is larger than the mean.
MAX_NOISE_VARIANCE = 0.1


def apply_matrices(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    """Return the `[m, rows]` products of `[m, n, rows]` matrices and `[n, rows]` vectors."""
    return (matrices * vectors).sum(1)


def _compute_layer_jacobian(
    in_kernel: jax.Array, activation_derivatives: jax.Array, out_kernel: jax.Array
) -> jax.Array:
    """Compute `in_kernel @ diag(derivatives) @ out_kernel` for all views and rows in one matmul."""
    kernel_products = in_kernel[:, :, None] * out_kernel.mT[:, None]
    view_count, input_dim, output_dim, hidden_dim = kernel_products.shape
    jacobian = kernel_products.reshape(view_count, -1, hidden_dim) @ activation_derivatives
    return jacobian.reshape(view_count, input_dim, output_dim, -1)


class Decoders(NamedTuple):
    """One decoder per view: a residual SiLU layer, then a tanh layer with a skip connection.

    The first axis of every field indexes the views.
    """

    residual_in_kernel: jax.Array
    residual_bias: jax.Array
    residual_out_kernel: jax.Array
    hidden_kernel: jax.Array
    hidden_bias: jax.Array
    output_kernel: jax.Array
    output_bias: jax.Array
    skip_kernel: jax.Array

    def __call__(self, latents: jax.Array, edges: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Decode the latents, and differentiate the result.

        Args:
            latents: `[latent_dim, rows]`.
            edges: `[views, latent_dim]`, 1 where a latent is an input of a view and 0 elsewhere.

        Returns:
            The `[views, width, rows]` views and their `[views, latent_dim, width, rows]` Jacobian.
        """
        view_latents = edges[..., None] * latents
        preactivations = self.residual_in_kernel.mT @ view_latents + self.residual_bias
        activations, activation_derivatives = jax.jvp(
            nn.silu, (preactivations,), (jnp.ones_like(preactivations),)
        )
        features = view_latents + self.residual_out_kernel.mT @ activations
        hidden = jnp.tanh(self.hidden_kernel.mT @ features + self.hidden_bias)

        # The Jacobian is analytic: `jacfwd` would push one tangent per latent through every layer.
        feature_jacobian = _compute_layer_jacobian(
            self.residual_in_kernel, activation_derivatives, self.residual_out_kernel
        )
        feature_jacobian += jnp.eye(len(latents))[..., None]
        output_jacobian = _compute_layer_jacobian(
            self.hidden_kernel, 1 - hidden**2, self.output_kernel
        )
        output_jacobian += self.skip_kernel[..., None]
        jacobian = (feature_jacobian[:, :, :, None] * output_jacobian[:, None]).sum(2)
        jacobian *= edges[..., None, None]

        views = self.skip_kernel.mT @ features + self.output_kernel.mT @ hidden + self.output_bias
        return views, jacobian


class GaussNewtonEncoder(nn.Module):
    """Maps whitened views to the `[rows, units]` posterior mean of the latents.

    The parameters under `fixed` are:

    - `edges`: `[view_count, units]`, 1 where a latent is an input of a view.
    - `scale`: `[view_count, width, 1]`, the factor from a whitened component to the network input.
    - `raw`: `[view_count, width, 1]`, the factor from the network input to the unwhitened scale.

    `scale` and `raw` are 0 in the padding of a view.

    Attributes:
        view_count: The number of views.
        width: The number of columns of the widest view. Other views are padded to it.
        units: The latent dimension.
        hidden: The hidden width of the encoder. That of the decoders is 1.5 times as large.
    """

    view_count: int
    width: int
    units: int
    hidden: int

    def setup(self) -> None:
        width, latent_dim = self.width, self.units
        decoder_hidden = self.hidden * 3 // 2

        def declare_stacked(name: str, *shape: int) -> jax.Array:
            return self.param(name, nn.initializers.zeros, (self.view_count, *shape))

        self.decoders = Decoders(
            declare_stacked("residual_in_kernel", latent_dim, _RESIDUAL_WIDTH),
            declare_stacked("residual_bias", _RESIDUAL_WIDTH, 1),
            declare_stacked("residual_out_kernel", _RESIDUAL_WIDTH, latent_dim),
            declare_stacked("first", latent_dim, decoder_hidden),
            declare_stacked("first_bias", decoder_hidden, 1),
            declare_stacked("last", decoder_hidden, width),
            declare_stacked("last_bias", width, 1),
            declare_stacked("linear", latent_dim, width),
        )
        self.encoder = JointEncoder(latent_dim, self.hidden)
        self.log_noise = declare_stacked("log_noise", width, 1)
        ones = jnp.ones((self.view_count, width, 1))
        edge_shape = (self.view_count, latent_dim)
        self.fixed = self.param(
            "fixed", lambda key: {"edges": jnp.ones(edge_shape), "scale": ones, "raw": ones}
        )

    def stack_views(self, views: Views) -> jax.Array:
        """Pad, stack and scale the `[rows, columns]` views into `[views, width, rows]`."""
        transposed = [views[name].T for name in sorted(views)]
        padded = [jnp.pad(view, ((0, self.width - len(view)), (0, 0))) for view in transposed]
        return jnp.stack(padded) * self.fixed["scale"]

    def estimate_latents(self, x: jax.Array) -> jax.Array:
        """Return the feed-forward estimate of the `[units, rows]` latents of stacked views `x`."""
        return self.encoder({"all": x.reshape(-1, x.shape[-1]).T}).T

    def compute_noise_precision(self) -> jax.Array:
        """Return the `[views, width, 1]` noise precision of the stacked views, 0 in the padding."""
        unwhitening_scale = self.fixed["raw"]
        component_std = unwhitening_scale * self.fixed["scale"]
        max_variance = MAX_NOISE_VARIANCE * jnp.maximum(component_std, 1) ** 2
        unbounded_precision = jnp.exp(-self.log_noise) / _INITIAL_NOISE_VARIANCE
        learned_variance = 1 / (unbounded_precision + 1 / max_variance)
        return unwhitening_scale**2 / (_MIN_NOISE_VARIANCE + learned_variance)

    def apply_gauss_newton_step(
        self, x: jax.Array, latents: jax.Array, precision: jax.Array
    ) -> jax.Array:
        """Take one Gauss-Newton step, with more damping for rows that have large residuals.

        Args:
            x: `[views, width, rows]`, the stacked views.
            latents: `[units, rows]`, the current estimate.
            precision: `[views, width, 1]`, the noise precision.

        Returns:
            The updated estimate.
        """
        reconstruction, jacobian = self.decoders(latents, self.fixed["edges"])
        weights = jnp.sqrt(precision)
        residuals = (x - reconstruction) * weights
        jacobian = jacobian * weights[:, None]
        mean_squared_residual = (residuals**2).sum((0, 1)) / (weights > 0).sum()
        damping = 1 + mean_squared_residual

        flat_jacobian = jacobian.swapaxes(0, 1).reshape(self.units, -1, x.shape[-1])
        gram = (flat_jacobian[:, None] * flat_jacobian).sum(2)
        posterior_precision = gram + jnp.eye(self.units)[..., None] * damping
        covariance, _ = invert_with_log_det(posterior_precision)
        flat_residuals = residuals.reshape(flat_jacobian.shape[1:])
        log_posterior_gradient = apply_matrices(flat_jacobian, flat_residuals) - latents
        step = apply_matrices(covariance, log_posterior_gradient)
        return latents + step

    def __call__(self, views: Views) -> jax.Array:
        """Return the `[rows, units]` estimate after `STEP_COUNT` Gauss-Newton steps."""
        x = self.stack_views(views)
        precision = self.compute_noise_precision()

        def update_latents(step_index: jax.Array, latents: jax.Array) -> jax.Array:
            return self.apply_gauss_newton_step(x, latents, precision)

        return jax.lax.fori_loop(0, STEP_COUNT, update_latents, self.estimate_latents(x)).T
