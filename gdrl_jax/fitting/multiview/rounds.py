"""Rounds of training of the structural layer.

Every round runs the same compiled step for all restarts. Between rounds, only the fixed matrices
that hold the latents' axes and edges change.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy.linalg

from gdrl_jax.batch import Batch
from gdrl_jax.errors import DivergedError
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.planning import NetworkPlan
from gdrl_jax.fitting.multiview.validation import (
    Candidate,
    ValidationSet,
    evaluate_params,
)
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.linalg.pca import decompose_covariance
from gdrl_jax.linalg.ridge import solve_ridge
from gdrl_jax.methods import structural
from gdrl_jax.methods.base import Params
from gdrl_jax.models.structural import StructuralLayer, build_layer
from gdrl_jax.runtime.threads import map_in_threads
from gdrl_jax.training import from_rows
from gdrl_jax.training.trainer_cache import get_trainer

_CHUNK_STEP_COUNT = 100  # a multiple of it lets similar data sets share a compiled step


class Start(NamedTuple):
    """The parameters from which a round of training starts."""

    params: Params
    latent_count: int


def scale_hyperparameters(
    settings: Settings, row_count: int, latent_count: int
) -> dict[str, float]:
    """Return the hyperparameters for `row_count` training rows."""
    hyper = structural.HYPER | dict(settings.hyper)
    low, high = constants.ROWS_PER_LATENT_RANGE
    shortage = high / min(max(row_count / latent_count, low), high)
    hyper["weight_decay"] *= shortage**constants.DECAY_EXPONENT
    hyper["edge_price"] *= min(constants.FEW_ROW_COUNT / row_count, 1) ** 0.5
    return hyper


def count_steps(settings: Settings, row_count: int) -> int:
    """Return the number of updates in a full round on `row_count` training rows."""
    step_limit = constants.MAX_EPOCH_COUNT * row_count / settings.batch_size
    return min(settings.steps, _CHUNK_STEP_COUNT * math.ceil(step_limit / _CHUNK_STEP_COUNT))


class RoundRunner:
    """Trains all restarts for one round at a time, and records their losses.

    Args:
        training: The scores of the training rows.
        validation: The validation rows.
        plan: Its `latent_count` is the width of the latent vector. A model may use fewer.
        settings: The sizes and hyperparameters.
        seed: The random seed.
        verbose: Whether to show progress.
    """

    def __init__(
        self,
        training: Batch,
        validation: ValidationSet,
        plan: NetworkPlan,
        settings: Settings,
        seed: int,
        verbose: bool,
    ) -> None:
        self.validation, self._verbose = validation, verbose
        self._round_count = 0
        self.losses: list[np.ndarray] = []  # [restarts, steps] for each round that trains networks
        self.hyper = scale_hyperparameters(settings, len(training.weights), plan.latent_count)
        self.hyper["weight_decay"] /= plan.signal_fraction**2  # noisy views support less curvature
        self._source = from_rows(training)
        self._trainer = get_trainer(
            structural.build_structural_method,
            (plan.latent_count, settings.hidden),
            count_steps(settings, len(training.weights)),
            settings.batch_size,
        )
        keys = jax.random.split(jax.random.key(seed), settings.restarts)
        self._initial_state = self._trainer.start(self._source, keys, self.hyper)

    def run_round(
        self,
        starts: Sequence[Start],
        added_variances: Sequence[float],
        duration: float = 1.0,
        **overrides: float,
    ) -> list[Candidate]:
        """Train from `starts` while the added noise falls between two `added_variances`.

        `duration` is the fraction of a full round's steps, and is rounded up to whole chunks.
        """
        overrides["first_added_variance"], overrides["last_added_variance"] = added_variances
        state, step_count = self._initial_state, self._trainer.steps
        skipped_count = _CHUNK_STEP_COUNT * (
            round((1 - duration) * step_count) // _CHUNK_STEP_COUNT
        )
        overrides["duration"] = 1 - skipped_count / step_count
        state = state._replace(
            params=jax.tree.map(lambda *x: np.stack(x), *(start.params for start in starts)),
            hyper={**state.hyper}
            | {name: np.full(len(starts), x, np.float32) for name, x in overrides.items()},
            losses=np.zeros((len(starts), skipped_count), np.float32),
            keys=state.keys + np.uint32(self._round_count),
        )
        self._round_count += 1
        label = f"round {self._round_count}" if self._verbose else None
        state, _ = self._trainer.finish(self._source, state, label)
        if overrides.get("network_rate", 1):
            self.losses.append(state.losses[:, skipped_count:])

        def evaluate_restart(index: int) -> Candidate:
            # A diverged restart repeats its start, and is ranked last.
            params = state.params_of(index) if index in state.finite else starts[index].params
            candidate = evaluate_params(
                params, starts[index].latent_count, self.validation, self.hyper["unit_price"]
            )
            if index not in state.finite:
                return candidate._replace(row_costs=np.full(1, np.inf))
            return candidate

        entry_count = state.params["decoder"]["linear"]["kernel"].size * len(self.validation.groups)
        candidates = map_in_threads(
            evaluate_restart, range(len(starts)), entry_count // len(starts)
        )
        if all(np.isinf(x.cost) for x in candidates):
            raise DivergedError("No restart has a finite validation cost. Look for extreme values.")
        return candidates


def initialize_start(
    batch: Batch,
    latents: np.ndarray,
    unit_variance: np.ndarray,
    hidden: int,
    rng: np.random.Generator,
    output_gain: float,
) -> Start:
    """Return networks near the linear regressions between `latents` and the scores of `batch`."""
    scores, precision = structural.get_scores(batch)
    is_present = precision.any(-1, keepdims=True)
    inputs = scores * precision / (1 + precision)
    grams = (latents * is_present).mT @ latents + np.eye(latents.shape[1])
    loadings = np.linalg.solve(grams, latents.T @ inputs)
    joint = np.hstack(list(inputs))
    coefficients = solve_ridge(joint.T @ joint, joint.T @ latents, 1.0).reshape(loadings.mT.shape)
    params = structural.initialize_params(rng, loadings, coefficients, hidden, output_gain)
    return Start(params | {"unit_variance": unit_variance.astype(np.float32)}, latents.shape[1])


def extract_layer(params: Params) -> StructuralLayer:
    """Return the structural layer that `params` define."""
    return build_layer(
        params["decoder"], params["encoder"], structural.compute_score_variance(params)
    )


def change_axes(params: Params, axes: np.ndarray, edges: np.ndarray | None = None) -> Start:
    """Keep the directions `axes` of the latents in use, without changing any array's shape."""
    size = params["encoder"]["readout"].shape[1]
    matrix = np.pad(axes, [(0, size - length) for length in axes.shape])
    edges = None if edges is None else np.pad(edges, ((0, 0), (0, size - edges.shape[1])))
    layer = extract_layer(params).transform_latents(matrix, edges)
    return Start(params | {"decoder": layer.decoder, "encoder": layer.encoder}, axes.shape[1])


def add_latent(params: Params, latent_count: int) -> Start:
    """Connect one more latent, along the unused input direction of the decoders' largest effect."""
    decoder, encoder = dict(params["decoder"]), dict(params["encoder"])
    unused = scipy.linalg.null_space(encoder["readout"][:, :latent_count].T)
    effects = np.hstack(list(unused.T @ decoder["linear"]["kernel"]))
    direction = unused @ decompose_covariance(effects @ effects.T).axes[:, 0]
    decoder["projection"], encoder["readout"] = (
        decoder["projection"].copy(),
        encoder["readout"].copy(),
    )
    decoder["projection"][:, latent_count] = encoder["readout"][:, latent_count] = direction
    return Start(params | {"decoder": decoder, "encoder": encoder}, latent_count + 1)
