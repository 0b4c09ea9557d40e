"""The minimality paper's method: an autoencoder with a known block structure.

Each assumption of the paper has a counterpart here. The reconstruction loss makes the encoding
invertible, a penalty such as `club` makes the blocks independent, and the true block dimensions
make them minimal.

Example:
    unpenalized = autoencoder(shapes_of(views), "a+b=5,a=3,b=4")
    with_club = autoencoder(shapes_of(views), structure, penalties={"club": club(structure)})
"""

import math
from collections.abc import Mapping
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import base
from gdrl_jax.methods.base import Aux, Hyper, Method, Optimizers, Params, Penalty, Scalar
from gdrl_jax.methods.optimizers import build_schedule
from gdrl_jax.nn.networks import JointEncoder, ReluMLP, Shapes, ViewDecoders, apply_network
from gdrl_jax.structure import build_edges, parse_structure

HYPER = {"reconstruction": 10.0, "learning_rate": 1e-3, "weight_decay": 0.01}
_DECAY_START = 0.6  # as a fraction of the run


def _build_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    schedule = build_schedule(hyper["learning_rate"], step_count, _DECAY_START)
    optimizer = optax.adamw(schedule, weight_decay=hyper["weight_decay"])
    return {"networks": optimizer, "penalties": optimizer}


def _label_parameters(params: Params) -> dict[str, str]:
    return {name: "penalties" if name == "penalties" else "networks" for name in params}


def autoencoder(
    shapes: Shapes,
    structure: str | Mapping[str, int],
    *,
    hidden: int = 512,
    encoder: nn.Module | None = None,
    decoder: nn.Module | None = None,
    penalties: Mapping[str, Penalty] | None = None,
) -> Method:
    """Build an autoencoder in which each view is decoded from its blocks only.

    The loss is `hyper["reconstruction"]` times the sum of the views' mean squared errors, plus the
    weighted penalties. `gdrl_jax.structure.by_block` splits the latents into blocks.

    Args:
        shapes: The result of `nn.networks.shapes_of`. It fixes the order of the views.
        structure: The dimension of each block, over any number of views.
        hidden: The hidden width of the default networks.
        encoder: Maps views to `[rows, factors]`.
        decoder: Maps `[views, rows, factors]` to views. A factor is 0 for views outside its block.
        penalties: Additional loss terms, by name.

    Returns:
        A method whose `aux` holds `errors` (the mean squared error by view) and the value of each
        penalty under its name.
    """
    edges = build_edges(parse_structure(structure), [name for name, _ in shapes])
    latent_dim = edges.shape[1]
    encoder = encoder or JointEncoder(latent_dim, hidden, ReluMLP)
    decoder = decoder or ViewDecoders(shapes, hidden, ReluMLP)
    penalties = dict(penalties or {})

    def init(key: jax.Array, batch: Batch) -> Params:
        keys = jax.random.split(key, 2 + len(penalties))
        latents = jnp.zeros((len(batch.rows), latent_dim))
        return {
            "encoder": encoder.init(keys[0], batch.views),
            "decoder": decoder.init(keys[1], latents * edges[:, None]),
            "penalties": base.init_penalties(penalties, keys[2:], latents),
        }

    def encode(params: Params, batch: Batch) -> jax.Array:
        return apply_network(encoder, params["encoder"], batch.get_masked_views())

    def decode(params: Params, latents: jax.Array) -> Views:
        return apply_network(decoder, params["decoder"], latents * edges[:, None])

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
    ) -> tuple[jax.Array, Aux]:
        latents = encode(params, batch)
        penalty_keys = jax.random.split(key, len(penalties))
        summed_errors = batch.squared_errors(decode(params, latents))
        mean_errors = {name: summed_errors[name] / math.prod(shape) for name, shape in shapes}
        penalty_values = base.apply_penalties(
            penalties, params["penalties"], latents, partial(decode, params), batch, penalty_keys
        )
        reconstruction_loss = hyper["reconstruction"] * sum(mean_errors.values())
        total = reconstruction_loss + base.sum_weighted_terms(penalty_values, hyper)
        return total, penalty_values | {"errors": mean_errors}

    defaults = base.add_penalty_weights(HYPER, penalties)
    return Method(init, encode, decode, loss, _build_optimizers, _label_parameters, defaults)
