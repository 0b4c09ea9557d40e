"""Training of the minimality paper's autoencoder on several data sets of one shape at once."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from gdrl_jax.batch import Batch, Views
from gdrl_jax.data.whitening import Whitening, fit_whitening
from gdrl_jax.fitting.settings import AutoencoderSettings
from gdrl_jax.methods import Method, autoencoder, club
from gdrl_jax.nn.networks import Shapes, shapes_of
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.structure import Structure, by_block, format_structure, parse_structure
from gdrl_jax.training import State, from_rows, model_keys
from gdrl_jax.training.devices import Devices
from gdrl_jax.training.trainer_cache import get_trainer

_MAX_CHUNK_STEPS = 500
_TARGET_CHUNK_COUNT = 10  # for short runs, because callbacks run only between chunks
_LOSS_WINDOW_STEPS = 500  # restarts are compared by their total loss over this many final steps

type Record = dict[str, Any]  # JSON-serializable, because it is checkpointed


class Autoencoders(NamedTuple):
    """One autoencoder per data set, with all of its restarts, at some step of training."""

    structure: Structure
    whitenings: list[dict[str, Whitening]]  # by data set, then by view
    state: State  # its first axis is [data sets * restarts]
    encoder: Callable[[Any, Batch], jax.Array]  # (params, batch) -> latents
    decoder: Callable[[Any, np.ndarray], Views]  # (params, latents) -> whitened views

    def select_params(self, dataset_index: int) -> Any:
        """Return the parameters of the restart of lowest recent loss, or None if all diverged."""
        restart_count = len(self.state.keys) // len(self.whitenings)
        finite_runs = [run for run in self.state.finite if run // restart_count == dataset_index]
        if not finite_runs:
            return None
        recent_losses = self.state.losses[:, -_LOSS_WINDOW_STEPS:].sum(1)
        return self.state.params_of(min(finite_runs, key=lambda run: recent_losses[run]))

    def encode(self, dataset_index: int, views: Views) -> Views | None:
        """Map `[rows, columns]` views to `[rows, dim]` blocks. Return None after divergence."""
        params = self.select_params(dataset_index)
        if params is None:
            return None
        whitened = _whiten_views(views, self.whitenings[dataset_index])
        latents = np.asarray(self.encoder(params, Batch.of(whitened)))
        return by_block(latents, self.structure) if np.isfinite(latents).all() else None

    def decode(self, dataset_index: int, factors: Views) -> Views:
        """Map `[rows, dim]` blocks to `[rows, columns]` views, in the views' original units."""
        latents = np.hstack([factors[block] for block in self.structure])
        whitened = self.decoder(self.select_params(dataset_index), latents)
        whitenings = self.whitenings[dataset_index]
        return {view: whitening.invert(whitened[view]) for view, whitening in whitenings.items()}


class AutoencoderResult(NamedTuple):
    """The result of `train_autoencoders`."""

    models: Autoencoders
    history: list[Record]  # the concatenated return values of `evaluate`


def _whiten_views(views: Views, whitenings: Mapping[str, Whitening]) -> Views:
    return {view: whitening(views[view]) for view, whitening in whitenings.items()}


def _build_method(shapes: Shapes, structure: str, hidden: int, critic_hidden: int | None) -> Method:
    penalties = {"club": club(structure, critic_hidden)} if critic_hidden else {}
    return autoencoder(shapes, structure, hidden=hidden, penalties=penalties)


def train_autoencoders(
    datasets: Sequence[Views],
    structure: Mapping[str, int],
    seeds: Sequence[int],
    settings: AutoencoderSettings,
    *,
    with_club: bool = True,
    label: str | None = None,
    evaluate: Callable[[Autoencoders], list[Record]] | None = None,
    evaluation_count: int = 1,
) -> AutoencoderResult:
    """Train `settings.restarts` autoencoders on each data set.

    Args:
        datasets: For each data set, its `[rows, columns]` views. All have the same shapes.
        structure: The dimension of each block.
        seeds: One seed per data set.
        settings: The network widths, the step count and the hyperparameters.
        with_club: Whether to penalize dependence between blocks with the CLUB bound.
        label: The name of the progress bar. None hides it.
        evaluate: A callback that maps the models during training to records.
        evaluation_count: The number of evenly spaced steps at which `evaluate` is called.

    Returns:
        The trained models, and the records of `evaluate`.

    Raises:
        DivergedError: Every model diverged.
    """
    block_dims = parse_structure(structure)
    whitenings = [
        {view: fit_whitening(x, settings.floor) for view, x in views.items()} for views in datasets
    ]
    batches = list(map(Batch.of, map(_whiten_views, datasets, whitenings, strict=True)))

    method_arguments = (
        shapes_of(batches[0].views),
        format_structure(block_dims),
        settings.hidden,
        settings.critic_hidden if with_club else None,
    )
    chunk_steps = min(_MAX_CHUNK_STEPS, math.ceil(settings.steps / _TARGET_CHUNK_COUNT))
    group_size = Devices.select().get_group_size(1)
    trainer = get_trainer(
        _build_method,
        method_arguments,
        settings.steps,
        settings.batch_size,
        chunk_steps,
        group_size,
    )
    method = trainer.method
    build_models = functools.partial(
        Autoencoders,
        block_dims,
        whitenings,
        encoder=compile_function(method.encode),
        decoder=compile_function(method.decode),
    )

    run_batches = [batch for batch in batches for _ in range(settings.restarts)]
    source = from_rows(jax.tree.map(lambda *leaves: np.stack(leaves), *run_batches), per_seed=True)
    keys = jax.vmap(lambda key: jax.random.split(key, settings.restarts))(model_keys(seeds))
    hyper = {name: value for name, value in settings.hyper.items() if name in method.hyper}
    initial_state = trainer.start(source, keys.ravel(), hyper)

    # The callback state is a plain tuple, because a checkpoint restores it as a list.
    def update_history(
        callback_state: tuple[int, list[Record]], state: State
    ) -> tuple[int, list[Record]]:
        completed_count, history = callback_state
        due_count = state.step * evaluation_count // settings.steps
        if evaluate and due_count > completed_count:
            return due_count, history + evaluate(build_models(state))
        return callback_state

    state, (_, history) = trainer.finish(source, initial_state, label, update_history, (0, []))
    return AutoencoderResult(build_models(state), history)
