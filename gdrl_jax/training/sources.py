"""Sources of batches, each a pure function of one PRNG key per row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
from flax import struct

from gdrl_jax.batch import Batch
from gdrl_jax.synthetic import Generator, Sample


class Source(struct.PyTreeNode):
    """Training data, and the function that samples a batch from it.

    Attributes:
        data: A pytree of arrays.
        draw: `(data, keys) -> batch`, with one row for each of the `[rows]` keys.
        per_seed: Whether every leaf of `data` has a first axis over the seeds.
    """

    data: Any
    draw: Callable[[Any, jax.Array], Batch] = struct.field(pytree_node=False)
    per_seed: bool = struct.field(pytree_node=False, default=False)


def _sample_rows(data: Batch, keys: jax.Array) -> Batch:
    row_count = len(data.weights)
    row_indices = jax.vmap(lambda key: jax.random.randint(key, (), 0, row_count))(keys)
    return jax.tree.map(lambda x: x[row_indices], data)


def from_rows(data: Batch, per_seed: bool = False) -> Source:
    """Return a source that samples rows of `data` uniformly, with replacement, on the device.

    Args:
        data: The data set, with `[rows, ...]` leaves.
        per_seed: Whether each seed has a separate data set, with `[seeds, rows, ...]` leaves.
    """
    return Source(data, _sample_rows, per_seed)


# Unlike closures, two instances for one generator compare equal, so they share a compiled step.
@dataclass(frozen=True)
class _GeneratorSampler:
    sample_row: Callable[[Any, jax.Array], Sample]

    def __call__(self, params: Any, keys: jax.Array) -> Batch:
        sample = jax.vmap(self.sample_row, in_axes=(None, 0))(params, keys)
        return Batch.of(sample.views, domain=getattr(sample, "domain", None))


def from_generator(generator: Generator, params: Any, per_seed: bool = False) -> Source:
    """Return a source that generates new rows at every step, without their true factors.

    Args:
        generator: A synthetic generator.
        params: Its parameters, from `generator.init`.
        per_seed: Whether every leaf of `params` has a first axis over the seeds.
    """
    return Source(params, _GeneratorSampler(generator.sample_row), per_seed)
