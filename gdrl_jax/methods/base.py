"""The interface between a method and the trainer."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import optax

from gdrl_jax.batch import Batch, Views
from gdrl_jax.errors import InputError, format_names

Params = Any  # a pytree of arrays
Hyper = Mapping[str, Any]  # traced scalars: they can differ between seeds without recompilation
Aux = dict[str, Any]  # the auxiliary outputs of a loss
Scalar = float | jax.Array
Optimizers = dict[str, optax.GradientTransformation]  # by parameter label
DecodeFunction = Callable[[jax.Array], Views]


class Method(NamedTuple):
    """The pure functions that define a model and its training. Use `_replace` to override one.

    Attributes:
        init: `(key, batch) -> params`.
        encode: `(params, batch) -> latents`, the `[rows, latent_dim]` posterior mean.
        decode: `(params, latents) -> views`.
        loss: `(params, hyper, batch, key, progress) -> (loss, aux)`. `progress` is the completed
            fraction of the run, from 0 to 1.
        optimisers: `(hyper, step_count) -> {label: optimizer}`. `optax.set_to_zero()` freezes the
            parameters of a label.
        labels: `params -> labels`, a tree of names (or a prefix of one) that assigns each parameter
            to an optimizer.
        hyper: The default of every hyperparameter.
    """

    init: Callable[[jax.Array, Batch], Params]
    encode: Callable[[Params, Batch], jax.Array]
    decode: Callable[[Params, jax.Array], Views]
    loss: Callable[[Params, Hyper, Batch, jax.Array, Any], tuple[jax.Array, Aux]]
    optimisers: Callable[[Hyper, int], Mapping[str, optax.GradientTransformation]]
    labels: Callable[[Params], Any]
    hyper: Hyper


def _init_empty_params(key: jax.Array, latents: jax.Array) -> Params:
    return {}


class Penalty(NamedTuple):
    """A term added to a method's loss. Its weight becomes a hyperparameter of the same name.

    Attributes:
        loss: `(penalty_params, latents, decode, batch, key) -> scalar`, where `decode` maps
            `[rows, latent_dim]` latents to views.
        weight: The default weight.
        init: `(key, latents) -> penalty_params`, for a trainable penalty such as a critic.
    """

    loss: Callable[[Params, jax.Array, DecodeFunction, Batch, jax.Array], jax.Array]
    weight: float = 1.0
    init: Callable[[jax.Array, jax.Array], Params] = _init_empty_params


def init_penalties(
    penalties: Mapping[str, Penalty], keys: Iterable[jax.Array], latents: jax.Array
) -> Params:
    """Return the initial parameters of each penalty by name, given one key per penalty."""
    return {
        name: penalty.init(key, latents)
        for (name, penalty), key in zip(penalties.items(), keys, strict=True)
    }


def apply_penalties(
    penalties: Mapping[str, Penalty],
    params: Params,
    latents: jax.Array,
    decode: DecodeFunction,
    batch: Batch,
    keys: Iterable[jax.Array],
) -> dict[str, jax.Array]:
    """Evaluate the penalties.

    Args:
        penalties: The penalties, by name.
        params: Their parameters, as returned by `init_penalties`.
        latents: `[rows, latent_dim]`, the encoding of `batch`.
        decode: Maps latents to views.
        batch: The current batch.
        keys: One random key per penalty.

    Returns:
        The unweighted scalar value of each penalty, by name.
    """
    return {
        name: penalty.loss(params[name], latents, decode, batch, key)
        for (name, penalty), key in zip(penalties.items(), keys, strict=True)
    }


def sum_weighted_terms(terms: Mapping[str, jax.Array], hyper: Hyper) -> Scalar:
    """Return the sum of the scalar `terms`, each weighted by the hyperparameter of its name."""
    return sum(hyper[name] * term for name, term in terms.items())


def is_weight_sequence(values: object) -> bool:
    """Return whether `values` is a list or tuple of finite, non-negative numbers."""
    return isinstance(values, list | tuple) and all(
        isinstance(value, int | float) and 0 <= value < math.inf for value in values
    )


def check_hyper_names(hyper: Hyper, defaults: Hyper) -> None:
    """Raise an `InputError` if `hyper` has a key that `defaults` lacks."""
    if unknown_names := hyper.keys() - defaults.keys():
        raise InputError(
            f"hyper has the unknown key {format_names(unknown_names)}. "
            f"Choose from {format_names(defaults, 20)}."
        )


def add_penalty_weights(hyper: Hyper, penalties: Mapping[str, Penalty]) -> Hyper:
    """Return `hyper` extended by each penalty's default weight, under the penalty's name.

    Raises:
        InputError: A penalty has the name of a hyperparameter.
    """
    if duplicate_names := penalties.keys() & hyper.keys():
        raise InputError(
            f"penalties has the key {format_names(duplicate_names)}, which is already the name of "
            "a hyperparameter. Rename the penalty."
        )
    return {**hyper, **{name: penalty.weight for name, penalty in penalties.items()}}
