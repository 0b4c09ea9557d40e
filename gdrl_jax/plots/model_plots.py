"""Plots of a fitted model that need no data."""

import numpy as np
import pandas as pd

from gdrl_jax.errors import InputError, check_integer
from gdrl_jax.model import Model
from gdrl_jax.plots import summary_tables
from gdrl_jax.plots.grids import create_grid_figure, draw_heatmap
from gdrl_jax.plots.names import estimate_max_width, shorten_structure_names, truncate_name
from gdrl_jax.plots.style import (
    BLUE,
    GRAY,
    LIGHT_GRAY,
    ORANGE,
    ROW_HEIGHT,
    StyledFigure,
    create_figure,
    with_style,
)
from gdrl_jax.structure import build_edges, get_block_views

# The length of a stability bar at a correlation of 1, as a fraction of the column's width.
_MAX_BAR_LENGTH = 0.62


def _shorten_index(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(index=shorten_structure_names(model.blocks))


def _get_block_color(block_or_factor: str) -> str:
    return BLUE if len(get_block_views(block_or_factor)) > 1 else GRAY


@with_style
def blocks(model: Model) -> StyledFigure:
    """Plot the views that each block acts on, and its number of factors."""
    short_names, views = shorten_structure_names(model.blocks), model.views
    row_names = [short_names[block] for block in model.blocks]
    figure, axes = create_grid_figure(row_names, [*views, "factors"])
    has_edge = build_edges(dict.fromkeys(model.blocks, 1), views).T  # [blocks, views]
    rows, columns = np.nonzero(~has_edge)
    axes.scatter(columns, rows, s=14, c=LIGHT_GRAY, linewidth=0)
    for row, (block, dimension) in enumerate(model.blocks.items()):
        x = np.flatnonzero(has_edge[row])
        y = np.full(len(x), row)
        axes.plot(x, y, "o-", color=_get_block_color(block), markersize=8, linewidth=2)
        axes.text(len(views), row, str(dimension), ha="center", va="center", weight="bold")
    return figure


@with_style
def variance(model: Model, by: str = "block") -> StyledFigure:
    """Plot the fraction of each view's variance that each block or factor explains.

    Args:
        model: For a multi-view model, the fractions are measured on held-out rows.
        by: "block" or "factor". A single-view model is always plotted by factor.
    """
    if by not in ("block", "factor"):
        raise InputError(f"by must be 'block' or 'factor', not {by!r}.")
    if by == "block" and len(model.views) > 1:
        variance_explained = summary_tables.build_evidence_table(model, "held_out_r2")
    else:
        variance_explained = summary_tables.build_variance_table(model)
    max_value = np.nanmax(variance_explained.to_numpy(), initial=0.1)
    format_spec = "z.0%" if by == "block" else "z.1%"
    return draw_heatmap(_shorten_index(model, variance_explained), format_spec, max_value)


@with_style
def evidence(model: Model) -> StyledFigure:
    """Plot the held-out correlation of each view's estimate of a shared block with the others'."""
    correlations = summary_tables.build_evidence_table(model, "correlation")
    return draw_heatmap(_shorten_index(model, correlations), "z.2f", 1.0)


@with_style
def stability(model: Model) -> StyledFigure:
    """Plot each factor's mean correlation with its best match in the other runs."""
    table = summary_tables.build_stability_table(model)
    figure, axes = create_grid_figure(list(_shorten_index(model, table).index), ["agreement"], 3.2)
    colors = [
        _get_block_color(str(factor)) if is_stable else ORANGE
        for factor, is_stable in table["stable"].items()
    ]
    bar_lengths = _MAX_BAR_LENGTH * table["agreement"]
    axes.barh(np.arange(len(table)), bar_lengths, 0.7, left=-0.5, color=colors)
    for row, (agreement, is_stable) in enumerate(table[["agreement", "stable"]].to_numpy()):
        text = f"{agreement:.2f}" + ("" if is_stable else "  unstable")
        axes.text(_MAX_BAR_LENGTH * agreement - 0.48, row, text, va="center", size=8)
    return figure


@with_style
def loadings(model: Model, factor: str, top: int = 8) -> StyledFigure:
    """Plot the largest loadings of one factor, in each view that it acts on.

    Args:
        model: A fitted model.
        factor: The name of the factor, such as "protein+rna:1".
        top: The number of columns to show for each view.
    """
    check_integer("top", top)
    view_loadings = summary_tables.select_top_loadings(model.loadings, factor, top)
    bar_names = [
        f"{truncate_name(column)}  ({truncate_name(view, 16)})"
        for view, column_loadings in view_loadings.items()
        for column in column_loadings.index
    ]
    values = np.concatenate([[], *view_loadings.values()])
    bar_counts = [len(column_loadings) for column_loadings in view_loadings.values()]
    view_offsets = np.repeat(np.arange(len(view_loadings)) / 2, bar_counts)  # half a row per view
    positions = np.arange(len(bar_names)) + view_offsets

    width = 3.2 + estimate_max_width(bar_names)
    height = 0.9 + 0.8 * ROW_HEIGHT * positions.max(initial=1)
    figure, axes = create_figure(width, height)
    axes.barh(positions, values, 0.75, color=np.where(values > 0, BLUE, ORANGE))
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(positions, bar_names)
    axes.set_ylim(positions.max(initial=0) + 0.7, -0.7)
    axes.set(title=shorten_structure_names(model.blocks)[factor], xlabel="loading")
    axes.locator_params("x", nbins=5)
    axes.spines["left"].set_visible(False)
    axes.tick_params("y", length=0)
    return figure
