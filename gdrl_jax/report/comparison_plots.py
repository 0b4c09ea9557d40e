"""Plots that compare multi-view methods, from a results table.

A line or dot is the mean over seeds, and a band or bar spans the minimum to the maximum.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdrl_jax.report.text import select_final_rows
from gdrl_jax.structure import sort_blocks

_PALETTE = ("#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#6a51a3")
_FIXED_COLORS = {"default": "#009e73", "CCA": "#666666"}  # by method
_METRIC_LABELS = {"equivalence": "Identification R2", "independence": "Independence R2"}
_DODGE_WIDTH = 0.6  # the horizontal range over which the dots of one block are spread


class _Series(NamedTuple):
    label: str
    color: str
    statistics: pd.DataFrame  # the columns mean, min and max over seeds


class _Panel(NamedTuple):
    axes: Axes
    rows: pd.DataFrame  # of one metric and one data set


def _format_labels(results: pd.DataFrame) -> pd.Series:
    return results["method"] + ", " + results["setting"]


def _assign_styles(results: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Add the columns `label` and `color`."""
    palette_labels = labels[~results["method"].isin(_FIXED_COLORS)].unique()
    palette = dict(zip(palette_labels, np.resize(_PALETTE, len(palette_labels)), strict=True))
    colors = results["method"].map(_FIXED_COLORS).fillna(labels.map(palette))
    return results.assign(label=labels, color=colors)


def _iter_series(rows: pd.DataFrame, index_column: str) -> Iterator[_Series]:
    for (label, color), label_rows in rows.groupby(["label", "color"], sort=False):
        statistics = label_rows.groupby(index_column)["value"].agg(["mean", "min", "max"])
        yield _Series(str(label), str(color), statistics)


def _draw_bands(axes: Axes, rows: pd.DataFrame, x_column: str) -> None:
    """Draw a curve for each label with values in `x_column`, and a dashed line for each other."""
    rows = rows.assign(x=pd.to_numeric(rows[x_column]))
    curve_rows = rows.dropna(subset="x")
    for label, color, statistics in _iter_series(curve_rows, "x"):
        axes.plot(statistics["mean"], marker=".", label=label, color=color)
        axes.fill_between(
            statistics.index, statistics["min"], statistics["max"], color=color, alpha=0.2, lw=0
        )
    constant_rows = rows[~rows["label"].isin(curve_rows["label"])]
    for label, color, statistics in _iter_series(constant_rows, "label"):
        mean, minimum, maximum = statistics.iloc[0]
        axes.axhline(mean, ls="--", label=label, color=color)
        axes.axhspan(minimum, maximum, color=color, alpha=0.12, lw=0)


def _create_panels(results: pd.DataFrame, metrics: Sequence[str]) -> tuple[Figure, list[_Panel]]:
    """Create a figure with a row of panels per metric and a column per data set."""
    datasets = results["dataset"].unique()
    figure = Figure((2.4 + 4.2 * len(datasets), 0.3 + 3.3 * len(metrics)), layout="constrained")
    grid = figure.subplots(len(metrics), len(datasets), squeeze=False)
    panels = []
    for (row, column), axes in np.ndenumerate(grid):
        metric, dataset = metrics[row], datasets[column]
        axes.set(title=dataset if row == 0 else "", ylabel=_METRIC_LABELS[metric])
        axes.spines[["top", "right"]].set_visible(False)
        is_selected = (results["metric"] == metric) & (results["dataset"] == dataset)
        panels.append(_Panel(axes, results[is_selected]))
    return figure, panels


def _add_legend(figure: Figure) -> None:
    handles_by_label: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handles_by_label.update(zip(labels, handles, strict=True))
    figure.legend(
        handles_by_label.values(), handles_by_label.keys(), loc="outside right upper", frameon=False
    )


def draw_curves(results: pd.DataFrame) -> Figure:
    """Plot both R2 scores by training step. A method without checkpoints is a dashed line."""
    styled_rows = _assign_styles(results, _format_labels(results))
    figure, panels = _create_panels(styled_rows, list(_METRIC_LABELS))
    for axes, rows in panels:
        _draw_bands(axes, rows[rows["block"] == ""], "step")
        axes.set(xlabel="step", ylim=(None, 1.005))
        axes.locator_params("x", nbins=5)
    _add_legend(figure)
    return figure


def draw_dimensions(results: pd.DataFrame) -> Figure:
    """Plot the equivalence R2 by given dimension. A method without `dim=N` is a dashed line."""
    final_rows = select_final_rows(results)
    dims = final_rows["setting"].str.extract(r"dim=(\d+)")[0]
    labels = final_rows["method"].where(dims.notna(), _format_labels(final_rows))
    styled_rows = _assign_styles(final_rows, labels).assign(dim=dims)
    figure, panels = _create_panels(styled_rows, ["equivalence"])
    for axes, rows in panels:
        _draw_bands(axes, rows[rows["block"] == ""], "dim")
        axes.set(xlabel="given dimension", xticks=dims.dropna().astype(int).unique())
    _add_legend(figure)
    return figure


def draw_blocks(results: pd.DataFrame) -> Figure:
    """Plot each block's equivalence R2, with a dot per method and setting."""
    final_rows = select_final_rows(results)
    styled_rows = _assign_styles(final_rows, _format_labels(final_rows))
    figure, panels = _create_panels(styled_rows, ["equivalence"])
    for axes, rows in panels:
        blocks = sort_blocks(set(rows["block"]) - {""})
        all_series = list(_iter_series(rows[rows["block"] != ""], "block"))
        for index, (label, color, statistics) in enumerate(all_series):
            x = np.arange(len(blocks)) + _DODGE_WIDTH * ((index + 0.5) / len(all_series) - 0.5)
            statistics = statistics.reindex(blocks)
            axes.plot(x, statistics["mean"], "o", ms=4, label=label, color=color)
            axes.vlines(x, statistics["min"], statistics["max"], color=color)
        axes.set_xticks(range(len(blocks)), blocks, parse_math=False)
        axes.set(xlabel="block")
    _add_legend(figure)
    return figure
