"""Regression of the latents on a random subset of the views, which gives their conditional mean.

A batch is as in `methods/structural.py`, with the targets as a second view, `latents`.
"""

import jax
import numpy as np
import optax

from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import optimizers
from gdrl_jax.methods.base import Aux, Hyper, Method, Optimizers, Params, Scalar
from gdrl_jax.methods.structural import (
    HYPER,
    encode_batch,
    encode_scores,
    get_scores,
    label_parameters,
)
from gdrl_jax.nn.factor_networks import initialize_encoder


def sample_view_subsets(batch: Batch, key: jax.Array) -> jax.Array:
    """Return a `[views, rows, 1]` mask of a proper subset, with every size equally likely."""
    view_count = batch.views["scores"].shape[1]
    noise = batch.sample_normal(key, view_count + 1)
    sizes = 1 + (view_count - 1) * jax.scipy.special.ndtr(noise[:, -1:])
    ranks = (noise[:, :-1, None] >= noise[:, None, :-1]).sum(2)
    return (ranks <= sizes).T[..., None]


def _compute_loss(
    params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
) -> tuple[jax.Array, Aux]:
    scores, precision = get_scores(batch)
    estimate = encode_scores(params, scores, precision * sample_view_subsets(batch, key))
    return batch.mean(((estimate - batch.views["latents"]) ** 2).sum(1)), {}


def _decode(params: Params, latents: jax.Array) -> Views:
    return {"latents": latents}


def _build_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    return {**optimizers.build_adam_optimizers(hyper, step_count), "frozen": optax.set_to_zero()}


def build_subset_encoder_method(hidden: int) -> Method:
    """Build the method that trains an encoder of width `hidden` for rows that lack some views."""

    def init(key: jax.Array, batch: Batch) -> Params:
        shape = *batch.views["scores"].shape[1:], batch.views["latents"].shape[1]
        rng = np.random.default_rng(0)
        return {"encoder": initialize_encoder(rng, np.zeros(shape), hidden, 0.0)}

    return Method(
        init, encode_batch, _decode, _compute_loss, _build_optimizers, label_parameters, HYPER
    )
