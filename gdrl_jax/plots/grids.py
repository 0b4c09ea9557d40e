"""Figures that are laid out as a table, with named rows and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gdrl_jax.plots.names import estimate_max_width, truncate_name
from gdrl_jax.plots.style import GRAY, ROW_HEIGHT, StyledFigure

_MAX_COLUMN_NAME_LENGTH = 24
_BOTTOM_MARGIN = 0.1  # inches
_WHITE_TEXT_THRESHOLD = 0.6  # the color intensity above which black text is hard to read


def create_grid_figure(
    row_names: Sequence[str], column_names: Sequence[str], column_width: float = 0.57
) -> tuple[StyledFigure, Axes]:
    """Create a figure in which row `i` and column `j` are centered at `x = j, y = i`.

    Args:
        row_names: Shown on the left, from the top down.
        column_names: Shown on top, and rotated if they are wider than a column.
        column_width: In inches.
    """
    column_names = [truncate_name(name, _MAX_COLUMN_NAME_LENGTH) for name in column_names]
    row_count, column_count = max(len(row_names), 1), max(len(column_names), 1)
    grid_width, grid_height = column_width * column_count, ROW_HEIGHT * row_count

    left_margin, right_margin, top_margin = 0.25 + estimate_max_width(row_names), 0.2, 0.3
    header_style: dict[str, Any] = {"ha": "center"}
    if estimate_max_width(column_names) > column_width - 0.04:
        header_style = {"rotation": 40, "ha": "left", "rotation_mode": "anchor"}
        right_margin += 0.7 * estimate_max_width(column_names[-2:])
        top_margin += 0.68 * estimate_max_width(column_names)

    # A manual layout gives the entries the same size in all plots.
    width = left_margin + grid_width + right_margin
    height = top_margin + grid_height + _BOTTOM_MARGIN
    figure = StyledFigure((width, height))
    axes = figure.add_axes(
        (left_margin / width, _BOTTOM_MARGIN / height, grid_width / width, grid_height / height)
    )
    # Text artists, since tick labels take five times as long to create and draw.
    for column, name in enumerate(column_names):
        axes.text(column, -0.75, name, va="bottom", **header_style)
    for row, name in enumerate(row_names):
        axes.text(-0.5 - 0.08 / column_width, row, name, ha="right", va="center")
    axes.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
    axes.set_axis_off()
    return figure, axes


def draw_heatmap(
    table: pd.DataFrame,
    format_spec: str,
    max_value: float,
    is_significant: np.ndarray | bool = True,
) -> StyledFigure:
    """Draw a heatmap that is annotated with its values.

    Args:
        table: `[rows, columns]`. NaN entries are left blank.
        format_spec: The format of the annotations, as `format` takes it.
        max_value: The value that gets the darkest color.
        is_significant: `[rows, columns]`. Other entries get gray text and the lightest color.
    """
    figure, axes = create_grid_figure(list(table.index), list(table.columns))
    values = table.to_numpy(float)
    significance_mask = np.broadcast_to(is_significant, values.shape)
    intensities = np.where(significance_mask, values.clip(0) / max_value, 0)
    intensities = np.where(np.isnan(values), np.nan, intensities)
    if values.size:
        row_edges, column_edges = (np.arange(count + 1) - 0.5 for count in values.shape)
        axes.pcolormesh(
            column_edges,
            row_edges,
            intensities,
            cmap="Blues",
            vmin=-0.06,
            vmax=1.1,
            edgecolors="white",
            linewidth=1,
        )
    for (row, column), value in np.ndenumerate(values):
        if np.isnan(value):
            continue
        if significance_mask[row, column]:
            color = "white" if intensities[row, column] > _WHITE_TEXT_THRESHOLD else "black"
        else:
            color = GRAY
        text = format(value, format_spec)
        axes.text(column, row, text, ha="center", va="center", color=color, size=8)
    return figure
