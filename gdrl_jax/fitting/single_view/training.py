"""Training of a single-view model, keeping the parameters of best held-out log-likelihood."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.fitting.single_view.training_data import StandardizedRows
from gdrl_jax.methods.base import Method
from gdrl_jax.runtime import compilation
from gdrl_jax.training import State, Trainer, from_rows

_MOST_EPOCHS, _FEWEST_STEPS, _CHECKS = 150, 600, 20
_JUDGED_ROWS = 2000


class Course(NamedTuple):
    """How training went."""

    steps: int
    checks: list[float]  # the best restart's log-likelihood of a held-out row, at even intervals


class Candidate(NamedTuple):
    """One account of a table."""

    name: str
    sizes: dict[str, Any]
    params: Any  # `method` and `readout`, as `Model.params` holds them
    course: Course
    effects: np.ndarray  # [2, columns, factors]: on the means, then on the noise's log-scale
    supported: np.ndarray  # by factor, whether it stands out from the noise

    @property
    def log_likelihood(self) -> float:
        """Of a held-out row."""
        return max(self.course.checks)


@functools.lru_cache(maxsize=8)
def _compiled(
    assemble: Callable[..., Method], parts: tuple[Any, ...], steps: int, batch_size: int
) -> tuple[Trainer, Callable[..., Any]]:
    method = assemble(*parts)

    def judge(params: Any, batch: Batch) -> jax.Array:
        return method.loss(params, method.hyper, batch, jax.random.key(0), 1.0)[1]["log_likelihood"]

    chunk = -(-steps // _CHECKS)
    trainer = Trainer(method, steps // chunk * chunk, batch_size, chunk, group=1)
    return trainer, compilation.compile_function(judge)


def train(
    assemble: Callable[..., Method],
    parts: tuple[Any, ...],
    begin: Callable[[Any], None],
    rows: StandardizedRows,
    key: jax.Array,
    settings: Settings,
    hyper: Mapping[str, float],
    label: str | None,
) -> tuple[Any, Course]:
    """The best parameters of `assemble(*parts)`, by held-out log-likelihood, and its course.

    `begin` writes a starting point into the parameters of one restart's network.
    """
    passes = _MOST_EPOCHS * (len(rows.smooth) - rows.held) // settings.batch_size
    steps = min(settings.steps, max(passes, _FEWEST_STEPS))
    trainer, judge = _compiled(assemble, parts, steps, settings.batch_size)
    source = from_rows(rows.batch(slice(rows.held, None)))
    held_out = rows.batch(slice(min(rows.held, _JUDGED_ROWS)))
    state = trainer.start(source, jax.random.split(key, settings.restarts), hyper)
    state = state._replace(params=jax.tree.map(np.array, state.params))
    for restart in range(settings.restarts):
        begin(state.params_of(restart)["network"]["params"])

    def watch(notes: tuple[Any, list[float]], latest: State) -> tuple[Any, list[float]]:
        best, checks = notes[0], [*notes[1], -np.inf]
        for params in map(latest.params_of, latest.finite):
            values = np.nan_to_num(np.asarray(judge(params, held_out), float), nan=-1e30)
            # One wild row must not choose the model.
            value = np.maximum(values, np.quantile(values, 0.01, method="higher")).mean()
            best = params if value > max(checks) else best
            checks[-1] = max(checks[-1], float(value))
        return best, checks

    best, checks = trainer.finish(source, state, label, watch, (state.params_of(0), []))[1]
    return best, Course(trainer.steps, checks)
