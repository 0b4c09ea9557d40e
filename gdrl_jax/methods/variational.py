"""The dependent-noise paper's VAE, as published. `baselines` derives its baselines and ablations.

One encoder infers the factors z, and another the noise latents e. The loss per row is

    |x - decoder(z, e)|^2 + jacobian * |d decoder / d z|_1
        + factor_kl * KL(q(z | x) || p(z)) + noise_kl * KL(q(e | x) || p(e | z))

where p(e | z) is a conditional flow. With domains, the encoders and both priors are also
conditioned on the domain, and the Jacobian penalty is omitted.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import base
from gdrl_jax.methods.base import Aux, Hyper, Method, Optimizers, Params, Penalty, Scalar
from gdrl_jax.nn.flows import ConditionalFlow
from gdrl_jax.nn.penalties import compute_jacobian_l1
from gdrl_jax.nn.priors import DomainPrior, GaussianPrior
from gdrl_jax.nn.variational import GaussianEncoder, NoiseDecoder

HYPER = {
    "learning_rate": 1e-3,
    "weight_decay": 1e-4,
    "jacobian": 1.0,
    "factor_kl": 0.02,
    "noise_kl": 0.02,
}


def _build_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    return {"all": optax.adamw(hyper["learning_rate"], weight_decay=hyper["weight_decay"])}


def dependent_noise(
    columns: int,
    factors: int,
    *,
    view: str = "x",
    noise: int | None = None,
    domains: int = 0,
    hidden: int = 64,
    layers: int = 1,
    dependent: bool = True,
    sparse: bool | None = None,
    jacobian_rows: int | None = None,
    encoder: nn.Module | None = None,
    noise_encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
    prior: nn.Module | None = None,
    noise_prior: nn.Module | None = None,
    penalties: Mapping[str, Penalty] | None = None,
    hyper: Hyper | None = None,
) -> Method:
    """Build the dependent-noise VAE for one view.

    Args:
        columns: The number of columns of the view.
        factors: The dimension of z.
        view: The name of the view.
        noise: The dimension of e, by default `factors`. With 0 the method is a standard VAE.
        domains: The number of domains. With 0, `Batch.domain` is ignored.
        hidden: The hidden width of the default networks.
        layers: The number of hidden layers of the default networks.
        dependent: Whether the prior of e is conditioned on z.
        sparse: Whether the loss includes the Jacobian penalty. By default, only if `domains` is 0.
        jacobian_rows: How many rows of a batch estimate the Jacobian penalty. By default, all.
        encoder: Maps the view, concatenated with the one-hot domain, to the posterior mean and
            standard deviation of z.
        noise_encoder: The same for e.
        decoder: Maps z and e to the view.
        prior: Maps the posterior mean and standard deviation of z, and the domain, to
            `[rows, factors]` KL divergences.
        noise_prior: Maps e and its conditioning input to `[rows, noise]` log-densities.
        penalties: Additional loss terms, by name. The `decode` that they receive holds e fixed.
        hyper: Overrides of the defaults in `HYPER`.

    Returns:
        A method whose `aux` holds the unweighted loss terms: `error`, `factor_kl`, `noise_kl` and
        `jacobian` where they apply, and each penalty under its name.
    """
    noise_dim = factors if noise is None else noise
    modules: dict[str, nn.Module] = {
        "encoder": encoder or GaussianEncoder(factors, hidden, layers),
        "decoder": decoder or NoiseDecoder(columns, hidden, layers),
        "prior": prior or (DomainPrior(domains) if domains else GaussianPrior()),
    }
    if noise_dim:
        modules["noise_encoder"] = noise_encoder or GaussianEncoder(noise_dim, hidden, layers)
        modules["noise_prior"] = noise_prior or ConditionalFlow(hidden=hidden)
    penalties = dict(penalties or {})
    has_jacobian_penalty = not domains if sparse is None else sparse
    defaults = HYPER | dict(hyper or {})
    if not has_jacobian_penalty:
        del defaults["jacobian"]

    def append_domain(x: jax.Array, batch: Batch) -> jax.Array:
        return jnp.hstack([x, nn.one_hot(batch.get_domains(), domains)]) if domains else x

    def build_encoder_input(batch: Batch) -> jax.Array:
        return append_domain(batch.get_masked_views()[view], batch)

    def build_noise_context(latents: jax.Array, batch: Batch) -> jax.Array:
        return append_domain(latents if dependent else latents[..., :0], batch)

    def apply_module(params: Params, name: str, *args: jax.Array) -> Any:
        return modules[name].apply(params[name], *args)

    def init(key: jax.Array, batch: Batch) -> Params:
        x = build_encoder_input(batch)
        latents = jnp.ones((*x.shape[:-1], factors))
        noise_latents = jnp.ones((*x.shape[:-1], noise_dim))
        inputs = {
            "encoder": (x,),
            "decoder": (latents, noise_latents),
            "prior": (latents, latents, batch.get_domains()),
            "noise_encoder": (x,),
            "noise_prior": (noise_latents, build_noise_context(latents, batch)),
        }
        keys = iter(jax.random.split(key, len(modules) + len(penalties)))
        params = {name: module.init(next(keys), *inputs[name]) for name, module in modules.items()}
        return params | {"penalties": base.init_penalties(penalties, keys, latents)}

    def encode(params: Params, batch: Batch) -> jax.Array:
        return apply_module(params, "encoder", build_encoder_input(batch))[0]

    def decode(params: Params, latents: jax.Array, noise_latents: jax.Array | None = None) -> Views:
        if noise_latents is None:
            noise_latents = jnp.zeros((*latents.shape[:-1], noise_dim))
        return {view: apply_module(params, "decoder", latents, noise_latents)}

    def compute_jacobian_penalty(
        params: Params, latents: jax.Array, noise_latents: jax.Array, batch: Batch
    ) -> jax.Array:
        subsample = batch.take_first_rows(jacobian_rows) if jacobian_rows else batch
        jacobian_norms = compute_jacobian_l1(
            partial(apply_module, params, "decoder"),
            latents[:jacobian_rows],
            noise_latents[:jacobian_rows],
        )
        return subsample.mean(jacobian_norms).sum()

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
    ) -> tuple[jax.Array, Aux]:
        keys = iter(jax.random.split(key, 1 + len(penalties)))
        x = build_encoder_input(batch)
        normals = batch.sample_normal(next(keys), *x.shape[1:-1], factors + noise_dim)
        mean, std = apply_module(params, "encoder", x)
        latents = mean + std * normals[..., :factors]
        noise_latents = normals[..., factors:]
        factor_kl = apply_module(params, "prior", mean, std, batch.get_domains())
        terms = {"factor_kl": batch.mean(factor_kl).sum()}
        if noise_dim:
            noise_posterior = distrax.Normal(*apply_module(params, "noise_encoder", x))
            noise_latents = noise_posterior.loc + noise_posterior.scale * noise_latents
            context = build_noise_context(latents, batch)
            log_prior = apply_module(params, "noise_prior", noise_latents, context)
            terms["noise_kl"] = batch.mean(-noise_posterior.entropy() - log_prior).sum()
        if has_jacobian_penalty:
            terms["jacobian"] = compute_jacobian_penalty(params, latents, noise_latents, batch)
        decode_with_noise = partial(decode, params, noise_latents=noise_latents)
        terms |= base.apply_penalties(
            penalties, params["penalties"], mean, decode_with_noise, batch, keys
        )
        error = batch.squared_errors(decode_with_noise(latents))[view]
        return error + base.sum_weighted_terms(terms, hyper), terms | {"error": error}

    return Method(
        init,
        encode,
        decode,
        loss,
        _build_optimizers,
        lambda params: "all",
        base.add_penalty_weights(defaults, penalties),
    )
