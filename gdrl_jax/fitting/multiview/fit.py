"""The fit of the generative model: prepare, initialize, train, select, summarize."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.data.scaling import Scaling
from gdrl_jax.errors import format_names
from gdrl_jax.fitting import summary
from gdrl_jax.fitting.multiview import constants, description
from gdrl_jax.fitting.multiview.assembly import assemble_linear_model, standardize_factors
from gdrl_jax.fitting.multiview.axes import compute_canonical_rotation
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.dimension import select_dimension
from gdrl_jax.fitting.multiview.factor_analysis import fit_baseline
from gdrl_jax.fitting.multiview.features import ViewFeatures, build_view_features
from gdrl_jax.fitting.multiview.held_out import (
    HeldOutRun,
    evaluate_run,
    infer_factors,
    refit_without_rows,
)
from gdrl_jax.fitting.multiview.linear import connect_leaking_factors, select_blocks
from gdrl_jax.fitting.multiview.planning import plan_networks
from gdrl_jax.fitting.multiview.regression import fit_cross_view_predictor
from gdrl_jax.fitting.multiview.selection import NetworkFit, fit_networks
from gdrl_jax.fitting.multiview.stability import BlockFactors
from gdrl_jax.fitting.multiview.subsets import fit_subset_encoder
from gdrl_jax.fitting.preprocessing.outliers import compute_outlier_threshold
from gdrl_jax.fitting.preprocessing.resampling import build_folds
from gdrl_jax.fitting.preprocessing.variance_explained import compute_loadings
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.model import Model
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import iter_measured_chunks
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.runtime.threads import map_in_threads
from gdrl_jax.structure import Structure, build_edges
from gdrl_jax.training.devices import Devices

_CURVE_POINT_COUNT = 100


class _Selection(NamedTuple):
    """The selected model, and what is needed to assess it."""

    model: GenerativeModel
    factors: np.ndarray  # [sample rows, factors]
    runs: list[HeldOutRun]
    alternatives: list[BlockFactors]
    record: dict[str, Any]  # sections of the summary


def _assess_linear_model(
    model: GenerativeModel, refit: Callable[[np.ndarray], HeldOutRun], data: FitData, seed: int
) -> _Selection:
    """It was fitted to all rows, so its held-out rows come from `refit` without each fold."""
    masks = build_folds(data.groups[data.is_sampled], constants.FOLD_COUNT, seed)
    runs = map_in_threads(refit, masks, sum(view.values.size for view in data.views))
    record = {
        "rows": {
            "all": len(data.aligned.ids),
            "training": int(data.is_sampled.sum()),
            "held_out": 0,
        },
        "restarts": [{"blocks": run.model.structure} for run in runs],
    }
    alternatives = [BlockFactors(run.model.structure, run.factors) for run in runs]
    return _Selection(model, infer_factors(model, data), runs, alternatives, record)


def _assess_networks(
    networks: NetworkFit, data: FitData, settings: Settings, seed: int
) -> _Selection:
    selected, held_count = networks.models[networks.best_index], networks.validation_row_count
    sampled_rows = data.rows[data.is_sampled]
    model = standardize_factors(
        fit_subset_encoder(selected, data, held_count, settings, seed),
        iter_measured_chunks(selected.measurements, data.aligned, sampled_rows),
    )
    run = evaluate_run(model, data, np.flatnonzero(data.is_sampled) < held_count)
    restarts: list[dict[str, Any]] = []
    alternatives = []
    for other, cost in zip(networks.models, networks.costs, strict=True):
        restarts.append({"diverged": bool(np.isinf(cost))})
        if np.isfinite(cost):
            restarts[-1] |= {
                "blocks": other.structure,
                "held_out_cost": cost,
                "chosen": other is selected,
            }
        if np.isfinite(cost) and other is not selected:
            alternatives.append(BlockFactors(other.structure, infer_factors(other, data)))
    step_count = networks.losses.shape[1]
    segments = np.array_split(networks.losses, min(_CURVE_POINT_COUNT, step_count), 1)
    means = np.column_stack([x.mean(1) for x in segments])
    curves = {f"restart {number}": curve for number, curve in enumerate(means, 1)}
    record = {
        "rows": {
            "all": len(data.aligned.ids),
            "training": len(data.rows) - held_count,
            "held_out": held_count,
        },
        "restarts": restarts,
        "training": summary.describe_training(
            "training loss", step_count, curves, f"restart {networks.best_index + 1}"
        ),
    }
    return _Selection(model, run.factors, [run], alternatives, record)


def _select_model(
    data: FitData, seed: int, fixed_edges: np.ndarray | None, settings: Settings, verbose: bool
) -> tuple[_Selection, ViewFeatures]:
    baseline = fit_baseline(data.measurements, data.views, int(data.is_sampled.sum()))
    min_latent_count = 0 if fixed_edges is None else fixed_edges.shape[1]
    connected = select_dimension(baseline, data.views, min_latent_count)
    measurements = dict(zip(data.aligned.tables, connected.measurements, strict=True))
    features = build_view_features(measurements, data)
    linear, edges = select_blocks(baseline, connected, data.views, features, fixed_edges)

    # A given structure limits the latents, but their curvature spans further directions.
    start = linear if fixed_edges is None else connected
    plan = plan_networks(start, data, settings)
    if not isinstance(plan, str) and (
        networks := fit_networks(start, data, features, plan, fixed_edges, settings, seed, verbose)
    ):
        selection, why_linear = _assess_networks(networks, data, settings, seed), None
    else:
        if fixed_edges is None:
            linear, edges = connect_leaking_factors(linear, data.views, edges, features)
        model = assemble_linear_model(linear, edges, list(data.aligned.tables))
        refit = partial(refit_without_rows, baseline, connected, data, features, fixed_edges)
        selection = _assess_linear_model(model, refit, data, seed)
        why_linear = plan if isinstance(plan, str) else "networks predict held-out rows no better"
    record = selection.record | {"linear": why_linear is not None, "why_linear": why_linear}
    return selection._replace(record=record), features


def fit_generative_model(
    data: FitData, seed: int, structure: Structure | None, settings: Settings, verbose: bool
) -> Model:
    """Fit the generative model of several views. `gdrl_jax.fit` describes the arguments."""
    tables, devices = data.aligned.tables, Devices.select().get_names()
    if verbose:
        names = format_names(tables, 20)
        message = f"Fitting {len(data.aligned.ids)} rows of {names} on {', '.join(devices)}."
        log_progress("\n".join([*data.aligned.collect_notes(), message]))
    fixed_edges = build_edges(structure, list(tables)) if structure else None
    (model, factors, runs, alternatives, record), features = _select_model(
        data, seed, fixed_edges, settings, verbose
    )

    columns = {name: view.columns for name, view in features.views.items()}
    rotation = compute_canonical_rotation(model.structure, factors, columns)
    model, factors = (
        model.replace(layer=model.layer.transform_latents(rotation)),
        factors @ rotation,
    )
    alternatives = [
        x._replace(values=x.values @ compute_canonical_rotation(*x, columns)) for x in alternatives
    ]
    view_summaries = description.describe_views(model, data, columns, runs)
    decoder_r2 = {name: x["predicted_r2"] for name, x in view_summaries.items()}
    predictor, predicted_r2 = fit_cross_view_predictor(model, features, decoder_r2)
    model_summary = {
        "blocks": description.describe_blocks(model, factors, features, runs, alternatives),
        "views": {
            name: x | {"predicted_r2": predicted_r2[name]} for name, x in view_summaries.items()
        },
        **record,
        "devices": devices,
        "notes": data.aligned.collect_notes() + description.list_uncorrelated_view_notes(columns),
    }
    distances = np.vstack([run.distances for run in runs])
    params = {
        "loadings": compute_loadings(
            model.structure, factors, (1 - factors.var(0)).clip(1e-6), columns
        ),
        "outlier_thresholds": np.array(
            [compute_outlier_threshold(x[x > 0] if x.any() else x) for x in distances.T]
        ),
    }
    scalings = {
        view: Scaling(tuple(x.get_column_names()), *np.zeros((2, 0), np.float32))
        for view, x in tables.items()
    }
    return Model(
        model.structure, model_summary, scalings, {}, params, generative=model, cross_view=predictor
    )
