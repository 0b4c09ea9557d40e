"""Block structures, drawn as bipartite graphs from blocks to views."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdrl_jax.structure import collect_views, get_block_views, sort_blocks

_CORRECT_COLOR = "#0072b2"
_INCORRECT_COLOR = "#d55e00"
_VIEW_COLOR = "#444444"
_CENTERED_TEXT: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}


class StructurePanel(NamedTuple):
    """A structure to draw, with its title."""

    title: str
    structure: Mapping[str, int]


def draw_arrow(
    axes: Axes,
    start: tuple[float, float],
    end: tuple[float, float],
    color: str,
    *,
    start_margin: float = 0,
    end_margin: float = 0,
    **style: Any,
) -> None:
    """Draw an arrow from `start` to `end`, in data coordinates.

    The margins shorten it at each end, in points. `style` overrides Matplotlib's `arrowprops`.
    """
    defaults = {"arrowstyle": "-|>", "color": color, "shrinkA": start_margin, "shrinkB": end_margin}
    axes.annotate("", end, start, arrowprops=defaults | style, zorder=4)


def _draw_structure(
    axes: Axes,
    structure: Mapping[str, int],
    true_structure: Mapping[str, int],
    all_blocks: Sequence[str],
) -> None:
    """Draw one graph. Positions depend only on `all_blocks`, so that the panels line up."""
    views = collect_views(all_blocks)
    view_x = {view: (index + 0.5) / len(views) for index, view in enumerate(views)}

    def compute_mean_view_x(block: str) -> float:
        return float(np.mean([view_x[view] for view in get_block_views(block)]))

    # Blocks are ordered by the mean position of their views, so that few edges cross.
    for index, block in enumerate(sorted(all_blocks, key=compute_mean_view_x)):
        dim, true_dim = structure.get(block, 0), true_structure.get(block, 0)
        if not dim and not true_dim:
            continue
        x = (index + 0.5) / len(all_blocks)
        color = _CORRECT_COLOR if dim == true_dim else _INCORRECT_COLOR
        line_style = "-" if dim else ":"
        for view in get_block_views(block):
            axes.plot([x, view_x[view]], [1, 0], line_style, color=color, lw=1.3, zorder=1)
        axes.scatter(x, 1, s=650, color=color, zorder=2)
        axes.text(x, 1, str(dim), color="white", weight="bold", size=12, **_CENTERED_TEXT)
        axes.text(x, 1.24, block, size=9, **_CENTERED_TEXT)
    for view, x in view_x.items():
        box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": _VIEW_COLOR}
        axes.text(x, 0, view, size=11, bbox=box, **_CENTERED_TEXT)
    axes.set(xlim=(0, 1), ylim=(-0.2, 1.4))
    axes.set_axis_off()


def draw_structures(
    panels: Sequence[StructurePanel], true_structure: Mapping[str, int] | None = None
) -> Figure:
    """Draw a graph per panel. A block is orange if its dimension differs from `true_structure`."""
    panel_blocks = {block for panel in panels for block in panel.structure}
    all_blocks = sort_blocks(panel_blocks | set(true_structure or {}))
    block_width = max([0.8, *(0.085 * len(block) for block in all_blocks)])
    width = max(5.0, len(all_blocks) * block_width)
    figure = Figure(figsize=(width, 2.4 * len(panels)), layout="constrained")
    for number, (title, structure) in enumerate(panels, 1):
        axes = figure.add_subplot(len(panels), 1, number)
        _draw_structure(axes, structure, true_structure or structure, all_blocks)
        axes.set_title(title, loc="left", size=11, weight="bold", parse_math=False)
    return figure
