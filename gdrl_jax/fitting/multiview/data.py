"""The rows of a fit, and each view's likelihood before any factor is added."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.table import Table
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.factor_analysis import ViewSample
from gdrl_jax.fitting.preprocessing.columns import find_duplicate_columns, validate_view
from gdrl_jax.fitting.preprocessing.rows import (
    encode_groups,
    order_by_group,
    select_sample_size,
    shuffle_rows,
    validate_pairing,
)
from gdrl_jax.likelihoods import LIKELIHOODS, selection
from gdrl_jax.likelihoods.treatments import KINDS, LOG_KINDS
from gdrl_jax.models.measurement import Measurement, split_missing
from gdrl_jax.models.normalization import check_support

_TREATMENTS_BY_LIKELIHOOD = {
    "gaussian": ("plain", "tails", "log", "proportions"),
    "negative_binomial": ("counts",),
    "bernoulli": ("binary",),
    "categorical": ("binary",),
}


class FitData(NamedTuple):
    """The rows in a random order that ignores the input's, and a sample of them in memory."""

    aligned: AlignedViews
    rows: np.ndarray  # indices into `aligned.ids`, with the rows of a group adjacent
    groups: np.ndarray  # for each of `rows`, ascending
    is_sampled: np.ndarray  # for each of `rows`
    views: list[ViewSample]
    measurements: list[Measurement]


def _select_treatment(
    table: Table, x: np.ndarray, treatment: str | None, likelihood: str | None
) -> str:
    if likelihood not in (None, *_TREATMENTS_BY_LIKELIHOOD):
        choices = format_names(_TREATMENTS_BY_LIKELIHOOD, 9)
        raise InputError(f"{likelihood!r} is not a likelihood. Choose from {choices}.")
    allowed = _TREATMENTS_BY_LIKELIHOOD[likelihood] if likelihood else KINDS
    if treatment:
        if treatment not in allowed:
            raise InputError(
                f"{table.source_name}: the likelihood {likelihood!r} goes with the treatment "
                f"{format_names(allowed, 9)}, not {treatment!r}."
            )
        return treatment
    selected = selection.select_treatment(x)
    if selected in LOG_KINDS and (table.stored_values < 0).any():  # beyond the sample
        selected = "plain"
    if selected in allowed:
        return selected
    return "log" if (selected, likelihood) == ("counts", "gaussian") else allowed[0]


def _build_measurement(
    table: Table, x: np.ndarray, treatment: str | None, likelihood: str | None
) -> Measurement:
    is_discrete = likelihood in ("bernoulli", "categorical")
    is_variable = validate_view(table, x, treatment or ("binary" if is_discrete else None))
    treatment = _select_treatment(table, x[:, is_variable], treatment, likelihood)
    check_support(table, treatment)
    name = likelihood or selection.select_likelihood(x[:, is_variable], treatment)
    if name == "categorical" and (np.nansum(x, 1) > 1).any():
        raise InputError(
            f"{table.source_name} is to be categorical, but has a row with several 1s."
        )
    params = selection.initialize_params(x, name, treatment)
    if "is_binary" in params:
        params["is_binary"] &= is_variable
    empty = np.zeros((0, x.shape[1]), np.float32)
    is_used = is_variable & ~_find_duplicates(x)
    return Measurement(LIKELIHOODS[name], treatment, params, empty.sum(0), empty, is_used)


def _find_duplicates(x: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that are an affine function of an earlier one."""
    x = x - np.nan_to_num(np.fmin.reduce(x))
    centered = np.nan_to_num(x - np.nansum(x, 0) / (~np.isnan(x)).sum(0).clip(1))
    centered /= np.abs(centered).max(0).clip(np.finfo(float).tiny)
    return find_duplicate_columns(centered)


def prepare_data(
    aligned: AlignedViews,
    groups: Any,
    treatments: Mapping[str, str],
    likelihoods: Mapping[str, str],
) -> FitData:
    """Validate the views, order their rows, and choose each view's likelihood."""
    is_present = validate_pairing(aligned)
    shuffled = shuffle_rows(aligned, np.flatnonzero(is_present.any(1)), 0)
    rows, row_groups = order_by_group(shuffled, encode_groups(aligned, groups))
    # Each view contributes its own rows, so one that few rows have is not thinned with the rest.
    sample_size = select_sample_size(aligned, constants.MAX_SAMPLE_ROW_COUNT)
    queue = np.random.default_rng(0).permutation(rows)
    is_sampled = np.isin(
        rows, np.concatenate([queue[x[queue]][:sample_size] for x in is_present.T])
    )
    is_sampled[: min(constants.VALIDATION_ROW_COUNT_RANGE[1], sample_size // 4)] = True
    views, measurements = [], []
    for name, table in aligned.tables.items():
        has_view, x = aligned.take_view_rows(name, rows[is_sampled], table.values.shape[1])
        measurement = _build_measurement(table, x, treatments.get(name), likelihoods.get(name))
        values = measurement.normalize(x)
        is_observed = ~np.isnan(values).all(1)
        views.append(
            ViewSample(np.flatnonzero(has_view)[is_observed], *split_missing(values[is_observed]))
        )
        measurements.append(measurement)
    return FitData(aligned, rows, row_groups, is_sampled, views, measurements)
