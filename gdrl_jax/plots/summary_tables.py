"""Tables of the statistics in `Model.summary`, for the plots and the report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gdrl_jax.errors import InputError, format_names
from gdrl_jax.model import Model
from gdrl_jax.structure import format_block_name, list_factor_names


def check_plottable(model: Model) -> None:
    """Raise an `InputError` if the format of `model` predates the statistics that plots show."""
    model.require_full_format("A plot or report")


def get_block_summaries(model: Model) -> dict[str, Mapping[str, Any]]:
    """Return the entries of `model.summary["blocks"]` by block name."""
    check_plottable(model)
    return {format_block_name(block["views"]): block for block in model.summary["blocks"]}


def _build_view_table(model: Model, rows: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """Return `[rows, views]`, with NaN for the views that a row lacks."""
    return pd.DataFrame(list(rows.values()), list(rows), model.views, float)


def build_evidence_table(model: Model, statistic: str) -> pd.DataFrame:
    """Return `[blocks, views]` of one statistic of the association tests.

    Args:
        model: A fitted model.
        statistic: A key of a block's `evidence`, such as "held_out_r2" or "correlation". Blocks
            without it are left out.
    """
    rows = {}
    for name, block in get_block_summaries(model).items():
        tests = block.get("evidence", {})
        if row := {view: test[statistic] for view, test in tests.items() if statistic in test}:
            rows[name] = row
    return _build_view_table(model, rows)


def build_variance_table(model: Model) -> pd.DataFrame:
    """Return `[factors, views]` of variance explained: held-out, for a multi-view model."""
    key = "held_out_variance_explained" if len(model.views) > 1 else "variance_explained"
    rows = {
        factor: {view: variance_explained[view] for view in block["views"]}
        for block in get_block_summaries(model).values()
        for factor, variance_explained in block[key].items()
    }
    return _build_view_table(model, rows)


def build_stability_table(model: Model) -> pd.DataFrame:
    """Return `agreement`, `found` and `stable` for each factor whose stability was measured."""
    rows = {
        factor: stability
        for block in get_block_summaries(model).values()
        for factor, stability in block.get("stability", {}).get("factors", {}).items()
        if stability["stable"] is not None
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["agreement", "found", "stable"])


def select_top_loadings(
    loadings: pd.DataFrame, factor: str, column_count: int
) -> dict[str, pd.Series]:
    """Select the nonzero loadings of largest magnitude of one factor.

    Args:
        loadings: `Model.loadings`.
        factor: The name of the factor.
        column_count: The maximum number of loadings for each view.

    Returns:
        For each view that the factor acts on, its loadings by column, in descending magnitude.
    """
    if factor not in loadings:
        raise InputError(f"There is no factor {factor!r}, only {format_names(loadings, 8)}.")
    nonzero = loadings[factor][loadings[factor] != 0]
    ranked = nonzero.iloc[(-nonzero.abs()).argsort(kind="stable")]
    entry_views = ranked.index.get_level_values("view")
    return {
        view: ranked[entry_views == view][:column_count].droplevel("view")
        for view in loadings.index.unique("view")
        if view in entry_views
    }


def rank_factors(model: Model) -> list[str]:
    """Return the factor names: shared before private, then by descending variance explained.

    The factors of a single-view model keep their order.
    """
    if len(model.views) == 1:
        return list_factor_names(model.blocks)
    variance_explained = build_variance_table(model)
    is_shared = variance_explained.count(axis=1) > 1
    sort_keys = pd.DataFrame({"is_shared": is_shared, "total": variance_explained.sum(axis=1)})
    return list(sort_keys.sort_values(["is_shared", "total"], ascending=False, kind="stable").index)
