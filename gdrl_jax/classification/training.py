"""Training of one phase, with a parallel run for each candidate value of a hyperparameter."""

import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.batch import Batch, Views
from gdrl_jax.classification.settings import ClassifierSettings
from gdrl_jax.methods import Method
from gdrl_jax.models.state import EncoderState
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.training import State, Trainer, from_rows, model_keys
from gdrl_jax.training.devices import Devices
from gdrl_jax.training.trainer_cache import get_trainer

_EVALUATION_COUNT = 10  # in each phase
_MAX_CHUNK_STEP_COUNT = 100


class EncoderCandidate(NamedTuple):
    """A result of the first phase."""

    encoder: EncoderState
    choices: dict[str, Any]  # what validation selected, for `summary["chosen"]`


class PhaseResult(NamedTuple):
    """The result of `TrainingJob.train_phase`."""

    state: State  # after the last step
    evaluation: Any  # the last return value of `evaluate`


class TrainingJob(NamedTuple):
    """The configuration that all phases of one fit share."""

    settings: ClassifierSettings
    seed: int
    progress_label: str | None  # None disables progress output

    def train_phase(
        self,
        phase_name: str,
        build_method: Callable[..., Method],
        method_arguments: tuple[Hashable, ...],
        *,
        views: Views,
        steps: int,
        hyper: Mapping[str, float] | None = None,
        sweep: Mapping[str, Sequence[float]] | None = None,
        evaluate: Callable[[Any, State], Any] | None = None,
    ) -> PhaseResult:
        """Train `build_method(*method_arguments)`.

        Args:
            phase_name: Shown in progress output.
            build_method, method_arguments: As for `get_trainer`.
            views: The training data, `[rows, ...]` arrays.
            steps: The number of steps. It is rounded up to a multiple of the chunk length.
            hyper: Hyperparameters of all runs. Those that the method lacks are ignored.
            sweep: Hyperparameters with one value for each run. All runs have the same seed.
            evaluate: `(evaluation, state) -> evaluation`, starting from None. It is called about
                ten times, the last at the final step. Its result is stored in checkpoints, which
                restore tuples as lists.
        """
        trainer = _get_phase_trainer(
            build_method, method_arguments, steps, self.settings.batch_size
        )
        run_count = max(map(len, sweep.values())) if sweep else 1
        method_hyper = {
            name: value for name, value in (hyper or {}).items() if name in trainer.method.hyper
        }
        batch = Batch.of(views)
        source = from_rows(batch)
        keys = model_keys([self.seed] * run_count)
        initial_state = trainer.start(source, keys, method_hyper, sweep)
        chunk_seconds: list[float] = []  # excluding evaluation
        chunk_start_time = time.perf_counter()

        def handle_chunk_end(evaluation: Any, state: State) -> Any:
            nonlocal chunk_start_time
            chunk_seconds.append(time.perf_counter() - chunk_start_time)
            if evaluate and _is_evaluation_due(trainer, state.step):
                evaluation = evaluate(evaluation, state)
            chunk_start_time = time.perf_counter()
            return evaluation

        label = self.progress_label and f"{self.progress_label}, {phase_name}"
        state, evaluation = trainer.finish(source, initial_state, label, handle_chunk_end)
        if label and chunk_seconds:  # a resumed phase may have had no chunk left
            step_seconds = np.median(chunk_seconds) / trainer.chunk
            epoch_seconds = step_seconds * len(batch.rows) / trainer.batch_size
            suffix = f", {run_count} runs in parallel" if run_count > 1 else ""
            log_progress(f"{label}: {epoch_seconds:.2g} s per epoch{suffix}")
        return PhaseResult(state, evaluation)


def _get_phase_trainer(
    build_method: Callable[..., Method],
    method_arguments: tuple[Hashable, ...],
    steps: int,
    batch_size: int,
) -> Trainer:
    chunk_step_count = min(math.ceil(steps / _EVALUATION_COUNT), _MAX_CHUNK_STEP_COUNT)
    rounded_steps = math.ceil(steps / chunk_step_count) * chunk_step_count
    group_size = Devices.select().get_group_size(1)
    return get_trainer(
        build_method, method_arguments, rounded_steps, batch_size, chunk_step_count, group_size
    )


def _is_evaluation_due(trainer: Trainer, step: int) -> bool:
    """Return whether the chunk that ends at `step` reached a multiple of the evaluation period."""
    return _EVALUATION_COUNT * step % trainer.steps < _EVALUATION_COUNT * trainer.chunk
