"""Bar charts of scores, and scatter matrices of estimated against true factors."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure, SubFigure

from gdrl_jax.metrics import matched_correlations
from gdrl_jax.report.text import MCC_LABELS

_METHOD_COLOR = "#0072b2"
_CONTROL_COLOR = "#aaaaaa"
_MATCH_COLOR = "#009e73"
_MAX_FACTOR_COUNT = 6
_MAX_POINT_COUNT = 1500
_METRIC_LABELS = {
    "mcc": MCC_LABELS["mcc"],
    "mcc_within_domains": MCC_LABELS["mcc_within_domains"],
    "top1": "Top-1 accuracy",
}


class ScatterPanel(NamedTuple):
    """The data of one scatter matrix."""

    title: str
    estimated: np.ndarray  # [rows, estimated factors]
    true: np.ndarray  # [rows, true factors]


def draw_bars(results: pd.DataFrame, methods: Collection[str]) -> Figure:
    """Draw each method's mean score as a bar, with a dot per seed.

    Args:
        results: A results table. The first word of `setting` selects the panel, and the remainder
            is appended to the bar's label.
        methods: The methods to draw in color. The others are controls, and are gray.
    """
    rows = results[results["metric"].isin(_METRIC_LABELS)]
    setting_parts = rows["setting"].str.partition(" ")
    bar_labels = (rows["method"] + " " + setting_parts[2]).str.strip()
    rows = rows.assign(title=setting_parts[0], label=bar_labels)
    labels = list(dict.fromkeys(bar_labels))
    panels = rows.groupby(["title", "metric"], sort=False)

    figure = Figure((2.2 + 3.4 * len(panels), 1.1 + 0.3 * len(labels)), layout="constrained")
    axes_row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, ((title, metric), panel_rows) in zip(axes_row, panels, strict=True):
        for label, bar_rows in panel_rows.groupby("label"):
            y, values = labels.index(str(label)), bar_rows["value"]
            color = _METHOD_COLOR if bar_rows["method"].iloc[0] in methods else _CONTROL_COLOR
            axes.barh(y, values.mean(), color=color)
            axes.plot(values, np.full(len(values), y), ".", color="black", ms=3)
            axes.text(1.03, y, f"{values.mean():.3f}", va="center", size=9)
        axes.set(title=title, xlabel=_METRIC_LABELS[str(metric)], xlim=(0, 1.2))
        axes.set_xticks(np.linspace(0, 1, 6))
        axes.spines[["top", "right"]].set_visible(False)
    axes_row[0].set_yticks(range(len(labels)), labels, parse_math=False)
    axes_row[0].set_ylim(len(labels) - 0.4, -0.6)
    return figure


def _draw_scatter_matrix(figure: SubFigure, estimated: np.ndarray, true: np.ndarray) -> None:
    match_indices, correlations = map(np.asarray, matched_correlations(estimated, true))
    has_match = match_indices < estimated.shape[1]
    factor_count = min(true.shape[1], _MAX_FACTOR_COUNT)
    grid = figure.subplots(factor_count, factor_count, squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        if has_match[row]:
            x = true[:_MAX_POINT_COUNT, column]
            y = estimated[:_MAX_POINT_COUNT, match_indices[row]]
            axes.plot(x, y, ".", ms=1.5, alpha=0.4, color=_METHOD_COLOR, rasterized=True)
        axes.set(xticks=[], yticks=[])
        if row == column:
            axes.spines[:].set(color=_MATCH_COLOR, linewidth=2.5)
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
            text = f"{correlations[row]:.2f}"
            axes.text(0.05, 0.95, text, transform=axes.transAxes, va="top", bbox=box)
    for index in range(factor_count):
        match_label = f"found {match_indices[index] + 1}" if has_match[index] else "none"
        grid[-1, index].set_xlabel(f"true {index + 1}")
        grid[index, 0].set_ylabel(match_label)


def draw_scatter(panels: Sequence[ScatterPanel]) -> Figure:
    """Draw a scatter matrix per panel: the first six true factors against their best matches."""
    column_count = max(len(panels), 1)
    figure = Figure((6 * column_count, 6.2), layout="constrained")
    subfigures = figure.subfigures(1, column_count, squeeze=False, wspace=0.05)[0]
    for subfigure, panel in zip(subfigures, panels, strict=False):
        subfigure.suptitle(panel.title, weight="bold", parse_math=False)
        _draw_scatter_matrix(subfigure, panel.estimated, panel.true)
    return figure
