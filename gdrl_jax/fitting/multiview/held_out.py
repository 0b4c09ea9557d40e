"""Inference on the sample of a fit, by models that were fitted without some of its rows."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.assembly import assemble_linear_model
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.factor_analysis import LinearFit, compute_row_weights, run_em
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.multiview.linear import connect_leaking_factors, select_blocks
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import compute_distances, infer_rows, iter_measured_chunks
from gdrl_jax.models.measurement import Evidence


class HeldOutRun(NamedTuple):
    """A model, and its inferences on the sample. `is_held` marks the rows that it has not seen."""

    model: GenerativeModel
    is_held: np.ndarray
    factors: np.ndarray  # [sample rows, factors], from all views
    from_view: dict[str, np.ndarray]  # [held rows, factors], from each view alone
    from_others: dict[str, np.ndarray]  # [held rows, factors], from all views but each one
    distances: np.ndarray  # [held rows, views + 1]


def _infer_bounded(model: GenerativeModel, evidence: Sequence[Evidence]) -> np.ndarray:
    """Return posterior means with outlying rows shrunk, so that none dominates the summary."""
    factors = infer_rows(model.layer, evidence).mean
    return np.asarray(factors * compute_row_weights(factors))


def infer_factors(model: GenerativeModel, data: FitData) -> np.ndarray:
    """Return the `[sample rows, factors]` posterior means, with outlying rows shrunk."""
    chunks = iter_measured_chunks(model.measurements, data.aligned, data.rows[data.is_sampled])
    return np.vstack([_infer_bounded(model, list(x.evidence.values())) for x in chunks])


def evaluate_run(model: GenerativeModel, data: FitData, is_held: np.ndarray) -> HeldOutRun:
    """Apply `model` to the sample, and to subsets of the views of the rows where `is_held`."""
    views, results = set(model.measurements), []
    for chunk in iter_measured_chunks(
        model.measurements, data.aligned, data.rows[data.is_sampled][is_held]
    ):
        from_view = {x: _infer_bounded(model, chunk.select_evidence({x})) for x in views}
        from_others = {x: _infer_bounded(model, chunk.select_evidence(views - {x})) for x in views}
        factors = infer_rows(model.layer, chunk.select_evidence(views)).mean
        results.append((from_view, from_others, compute_distances(model, chunk, factors)))
    return HeldOutRun(
        model, is_held, infer_factors(model, data), *jax.tree.map(lambda *x: np.vstack(x), *results)
    )


def refit_without_rows(
    baseline: LinearFit,
    connected: LinearFit,
    data: FitData,
    features: ViewFeatures,
    fixed_edges: np.ndarray | None,
    is_held: np.ndarray,
) -> HeldOutRun:
    """Continue the `connected` linear model on the other rows, and select its blocks anew."""
    is_kept = ~is_held
    views = [view.select(is_kept) for view in data.views]
    features = ViewFeatures(features.views, features.groups, is_kept)
    baseline, connected = (x.select(data.views, is_kept) for x in (baseline, connected))
    connected = run_em(connected, views, constants.EM_STEP_COUNT)
    fit, edges = select_blocks(baseline, connected, views, features, fixed_edges)
    if fixed_edges is None:
        fit, edges = connect_leaking_factors(fit, views, edges, features)
    return evaluate_run(assemble_linear_model(fit, edges, list(data.aligned.tables)), data, is_held)
