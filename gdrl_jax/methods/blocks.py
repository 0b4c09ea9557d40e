"""The loss of `fit` for several views, with replaceable networks and views of any shape."""

import math
from collections.abc import Mapping
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from gdrl_jax.batch import Batch, Views
from gdrl_jax.likelihoods.gaussian import MIN_NOISE_VARIANCE
from gdrl_jax.linalg.rotation import compute_cayley_rotation
from gdrl_jax.methods import base, optimizers, structural
from gdrl_jax.methods.base import Aux, Hyper, Method, Params, Penalty, Scalar
from gdrl_jax.models.structural import stack_padded
from gdrl_jax.nn.networks import JointEncoder, Shapes, ViewDecoders, apply_network
from gdrl_jax.nn.priors import GaussianPrior

# `unit_price` belongs to the search for the number of factors, which one round does not run.
HYPER = {name: value for name, value in structural.HYPER.items() if name != "unit_price"}


def _stack_views(views: Views, shapes: Shapes) -> jax.Array:
    """Flatten and pad `[rows, ...]` views into `[views, rows, entries]`."""
    flattened = [jnp.reshape(views[name], (len(views[name]), -1)) for name, _ in shapes]
    return jnp.asarray(stack_padded(flattened, max(x.shape[1] for x in flattened)))


def _convert_to_scores(batch: Batch, shapes: Shapes) -> Batch:
    """Treat every observed entry as a score that was measured precisely."""
    masks = {name: jnp.broadcast_to(batch.masks[name], x.shape) for name, x in batch.views.items()}
    scores = _stack_views(batch.get_masked_views(), shapes)
    precision = _stack_views(masks, shapes) / MIN_NOISE_VARIANCE
    return batch.replace(
        views={"scores": scores.swapaxes(0, 1)}, masks={"scores": precision.swapaxes(0, 1)}
    )


def _label_parameters(params: Params) -> Params:
    """Every parameter of the caller's modules is trained, whatever its name."""
    return {**optimizers.label_parameters(params), "unit_variance": "frozen"}


def block_discovery(
    shapes: Shapes,
    units: int,
    *,
    hidden: int = 64,
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
    prior: nn.Module | None = None,
    penalties: Mapping[str, Penalty] | None = None,
) -> Method:
    """Build one annealed round of the model of `fit`, for views whose entries have variance near 1.

    The Jacobian penalty acts along learned axes, which can rotate while the networks stay fixed.

    Args:
        shapes: The result of `nn.networks.shapes_of`. It fixes the order of the views.
        units: The latent dimension, an upper bound on the number of factors.
        hidden: The hidden width of the default networks.
        encoder: Maps views to `[rows, units]`.
        decoder: Maps `[views, rows, units]`, a copy of the latents for each view, to views.
        prior: Maps the posterior mean and standard deviation to `[rows, units]` KL divergences.
        penalties: Additional loss terms, by name. They see the encoder's estimate of the latents.

    Returns:
        A method whose `aux` holds each term of the loss and each penalty by name, and `edges`:
        `[views, units]`, true where a view determines over half of a latent's variance.
    """
    encoder = encoder or JointEncoder(units, hidden)
    decoder = decoder or ViewDecoders(shapes, hidden)
    prior = prior or GaussianPrior()
    penalties = dict(penalties or {})

    def init(key: jax.Array, batch: Batch) -> Params:
        keys = jax.random.split(key, 3 + len(penalties))
        latents = jnp.zeros((len(batch.weights), units))
        width = max(math.prod(shape) for _, shape in shapes)
        return structural.initialize_variances(len(shapes), width) | {
            "encoder": encoder.init(keys[0], batch.views),
            "decoder": decoder.init(keys[1], jnp.stack([latents] * len(shapes))),
            "prior": prior.init(keys[2], latents, jnp.ones(units)),
            "penalties": base.init_penalties(penalties, keys[3:], latents),
            "rotation": jnp.zeros((units, units)),
        }

    def decode_unrotated(decoder_params: Params, latents: jax.Array) -> Views:
        return apply_network(decoder, decoder_params, jnp.stack([latents] * len(shapes)))

    def decode_scores(decoder_params: Params, latents: jax.Array) -> jax.Array:
        return _stack_views(decode_unrotated(decoder_params, latents), shapes)

    def encode(params: Params, batch: Batch) -> jax.Array:
        latents = apply_network(encoder, params["encoder"], batch.get_masked_views())
        return latents @ compute_cayley_rotation(params["rotation"])

    def decode(params: Params, latents: jax.Array) -> Views:
        rotation = compute_cayley_rotation(params["rotation"])
        return decode_unrotated(params["decoder"], latents @ rotation.T)

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
    ) -> tuple[jax.Array, Aux]:
        keys = jax.random.split(key, 1 + len(penalties))
        scores = _convert_to_scores(batch, shapes)
        estimate = apply_network(encoder, params["encoder"], batch.get_masked_views())
        variance = structural.compute_annealed_variance(params, hyper, progress)
        bound = structural.compute_bound(params, scores, variance, estimate, keys[0], decode_scores)
        rotation = compute_cayley_rotation(params["rotation"])
        information = structural.compute_edge_information(
            params, scores, bound.latents, rotation, decode_scores
        )
        # The bound assumes the standard normal prior, so only the difference from it is added.
        posterior = bound.latents @ rotation, jnp.sqrt(batch.mean((bound.errors @ rotation) ** 2))
        divergences = apply_network(prior, params["prior"], *posterior)
        divergences -= GaussianPrior().apply({}, *posterior)
        terms = bound.terms | {"prior": batch.mean(divergences.sum(1))}
        penalty_values = base.apply_penalties(
            penalties,
            params["penalties"],
            estimate @ rotation,
            partial(decode, params),
            batch,
            keys[1:],
        )
        edge_penalty = structural.compute_edge_penalty(information)
        total = sum(terms.values()) + hyper["edge_price"] * edge_penalty
        total += base.sum_weighted_terms(penalty_values, hyper)
        return total, terms | penalty_values | {
            "edge_penalty": edge_penalty,
            "edges": information > 1,
        }

    hyper = base.add_penalty_weights(HYPER | structural.ROUND_HYPER, penalties)
    return Method(init, encode, decode, loss, structural.build_optimizers, _label_parameters, hyper)
