"""The training loop: `vmap` over seeds, `scan` over a chunk of steps, and `pmap` over devices.

Example:
    trainer = Trainer(method, steps=1000, batch_size=256)
    state = trainer.train(from_rows(data), jax.random.split(jax.random.key(0), 10))
    params = state.params_of(state.finite[0])
"""

import logging
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from gdrl_jax.errors import DivergedError, InputError, check_integer
from gdrl_jax.methods.base import Hyper, Method
from gdrl_jax.runtime import compilation, progress
from gdrl_jax.training.devices import Devices
from gdrl_jax.training.result_cache import ACTIVE_CACHE, compute_digest
from gdrl_jax.training.sources import Source
from gdrl_jax.training.state import State, select_seeds, stack_hyperparameters
from gdrl_jax.training.steps import ChunkInputs, TrainingProgram, Variables

_logger = logging.getLogger(__name__)


class _RunPlan(NamedTuple):
    """How a run is divided into chunks of steps and groups of seeds."""

    devices: Devices
    chunk_length: int
    seed_groups: list[np.ndarray]
    sources: list[Source]  # one per group, already on the devices

    def build_inputs(self, state: State) -> list[ChunkInputs]:
        """Return each group's inputs, on the devices, for the chunk that follows `state`."""
        step_indices = state.step + np.arange(self.chunk_length, dtype=np.int32)
        replicated_indices = self.devices.replicate(step_indices)
        per_seed = Variables(state.params, state.optimizer_state), state.keys, state.hyper
        inputs = []
        for source, group in zip(self.sources, self.seed_groups, strict=True):
            variables, key_data, hyper = self.devices.shard_seeds(select_seeds(per_seed, group))
            inputs.append(ChunkInputs(source, replicated_indices, variables, key_data, hyper))
        return inputs


class Trainer:
    """Trains many seeds of one method in parallel, and caches the compiled step between calls.

    Args:
        method: The method to train.
        steps: The number of gradient steps in a run.
        batch_size: The number of rows in a batch, summed over all devices.
        chunk: The maximum number of steps between two returns to Python. The largest divisor of
            `steps` up to `chunk` is used, so that one compiled chunk serves the entire run.
        group: The maximum number of seeds in one `vmap`. Groups bound the memory of a step on an
            accelerator, and run concurrently on a CPU. By default there is one per core or device.
        devices: The JAX devices to use. By default, those of all processes.
        shard: What to shard over several devices: the "batch" or the "seeds". By default the
            seeds, which need no communication at each step, if there is at least one per device.
    """

    def __init__(
        self,
        method: Method,
        steps: int,
        batch_size: int = 256,
        chunk: int = 100,
        group: int | None = None,
        devices: Sequence[Any] | None = None,
        shard: Literal["batch", "seeds"] | None = None,
    ) -> None:
        if shard not in (None, "batch", "seeds"):
            raise InputError(f"shard must be 'batch', 'seeds' or None, not {shard!r}.")
        for name, value in [("steps", steps), ("batch_size", batch_size), ("chunk", chunk)]:
            check_integer(name, value)
        if group is not None:
            check_integer("group", group)
        self.method = method
        self.steps = steps
        self.batch_size = batch_size
        self.chunk = chunk
        self.group = group
        self.devices = Devices.select(devices)
        self.shard = shard
        self._program = TrainingProgram(method, steps, batch_size)
        self._initialize: Any = compilation.compile_function(
            self._program.initialize, is_short_running=True
        )
        self._compiled_chunks: dict[Hashable, Callable[..., Any]] = {}

    def train(
        self,
        source: Source,
        keys: jax.Array,
        hyper: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Any] | None = None,
        label: str | None = "training",
    ) -> State:
        """Train one model per key, and return the final state.

        Args:
            source: The source of batches.
            keys: `[seeds]` PRNG keys.
            hyper: Hyperparameter values that replace the method's defaults for all seeds.
            sweep: Hyperparameters with one value per seed.
            label: The title of the progress bar, or None to hide it.

        Raises:
            DivergedError: Every seed has diverged.
        """
        state, _ = self.finish(source, self.start(source, keys, hyper, sweep), label)
        return state

    def init(
        self,
        source: Source,
        keys: jax.Array,
        hyper: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Any] | None = None,
    ) -> State:
        """Return the state before the first step. The arguments are as for `train`."""
        stacked_hyper = stack_hyperparameters(self.method.hyper, hyper, sweep, len(keys))
        variables, key_data = jax.device_get(self._initialize(source, keys, stacked_hyper))
        return _build_initial_state(variables, key_data, stacked_hyper)

    def start(
        self,
        source: Source,
        keys: jax.Array,
        hyper: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Any] | None = None,
    ) -> State:
        """Return the same state as `init`, and compile the step concurrently to save time."""
        stacked_hyper = stack_hyperparameters(self.method.hyper, hyper, sweep, len(keys))
        lowered = self._initialize.lower(source, keys, stacked_hyper)
        with ThreadPoolExecutor(1) as pool:
            compiled_initialize = pool.submit(lowered.compile)
            variables, key_data = jax.tree.map(
                lambda x: np.zeros(x.shape, x.dtype), lowered.out_info
            )
            placeholder = _build_initial_state(variables, key_data, stacked_hyper)
            plan = self._plan_run(source, placeholder)
            self._compile_chunk(plan.devices, plan.build_inputs(placeholder)[0])
        initialize = compiled_initialize.result()
        variables, key_data = jax.device_get(initialize(source, keys, stacked_hyper))
        return _build_initial_state(variables, key_data, stacked_hyper)

    def chunks(self, source: Source, state: State, label: str | None = None) -> Iterator[State]:
        """Train from `state` to the last step, and yield the state after each chunk.

        A seed that diverges is logged and excluded from `State.finite`. The others are unaffected.

        Args:
            source: The source of batches.
            state: The state at any step of a run.
            label: The title of the progress bar, or None to hide it.

        Raises:
            DivergedError: Every seed has diverged.
        """
        finite_seeds = state.finite
        plan = self._plan_run(source, state)
        with (
            ThreadPoolExecutor(plan.devices.concurrency) as pool,
            progress.report_progress(label, state.step, self.steps) as update_progress,
        ):
            while state.step < self.steps:
                first_step = state.step
                state = self._run_chunk(plan, state, pool)
                finite_seeds = _check_divergence(state, finite_seeds)
                mean_loss = state.losses[finite_seeds, first_step:].mean()
                update_progress(state.step, float(mean_loss))
                yield state

    def finish(
        self,
        source: Source,
        state: State,
        label: str | None = None,
        watch: Callable[[Any, State], Any] | None = None,
        notes: Any = None,
    ) -> tuple[State, Any]:
        """Train to the last step. Inside `gdrl_jax.resumable`, resume from the last checkpoint.

        Args:
            source, state, label: As for `chunks`.
            watch: A callback. After each chunk, `notes` is replaced by `watch(notes, state)`.
            notes: The callback's initial state. It is checkpointed, so it may hold only lists,
                dicts, strings, numbers and arrays.

        Returns:
            The final training state and the final callback state.
        """
        callback_state = notes
        if cache := ACTIVE_CACHE.get():
            sizes = self.steps, self.batch_size, self.chunk
            digest = compute_digest(jax.tree.leaves((state, source)), sizes)
            entry_name = f"{cache.generate_name()}:{digest}"
            if entry_name in cache.entries:
                leaves, callback_state = cache.entries[entry_name].to_value()
                state = jax.tree.unflatten(jax.tree.structure(state), leaves)
                if label:
                    progress.log_progress(f"{label}: resumed at step {state.step}/{self.steps}")
        for next_state in self.chunks(source, state, label):
            state = next_state
            if watch:
                callback_state = watch(callback_state, state)
            if cache:
                cache.record(entry_name, (jax.tree.leaves(state), callback_state))
        return state, callback_state

    def _plan_run(self, source: Source, state: State) -> _RunPlan:
        seed_count = len(state.keys)
        device_count = len(self.devices.members)
        shards_seeds = self.shard == "seeds" if self.shard else seed_count >= device_count
        devices = self.devices._replace(shards_seeds=shards_seeds and device_count > 1)
        # The length divides `state.step` too, and a run resumed after a chunk keeps its length.
        common_divisor = math.gcd(self.steps, state.step)
        chunk_length = max(n for n in range(1, self.chunk + 1) if common_divisor % n == 0)
        seed_groups = devices.group_seeds(seed_count, self.group)
        if source.per_seed:
            sources = [devices.shard_seeds(select_seeds(source, group)) for group in seed_groups]
        else:
            sources = [devices.replicate(source)] * len(seed_groups)
        return _RunPlan(devices, chunk_length, seed_groups, sources)

    def _compile_chunk(self, devices: Devices, inputs: ChunkInputs) -> Callable[..., Any]:
        """Return the cached executable for inputs of this structure and shape, or compile it."""
        leaves, structure = jax.tree.flatten(inputs)
        signature = (devices, structure, *((x.shape, x.dtype) for x in leaves))
        if signature not in self._compiled_chunks:
            run_chunk = partial(self._program.run_chunk, devices)
            self._compiled_chunks[signature] = devices.compile(run_chunk, inputs)
        return self._compiled_chunks[signature]

    def _run_chunk(self, plan: _RunPlan, state: State, pool: ThreadPoolExecutor) -> State:
        """Advance every group of seeds by one chunk."""
        group_inputs = plan.build_inputs(state)
        executable = self._compile_chunk(plan.devices, group_inputs[0])
        outputs = pool.map(lambda inputs: plan.devices.fetch(executable(inputs)), group_inputs)
        seed_count = len(state.keys)  # the last group may be padded
        variables, losses = jax.tree.map(lambda *x: np.concatenate(x)[:seed_count], *outputs)
        return state._replace(
            params=variables.params,
            optimizer_state=variables.optimizer_state,
            losses=np.hstack([state.losses, losses]),
        )


def _build_initial_state(variables: Variables, key_data: np.ndarray, hyper: Hyper) -> State:
    losses = np.zeros((len(key_data), 0), np.float32)
    return State(variables.params, variables.optimizer_state, hyper, key_data, losses)


def _check_divergence(state: State, previous_finite_seeds: np.ndarray) -> np.ndarray:
    """Log each newly diverged seed, and return the indices of the finite ones."""
    finite_seeds = state.finite
    if not len(finite_seeds):
        raise DivergedError(
            f"Training diverged: by step {state.step} every seed had a non-finite loss or "
            "parameter. Check the data for extreme values, or lower the learning rate."
        )
    for seed in np.setdiff1d(previous_finite_seeds, finite_seeds):
        _logger.warning("Seed %d diverged by step %d and is excluded.", seed, state.step)
    return finite_seeds
