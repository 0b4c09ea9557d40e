"""A VAE with factor-dependent noise, for a table in which each factor affects several columns.

After a learned warp, a column is `location(z) + scale(z) * noise`, and a flow models the density of
the noise. This likelihood is exact, so there are no noise latents that could absorb the effects of
the factors. The loss, in nats per row, is

    -log p(x | z, domain) + KL(q(z | x) || p(z | domain)) + sparsity * |Jacobian|_1

The Jacobian is that of both location and log-scale, along learned axes. With several domains, the
per-domain means and variances identify those axes instead.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import optimizers
from gdrl_jax.methods.base import Aux, Hyper, Method, Optimizers, Params, Scalar
from gdrl_jax.nn import flows
from gdrl_jax.nn.networks import apply_network
from gdrl_jax.nn.penalties import compute_jacobian_l1
from gdrl_jax.nn.priors import compute_standard_normal_kl
from gdrl_jax.nn.single_view import HeteroscedasticVAE

HYPER = {
    "learning_rate": 0.005,
    "weight_decay": 0.1,
    "sparsity": 0.02,
    # The L1 weight of the per-domain column shifts, so that domains differ through the factors.
    "shift_price": 0.01,
}
_JACOBIAN_ROW_COUNT = 8
_REFERENCE_COLUMN_COUNT = 36  # the learning rate is reduced for wider tables


def compute_log_densities(
    network: HeteroscedasticVAE,
    params: Params,
    warped: jax.Array,
    latents: jax.Array,
    domain: jax.Array,
) -> jax.Array:
    """Compute log p(warped entry | latents, domain).

    Args:
        network: The network of the method.
        params: The parameters of the method.
        warped: `[rows, columns]`, the warped table.
        latents: `[rows, latent_dim]`.
        domain: `[rows]` domain indices.

    Returns:
        `[rows, columns]` log-densities.
    """
    location, log_scale = apply_network(
        network, params["network"], latents, domain, method="predict_location_and_log_scale"
    )
    flow = flows.build_chain(
        flows.build_affine(location, log_scale), flows.TailWarp(params["tails"])
    )
    return flows.compute_log_density(flow, warped)


def build_heteroscedastic_vae(network: HeteroscedasticVAE) -> Method:
    """Build the method that trains `network` on batches of one standardized view.

    Returns:
        A method whose `aux` holds `log_likelihood`, the `[rows]` evidence lower bound.
    """

    def call_network(params: Params, method_name: str, *args: jax.Array) -> Any:
        return apply_network(network, params["network"], *args, method=method_name)

    def init(key: jax.Array, batch: Batch) -> Params:
        return {
            "network": network.init(key, batch.table(), batch.get_domains()),
            "tails": jnp.zeros((network.columns, 2)),
        }

    def encode(params: Params, batch: Batch) -> jax.Array:
        return call_network(params, "encode", batch.table(), batch.get_domains())

    def decode(params: Params, latents: jax.Array) -> Views:
        location, log_scale = jnp.split(call_network(params, "compute_effects", latents), 2, -1)
        return {"location": location, "log_scale": log_scale}

    def compute_penalty(
        params: Params, hyper: Hyper, batch: Batch, latents: jax.Array, rotation: jax.Array
    ) -> jax.Array:
        if network.domains > 1:
            shifts = params["network"]["params"]["shifts"]
            return hyper["shift_price"] * jnp.abs(shifts).sum() / network.domains
        subsample = batch.take_first_rows(_JACOBIAN_ROW_COUNT)
        compute_effects = partial(call_network, params, "compute_effects")
        factors = jax.lax.stop_gradient(latents[: len(subsample.weights)] @ rotation)
        jacobian_norms = compute_jacobian_l1(lambda z: compute_effects(rotation @ z), factors)
        return hyper["sparsity"] * subsample.mean(jacobian_norms)

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
    ) -> tuple[jax.Array, Aux]:
        domain = batch.get_domains()
        posterior = call_network(params, "__call__", batch.table(), domain)
        std = jnp.exp(posterior.log_std)
        latents = posterior.mean + std * batch.sample_normal(key, network.units)
        log_densities = compute_log_densities(network, params, posterior.warped, latents, domain)
        log_densities += posterior.log_derivative

        prior = call_network(params, "compute_prior", domain)
        rotated_std = jnp.sqrt(std**2 @ prior.rotation**2)
        inverse_prior_std = jnp.exp(-prior.log_std)
        marginal_kl = compute_standard_normal_kl(
            (posterior.mean @ prior.rotation - prior.mean) * inverse_prior_std,
            rotated_std * inverse_prior_std,
        )
        expected_log_likelihood = log_densities.sum(1)
        # The posterior is diagonal before the rotation, so its entropy is taken along those axes.
        kl = (marginal_kl + jnp.log(rotated_std) - posterior.log_std).sum(1)
        elbo = expected_log_likelihood - kl
        penalty = compute_penalty(params, hyper, batch, latents, prior.rotation)
        return penalty - batch.mean(elbo), {"log_likelihood": elbo}

    def build_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
        # Adam's step size is the same for every weight, so a wider layer's output changes faster.
        scale = min(1, (_REFERENCE_COLUMN_COUNT / network.columns) ** 0.5)
        scaled_hyper = {**hyper, "learning_rate": scale * hyper["learning_rate"]}
        return optimizers.build_adam_optimizers(scaled_hyper, step_count)

    return Method(init, encode, decode, loss, build_optimizers, optimizers.label_parameters, HYPER)
