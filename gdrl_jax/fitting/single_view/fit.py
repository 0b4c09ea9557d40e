"""The single-view fit: train the candidate models, then select and summarize the best."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.domains import encode_domains
from gdrl_jax.errors import InputError, check_integer
from gdrl_jax.fitting import summary
from gdrl_jax.fitting.preprocessing.variance_explained import (
    HeldOutScores,
    MaskedMatrix,
    compute_held_out_r2,
)
from gdrl_jax.fitting.settings import Settings, TableSettings
from gdrl_jax.fitting.single_view import flow_ica
from gdrl_jax.fitting.single_view.heteroscedastic_vae import fit_heteroscedastic_vae
from gdrl_jax.fitting.single_view.initialization import spectral_start
from gdrl_jax.fitting.single_view.training import Candidate
from gdrl_jax.fitting.single_view.training_data import StandardizedRows, prepare_rows
from gdrl_jax.model import Model
from gdrl_jax.models.single_view_posterior import encode_standardized
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.structure import list_factor_names
from gdrl_jax.training.devices import Devices

MOVED = 0.15  # the least effect that is listed
_MARGIN = 0.05  # nats a row and factor, since shared factors have only a lower bound to show
_SLIGHT = 0.01  # a share of the variance that does not order factors


def _candidates(
    rows: StandardizedRows, count: int | None, seed: int, settings: TableSettings, verbose: bool
) -> list[Candidate]:
    """Train each account of the table that a quick look does not rule out."""
    key = jax.random.key(seed)
    shared_label, own_label = ("shared factors", "own factors") if verbose else (None, None)
    crowded = 2 * (count or 0) > rows.standard.shape[1]  # too few columns a factor to share it
    guess = flow_ica.first_guess(rows, crowded)
    if crowded and guess is not None:
        return [flow_ica.fit_flow_ica(rows, guess, key, settings, own_label)]

    blurred = rows.blurred(seed)
    found = []
    if rows.mostly_zero:  # the start is then the model
        start = spectral_start(blurred, dependent=False, fewest=count or 0)
    else:
        start = spectral_start(blurred, settings.dependent_noise)
    if start.size or count:
        found.append(fit_heteroscedastic_vae(blurred, start, count, key, settings, shared_label))
    if guess is not None:
        x, domain = rows.sample()
        if start.size:
            try_own = flow_ica.looks_unmixed(x @ guess, domain, start.size)
        else:
            try_own = bool(flow_ica.not_gaussian(x @ guess, domain).any())
        if try_own:
            found.append(flow_ica.fit_flow_ica(rows, guess, key, settings, own_label))
    return found


def _best(tried: list[Candidate]) -> Candidate:
    """Own factors must fit better than shared ones, and must not lose any by being Gaussian."""
    first, last = tried[0], tried[-1]
    count = last.supported.sum()
    better = last.log_likelihood - first.log_likelihood > _MARGIN * count
    return last if better and count >= first.supported.sum() else first


def _keep(found: Candidate, order: np.ndarray) -> Candidate:
    """These factors, in this order, each signed so that its cubed effects add up to a gain."""
    effects, readout = found.effects[..., order], dict(found.params["readout"])
    signs = np.where((effects**3).sum((0, 1)) < 0, -1, 1)
    curved = "knots" in readout
    for name in ("matrix", "offset"):
        readout[name] = readout[name][..., order] * (1 if curved else signs)
    if curved:
        readout["knots"] = readout["knots"][order]
        readout["values"] = readout["values"][order] * signs[:, None]
    params = found.params | {"readout": readout}
    return found._replace(params=params, effects=effects * signs, supported=found.supported[order])


def _with(model: Model, found: Candidate) -> Model:
    blocks = {model.views[0]: len(found.supported)} if len(found.supported) else {}
    params = found.params if blocks else {}
    return dataclasses.replace(model, blocks=blocks, architecture=found.sizes, params=params)


def _canonical(
    model: Model,
    found: Candidate,
    rows: StandardizedRows,
    tame: MaskedMatrix,
    count: int | None,
) -> Candidate:
    """The supported factors, or `count` of them, by falling variance explained."""
    factors = encode_standardized(_with(model, found), rows.standard, rows.domain)[0]
    shares = tame.compute_variance_fractions(factors)
    on_noise = (found.effects[1] ** 2).sum(0)
    order = np.lexsort((-on_noise, -np.where(shares < _SLIGHT, 0, shares)))
    strongest = np.lexsort((-(found.effects**2).sum((0, 1)), ~found.supported))
    return _keep(found, order[np.isin(order, strongest[: count or found.supported.sum()])])


def _describe_effects(model: Model, found: Candidate, columns: np.ndarray) -> dict[str, Any]:
    def moved(effects: np.ndarray) -> dict[str, float]:
        largest = np.argsort(-np.abs(effects), kind="stable")[: (np.abs(effects) >= MOVED).sum()]
        return {columns[k]: round(float(effects[k]), 3) for k in largest}

    return {
        name: {
            "means": moved(found.effects[0, :, k]),
            "noise": moved(found.effects[1, :, k]),
            "supported": bool(found.supported[k]),
        }
        for k, name in enumerate(list_factor_names(model.blocks))
    }


def _describe(
    model: Model,
    found: Candidate | None,
    rows: StandardizedRows,
    tame: MaskedMatrix,
    factors: np.ndarray,
    count: int,
) -> dict[str, Any]:
    (name,), held = model.views, rows.held
    split = np.arange(len(rows.standard)) < held
    blocks = summary.describe_blocks(model.blocks, factors, {name: tame})
    columns, used = np.array(rows.scaling.columns, object), rows.scaling.projection > 0
    if found and blocks:
        blocks[0]["effects"] = _describe_effects(model, found, columns[used])
    view = {"rows": count, "columns": len(columns), "ignored_columns": list(columns[~rows.varying])}
    view["modelled_columns"] = int(used.sum())
    view["treatment"] = rows.filler.normalization.kind if rows.filler.normalizes_inputs else "plain"
    (r2,) = compute_held_out_r2(
        tame, [HeldOutScores(factors, split)], [np.arange(factors.shape[1])]
    )
    return {
        "blocks": blocks,
        "rows": {"all": count, "training": len(factors) - held, "held_out": held},
        "views": {name: view | {"held_out_r2": float(r2)}},
        "domains": dict(zip(model.domains, np.bincount(rows.domain).tolist(), strict=False)),
        "kind": found.name if found else None,
    }


def fit_single_view(
    matched: AlignedViews,
    seed: int,
    count: int | None,
    domain: Any,
    groups: Any,
    treatments: Mapping[str, str],
    settings: Settings | None,
    verbose: bool,
) -> Model:
    """What `gdrl_jax.fit` does with a single view."""
    if not isinstance(settings, TableSettings):
        settings = TableSettings(**(vars(settings) if settings else {}))
    ((name, table),) = matched.tables.items()
    known, places = encode_domains(domain, matched)
    rows = prepare_rows(matched, places, seed, settings.held_out, groups, treatments.get(name))
    size, columns = rows.standard.shape
    if count is not None:
        check_integer("factors", count)
        if count > min(columns, size - rows.held - 1):
            raise InputError(
                f"{table.source_name} has {size} rows and {columns} different columns that vary, "
                f"too few for {count} factors. Ask for fewer, or leave the number out."
            )
    devices = Devices.select().get_names()
    if columns < rows.varying.sum():
        note = f"it is very wide, so its factors come from the {columns} most telling columns"
        matched = matched._replace(tables={name: table.with_note(note)})
    if verbose:
        among = f" in {len(known)} domains" if known else ""
        start = f"Fitting {size} rows of {name!r}{among} on {', '.join(devices)}."
        log_progress("\n".join([*matched.collect_notes(), start]))

    tried = _candidates(rows, count, seed, settings, verbose)
    model, best = Model({}, {}, {name: rows.scaling}, {}, {}, known), None
    tame = rows.tame()
    if tried:
        best = _best(tried)
        best = _canonical(model, best, rows, tame, count)
        model = _with(model, best)
    factors = encode_standardized(model, rows.standard, rows.domain)[0]
    loadings = np.zeros((len(rows.scaling.columns), factors.shape[1]), np.float32)
    loadings[rows.varying] = tame.fit_coefficients(factors).T
    params = model.params | {"loadings": loadings}
    description = _describe(model, best, rows, tame, factors, len(matched.find_complete_rows())) | {
        "held_out_log_likelihood": {c.name: c.log_likelihood for c in tried},
        "devices": devices,
        "notes": matched.collect_notes(),
        **summary.describe_run(
            settings, seed, groups, {"factors": count, "treatments": treatments}
        ),
    }
    if best and rows.mostly_zero and best.name == "shared":
        description |= {"linear": True, "why_linear": "most cells are 0"}
    elif best:
        curves, kept = {f"{c.name} factors": c.course.checks for c in tried}, f"{best.name} factors"
        description["training"] = summary.describe_training(
            "held-out log-likelihood", best.course.steps, curves, kept
        )
    return dataclasses.replace(model, summary=description, params=params, imputer=rows.filler)
