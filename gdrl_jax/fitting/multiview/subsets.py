"""The posterior of a nonlinear model for rows that lack some views."""

from collections.abc import Sequence

import jax
import numpy as np
from scipy.optimize import minimize_scalar

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.rounds import count_steps, scale_hyperparameters
from gdrl_jax.fitting.multiview.scores import build_score_batch
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.methods.subset_encoder import build_subset_encoder_method
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import MeasuredChunk, infer_rows, iter_measured_chunks
from gdrl_jax.models.structural import LaplacePosterior, StructuralLayer
from gdrl_jax.training import from_rows
from gdrl_jax.training.trainer_cache import get_trainer


def _infer_latents(layer: StructuralLayer, chunks: Sequence[MeasuredChunk]) -> np.ndarray:
    return np.vstack([infer_rows(layer, list(chunk.evidence.values())).mean for chunk in chunks])


def _calibrate_layer(layer: StructuralLayer, chunks: Sequence[MeasuredChunk]) -> StructuralLayer:
    """Fit `mode_weight` and `extra_precision` to predict the latents when one view is left out."""
    views = chunks[0].evidence.keys()
    subsets = [chunk.select_evidence(views - {view}) for view in views for chunk in chunks]
    targets = np.tile(_infer_latents(layer, chunks), (len(views), 1))

    def infer_subsets(mode_weight: float) -> LaplacePosterior:
        weighted = layer._replace(mode_weight=np.array(mode_weight, np.float32))
        posteriors = [infer_rows(weighted, evidence) for evidence in subsets]
        return LaplacePosterior(*map(np.concatenate, zip(*posteriors, strict=True)))

    estimates, modes = infer_subsets(0), infer_subsets(1)
    errors, offsets = targets - estimates.mean, modes.mean - estimates.mean
    weight = np.clip((errors * offsets).sum() / ((offsets**2).sum() + 1e-20), 0, 1)
    is_informed = estimates.mean != 0

    def compute_cost(extra_precision: float) -> float:
        variances = 1 / (estimates.std**-2 + extra_precision) + weight * (1 - weight) * offsets**2
        costs = (errors - weight * offsets) ** 2 / variances + np.log(variances)
        return float(costs[is_informed].sum())

    # It is a correction of the prior, so it is at most of the same order.
    extra_precision = minimize_scalar(compute_cost, bounds=(0, 2)).x
    return layer._replace(
        mode_weight=np.array(weight, np.float32),
        extra_precision=np.array(extra_precision, np.float32),
    )


def fit_subset_encoder(
    model: GenerativeModel, data: FitData, validation_count: int, settings: Settings, seed: int
) -> GenerativeModel:
    """Train the encoder of incomplete rows, and weigh its estimate against the posterior mode."""
    layer, latent_count = model.layer, sum(model.structure.values())
    rows = data.rows[validation_count:][: constants.ROWS_PER_LATENT_RANGE[1] * latent_count]
    chunks = [
        chunk._replace(entries={})
        for chunk in iter_measured_chunks(model.measurements, data.aligned, rows)
    ]
    scores = build_score_batch(iter(chunks), layer.score_variance.shape[1])
    latents = _infer_latents(layer, chunks).astype(np.float32)
    batch = Batch.of(
        {**scores.views, "latents": latents}, {**scores.masks, "latents": np.ones_like(latents)}
    )
    # A plain regression is cheap, so it can afford twice the width and twice the rows.
    trainer = get_trainer(
        build_subset_encoder_method,
        (2 * settings.hidden,),
        count_steps(settings, len(rows)),
        2 * settings.batch_size,
    )
    keys = jax.random.split(jax.random.key(seed), 1)
    hyper = scale_hyperparameters(settings, len(rows), latent_count)
    params = trainer.train(from_rows(batch), keys, hyper, label=None).params_of(0)
    layer = layer._replace(subset_encoder=params["encoder"])
    validation = iter_measured_chunks(
        model.measurements, data.aligned, data.rows[:validation_count]
    )
    return model.replace(layer=_calibrate_layer(layer, list(validation)))
