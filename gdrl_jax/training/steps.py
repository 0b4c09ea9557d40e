"""The pure functions that a `Trainer` compiles: initialization, and a chunk of gradient steps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from gdrl_jax.batch import Batch, derive_row_keys
from gdrl_jax.methods.base import Hyper, Method, Params
from gdrl_jax.training.devices import Devices
from gdrl_jax.training.sources import Source


class Variables(NamedTuple):
    """What a gradient step updates."""

    params: Params
    optimizer_state: Any


class ChunkInputs(NamedTuple):
    """The arguments of `TrainingProgram.run_chunk` for one group of seeds."""

    source: Source
    step_indices: jax.Array  # [steps in the chunk]
    variables: Variables  # this and the following fields have a first axis over the seeds
    key_data: jax.Array
    hyper: Hyper


class TrainingProgram(NamedTuple):
    """A method, and the static sizes of a run. `batch_size` is the total over all devices."""

    method: Method
    step_count: int
    batch_size: int

    def initialize(
        self, source: Source, keys: jax.Array, hyper: Hyper
    ) -> tuple[Variables, jax.Array]:
        """Return the initial variables and the raw training key for each of the `[seeds]` keys."""

        def initialize_seed(data: Any, key: jax.Array, hyper: Hyper) -> tuple[Variables, jax.Array]:
            init_key, batch_key, training_key = jax.random.split(key, 3)
            batch = source.draw(data, derive_row_keys(batch_key, jnp.arange(self.batch_size)))
            params = self.method.init(init_key, batch)
            optimizer_state = self._build_optimizer(hyper).init(params)
            return Variables(params, optimizer_state), jax.random.key_data(training_key)

        data_axis = 0 if source.per_seed else None
        return jax.vmap(initialize_seed, in_axes=(data_axis, 0, 0))(source.data, keys, hyper)

    def run_chunk(self, devices: Devices, inputs: ChunkInputs) -> tuple[Variables, jax.Array]:
        """Run the steps on one device. Returns the variables, and `[seeds, steps]` losses."""
        source = inputs.source

        def update_seed(
            variables: Variables, step_index: jax.Array, data: Any, key_data: Any, hyper: Hyper
        ) -> tuple[Variables, jax.Array]:
            params, optimizer_state = variables
            step_key = jax.random.fold_in(jax.random.wrap_key_data(key_data), step_index)
            batch_key, loss_key = jax.random.split(step_key)
            batch = self._draw_batch(devices, source.replace(data=data), batch_key)
            progress = step_index / self.step_count
            (loss, _), grads = jax.value_and_grad(self.method.loss, has_aux=True)(
                params, hyper, batch, loss_key, progress
            )
            loss, grads = devices.compute_batch_mean((loss, grads))
            optimizer = self._build_optimizer(hyper)
            updates, optimizer_state = optimizer.update(grads, optimizer_state, params)
            return Variables(optax.apply_updates(params, updates), optimizer_state), loss

        data_axis = 0 if source.per_seed else None
        update_seeds = jax.vmap(update_seed, in_axes=(0, None, data_axis, 0, 0))

        def run_step(variables: Variables, step_index: jax.Array) -> tuple[Variables, jax.Array]:
            return update_seeds(variables, step_index, source.data, inputs.key_data, inputs.hyper)

        variables, losses = jax.lax.scan(run_step, inputs.variables, inputs.step_indices)
        return variables, losses.T

    def _build_optimizer(self, hyper: Hyper) -> optax.GradientTransformation:
        return optax.partition(self.method.optimisers(hyper, self.step_count), self.method.labels)

    def _draw_batch(self, devices: Devices, source: Source, key: jax.Array) -> Batch:
        """Draw this device's shard of the batch. Padding rows get weight 0."""
        row_indices = devices.get_row_indices(self.batch_size)
        batch = source.draw(source.data, derive_row_keys(key, row_indices))
        weights = jnp.where(row_indices < self.batch_size, batch.weights, 0)
        return batch.replace(rows=row_indices, weights=weights, axis=devices.batch_axis)
