"""Sharding of a batch, or of the seeds, over devices. No other module calls `pmap`."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gdrl_jax.runtime import compilation

_AXIS_NAME = "devices"


class Devices(NamedTuple):
    """A set of devices, and how training is sharded over them.

    Attributes:
        members: The JAX devices.
        shards_seeds: If true, each device trains a subset of the seeds. Otherwise each device
            processes a shard of every batch.
    """

    members: tuple[Any, ...]
    shards_seeds: bool = False

    @classmethod
    def select(cls, devices: Sequence[Any] | None = None) -> Devices:
        """Return the given JAX devices, or by default those of all processes."""
        return cls(tuple(devices or jax.devices()))

    @property
    def is_multi_device(self) -> bool:
        """Whether there is more than one device."""
        return len(self.members) > 1

    @property
    def batch_axis(self) -> str | None:
        """The name of the mapped axis over which a batch is sharded, or None if it is not."""
        return _AXIS_NAME if self.is_multi_device and not self.shards_seeds else None

    @property
    def concurrency(self) -> int:
        """The number of seed groups to run at once. One small program cannot saturate a CPU."""
        is_single_cpu = not self.is_multi_device and self.members[0].platform == "cpu"
        return (os.process_cpu_count() or 1) if is_single_cpu else 1

    def get_names(self) -> list[str]:
        """Return the name of each device, such as `cpu:0`."""
        return [compilation.format_device_name(device) for device in self.members]

    def get_group_size(self, size: int) -> int | None:
        """Return a value for `Trainer.group`: `size` if groups run concurrently, otherwise None."""
        return size if self.concurrency > 1 else None

    def group_seeds(self, seed_count: int, max_seeds_per_device: int | None) -> list[np.ndarray]:
        """Return the seed indices of each call, padded to one length by repeating the last seed."""
        shard_count = len(self.members) if self.shards_seeds else 1
        balanced_size = math.ceil(seed_count / (shard_count * self.concurrency))
        group_size = shard_count * min(max_seeds_per_device or balanced_size, balanced_size)
        starts = range(0, seed_count, group_size)
        return [np.minimum(start + np.arange(group_size), seed_count - 1) for start in starts]

    def get_row_indices(self, batch_size: int) -> jax.Array:
        """Return this device's row indices in the batch. Those from `batch_size` up are padding."""
        if not self.batch_axis:
            return jnp.arange(batch_size)
        shard_size = math.ceil(batch_size / len(self.members))
        return jnp.arange(shard_size) + shard_size * jax.lax.axis_index(_AXIS_NAME)

    def compute_batch_mean(self, tree: Any) -> Any:
        """Average `tree` over the devices if the batch is sharded, and otherwise return it."""
        return jax.lax.pmean(tree, _AXIS_NAME) if self.batch_axis else tree

    def replicate(self, tree: Any) -> Any:
        """Copy `tree` to every device."""
        device_count = len(self.members)
        return self._transfer(tree, lambda x: np.broadcast_to(x, (device_count, *np.shape(x))))

    def shard_seeds(self, tree: Any) -> Any:
        """Copy to each device the seeds that it trains, from a tree of `[seeds, ...]` arrays."""
        if not self.shards_seeds:
            return self.replicate(tree)
        return self._transfer(tree, lambda x: np.stack(np.split(x, len(self.members))))

    def fetch(self, tree: Any) -> Any:
        """Return the output of a function from `compile` as `[seeds, ...]` NumPy arrays."""
        if not self.is_multi_device:
            return jax.device_get(tree)
        return jax.tree.map(lambda x: np.asarray(x.addressable_data(0))[0], tree)

    def compile(self, function: Callable[..., Any], *example_args: Any) -> Callable[..., Any]:
        """Compile `function` ahead of time, for arguments from `replicate` or `shard_seeds`."""

        def call_and_gather(*args: Any) -> Any:
            outputs = function(*args)
            if self.shards_seeds:
                return jax.lax.all_gather(outputs, _AXIS_NAME, tiled=True)
            return outputs

        transformed: Any
        if self.is_multi_device:
            transformed = jax.pmap(call_and_gather, _AXIS_NAME, devices=self.members)
        else:
            transformed = jax.jit(function)
        return transformed.lower(*example_args).compile(compilation.get_compiler_options())

    def _transfer(self, tree: Any, add_device_axis: Callable[[Any], np.ndarray]) -> Any:
        """Copy `tree` to the devices. Each process transfers only the shards of its devices."""
        if not self.is_multi_device:
            return jax.device_put(tree, self.members[0])
        mesh = jax.sharding.Mesh(self.members, (_AXIS_NAME,))
        sharding = jax.NamedSharding(mesh, jax.P(_AXIS_NAME))
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
            jax.tree.map(add_device_axis, tree),
        )
