"""The choice between the linear model and the networks, on validation rows."""

from typing import NamedTuple

import jax
import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.assembly import assemble_model
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.factor_analysis import (
    LinearFit,
)
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.multiview.planning import NetworkPlan, count_validation_rows
from gdrl_jax.fitting.multiview.rounds import (
    RoundRunner,
    Start,
    change_axes,
    extract_layer,
    initialize_start,
)
from gdrl_jax.fitting.multiview.scores import build_score_batch, build_score_spaces
from gdrl_jax.fitting.multiview.search import EdgeTestData, select_restart, select_structures
from gdrl_jax.fitting.multiview.subspaces import count_effective_rows
from gdrl_jax.fitting.multiview.validation import (
    CRITICAL_Z_SCORE,
    Candidate,
    ValidationSet,
    is_better,
)
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.methods.structural import COARSE_ADDED_VARIANCES, FINE_ADDED_VARIANCES
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import iter_measured_chunks
from gdrl_jax.models.structural import stack_padded


class NetworkFit(NamedTuple):
    """The nonlinear model of each restart, and the record of their training."""

    models: list[GenerativeModel]
    costs: list[float]  # of the validation rows, in nats; infinite after divergence
    losses: np.ndarray  # [restarts, steps of all rounds]
    validation_row_count: int  # the first of `FitData.rows`
    best_index: int


def _take_rows(batch: Batch, rows: np.ndarray | slice) -> Batch:
    return jax.tree.map(lambda x: np.asarray(x)[rows], batch)


def _extend_latents(latents: np.ndarray, batch: Batch, count: int) -> np.ndarray:
    """Return `count` latents: the linear ones, then principal components of what they leave."""
    precision = batch.masks["scores"]
    scores = (batch.views["scores"] * precision / (1 + precision)).reshape(len(latents), -1)
    explained = latents @ np.linalg.lstsq(latents, scores)[0]
    source = scores - explained if count > latents.shape[1] else explained
    kept = latents if count > latents.shape[1] else latents[:, :0]
    variances, axes = compute_pca(source, count - kept.shape[1])
    extended = np.hstack([kept, source @ axes / np.sqrt(variances)])
    return np.pad(extended, ((0, 0), (0, count - extended.shape[1])))


def _train_linear_decoder(runner: RoundRunner, start: Start, restart_count: int) -> Candidate:
    """Return the baseline for the networks, trained with their loss."""
    candidates = runner.run_round(
        [start] * restart_count,
        FINE_ADDED_VARIANCES,
        constants.TRIAL_DURATION / 2,  # it starts near its optimum
        network_rate=0.0,
        edge_price=0.0,
    )
    return min(candidates, key=lambda x: x.cost)


def _fit_at_size(
    fit: LinearFit,
    data: FitData,
    features: ViewFeatures,
    plan: NetworkPlan,
    fixed_edges: np.ndarray | None,
    settings: Settings,
    seed: int,
    verbose: bool,
) -> NetworkFit | None:
    """Train networks as in `plan`, or return None if they are no better than a linear decoder."""
    latent_count = plan.latent_count
    spaces = build_score_spaces(fit, data.views, max(latent_count, plan.score_count))
    measurements = {
        view: x.measurement for view, x in zip(data.aligned.tables, spaces, strict=True)
    }
    width = max(len(x.unit_variance) for x in spaces)
    batch = build_score_batch(iter_measured_chunks(measurements, data.aligned, data.rows), width)
    validation_count = count_validation_rows(data.groups, settings.held_out)
    training = _take_rows(batch, slice(validation_count, None))
    sample = _take_rows(batch, data.is_sampled)
    validation = ValidationSet(
        _take_rows(batch, slice(validation_count)),
        data.groups[:validation_count],
        np.array([x.is_noise_known for x in spaces]),
    )
    row_counts = count_effective_rows(fit.latents, data.views, features.groups)
    row_counts = row_counts.mean(1, keepdims=True) / data.is_sampled.mean()

    unit_variance = stack_padded([x.unit_variance for x in spaces], width)
    latents, rng = _extend_latents(fit.latents, sample, latent_count), np.random.default_rng(seed)
    linear_start, *starts = (
        initialize_start(sample, latents, unit_variance, settings.hidden, rng, gain)
        for gain in [0.0] + [constants.OUTPUT_GAIN] * settings.restarts
    )
    runner = RoundRunner(training, validation, plan, settings, seed, verbose)
    # An edge that the linear model missed must be free to open.
    annealed = runner.run_round(starts, COARSE_ADDED_VARIANCES, edge_price=0.0)
    linear_start = change_axes(linear_start.params, np.eye(min(latent_count, fit.latents.shape[1])))
    linear = _train_linear_decoder(runner, linear_start, len(starts))
    # Spare latents are yet to be removed, so their price does not count here.
    refund = runner.hyper["unit_price"] * (latent_count - linear.latent_count)
    first_gain = linear.cost - min(x.cost for x in annealed) + refund
    if first_gain * len(data.rows) < constants.MIN_FIRST_ROUND_GAIN:
        return None
    tests = EdgeTestData(row_counts, sample, features)
    restarts = select_structures(runner, annealed, tests, fixed_edges)
    best_index = select_restart(restarts, validation.groups, runner.hyper["unit_price"])
    best = restarts[best_index].candidate
    is_significant = is_better(best, linear, validation.groups, CRITICAL_Z_SCORE)
    if (
        not is_significant
        or (linear.cost - best.cost) * len(data.rows) < constants.MIN_NETWORK_GAIN
    ):
        return None
    return NetworkFit(
        [
            assemble_model(measurements, extract_layer(x.candidate.params), x.edges)
            for x in restarts
        ],
        [x.candidate.cost for x in restarts],
        np.hstack(runner.losses),
        validation_count,
        best_index,
    )


def fit_networks(
    fit: LinearFit,
    data: FitData,
    features: ViewFeatures,
    plan: NetworkPlan,
    fixed_edges: np.ndarray | None,
    settings: Settings,
    seed: int,
    verbose: bool,
) -> NetworkFit | None:
    """Train the structural layer from the linear `fit`, if networks predict better than it."""
    max_count = fit.latents.shape[1] + constants.EXTRA_LATENT_COUNT
    latent_count = settings.units or min(plan.latent_count, max_count)
    latent_count = max(latent_count, 0 if fixed_edges is None else fixed_edges.shape[1])
    while True:  # a wider latent vector is slower, so it is tried only if this one fills up
        plan = plan._replace(latent_count=latent_count)
        result = _fit_at_size(fit, data, features, plan, fixed_edges, settings, seed, verbose)
        if result is None:
            return None
        is_full = sum(result.models[result.best_index].structure.values()) == latent_count
        if not is_full or latent_count >= max_count or fixed_edges is not None:
            return result
        latent_count = min(2 * latent_count, max_count)
