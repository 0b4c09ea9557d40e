"""The training state, and the per-seed keys and hyperparameters from which it is initialized."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from gdrl_jax.errors import InputError, format_names
from gdrl_jax.methods.base import Hyper, Params

_MODEL_KEY_STREAM = 2
_MAX_LISTED_NAME_COUNT = 30


class State(NamedTuple):
    """Everything needed to resume training. Every leaf is a `[seeds, ...]` NumPy array.

    Attributes:
        params: The method's parameters.
        optimizer_state: The Optax state.
        hyper: The value of each hyperparameter.
        keys: The raw data of each seed's PRNG key, since a checkpoint cannot store typed keys.
        losses: `[seeds, completed steps]`, the training loss at each step.
    """

    params: Params
    optimizer_state: Any
    hyper: Hyper
    keys: np.ndarray
    losses: np.ndarray

    @property
    def step(self) -> int:
        """The number of completed steps."""
        return self.losses.shape[1]

    @property
    def finite(self) -> np.ndarray:
        """The indices of the seeds whose losses and parameters are all finite."""
        leaves = jax.tree.leaves((self.losses, self.params))
        is_finite = [np.isfinite(x).all(axis=tuple(range(1, x.ndim))) for x in leaves]
        return np.flatnonzero(np.all(is_finite, axis=0))

    def params_of(self, seed: int) -> Params:
        """Return the parameters at index `seed`, without the seed axis."""
        return select_seeds(self.params, seed)


def select_seeds(tree: Any, indices: int | np.ndarray) -> Any:
    """Index the first axis of every leaf of `tree`."""
    return jax.tree.map(lambda x: x[indices], tree)


def model_keys(seeds: Sequence[int] | np.ndarray) -> jax.Array:
    """Return `[seeds]` PRNG keys for training, one for each integer in `seeds`.

    Each is independent of `jax.random.key(seed)`, which may have generated that seed's data.
    """

    def derive_key(seed: Any) -> jax.Array:
        return jax.random.fold_in(jax.random.key(seed), _MODEL_KEY_STREAM)

    return jax.vmap(derive_key)(np.asarray(seeds, np.uint32))


def stack_hyperparameters(
    defaults: Hyper, hyper: Hyper | None, sweep: Mapping[str, Any] | None, seed_count: int
) -> Hyper:
    """Return a `[seed_count, ...]` float32 array for each hyperparameter in `defaults`.

    Args:
        defaults: The method's default values.
        hyper: Values that replace the defaults for all seeds.
        sweep: Sequences of one value per seed. They take precedence over `hyper`.
        seed_count: The number of seeds.

    Raises:
        InputError: A name is not in `defaults`, or a sweep has the wrong length.
    """
    shared = {**defaults, **(hyper or {})}
    swept = dict(sweep or {})
    if unknown := (shared | swept).keys() - defaults.keys():
        valid_names = format_names(defaults, _MAX_LISTED_NAME_COUNT)
        raise InputError(
            f"The method has no hyperparameter {format_names(unknown)}, only {valid_names}."
        )
    if mismatched := [name for name, x in swept.items() if np.shape(x)[:1] != (seed_count,)]:
        raise InputError(
            f"The sweep of {format_names(mismatched)} needs {seed_count} values, one per seed."
        )
    values = {name: [value] * seed_count for name, value in shared.items()} | swept
    return {name: np.asarray(value, np.float32) for name, value in values.items()}
