"""A causal graph and its reduction, as text and as a figure."""

import itertools
import textwrap
from collections.abc import Hashable, Iterable, Mapping

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdrl_jax.intersections.reduction import Reduction
from gdrl_jax.report.graph_layout import GraphLayout, compute_layout
from gdrl_jax.report.structure_plots import draw_arrow
from gdrl_jax.report.text import format_table
from gdrl_jax.structure import find_superset_blocks, format_structure, get_block_views

_BLOCK_FILLS = (
    "#9ecae1",
    "#fdd49e",
    "#a1d99b",
    "#f4b6d2",
    "#cbb8e8",
    "#f5f09a",
    "#99e0d8",
    "#e7b08f",
)
_OBSERVED_FILL = "#444444"
_DROPPED_FILL = "none"
_OUTLINE_COLOR = "#444444"
_DROPPED_COLOR = "#999999"
_EDGE_COLOR = "#666666"
_LABEL_LINE_LENGTH = 14
_MAX_FIGURE_INCHES = 60


def _format_nodes(nodes: Iterable[Hashable]) -> str:
    return ", ".join(map(str, nodes))


def describe_reduction(reduction: Reduction) -> str:
    """Tabulate the blocks that the observed nodes identify, and list the unidentified nodes."""
    rows: list[list[object]] = [["block", "factors", "variables", "identified"]]
    for block, nodes in reduction.blocks.items():
        supersets = find_superset_blocks(block, reduction.blocks)
        condition = f"given {_format_nodes(supersets)}" if supersets else "unconditionally"
        rows.append([block, reduction.structure[block], _format_nodes(nodes), condition])
    merged_nodes = [nodes for nodes in reduction.blocks.values() if len(nodes) > 1]
    notes = {
        "Merged (same observed descendants)": "; ".join(map(_format_nodes, merged_nodes)),
        "Dropped (no observed descendant)": _format_nodes(reduction.dropped),
        "Not identified (unobserved, with parents)": _format_nodes(reduction.unfolded),
        "Structure": format_structure(reduction.structure),
    }
    paragraphs = [
        "If the observed nodes jointly determine their exogenous ancestors, they identify each\n"
        "of these blocks up to an invertible map.",
        format_table(rows, left_aligned=(0, 2, 3)),
        "\n".join(f"{label}: {text}" for label, text in notes.items() if text),
    ]
    return "\n\n".join(paragraphs)


def _draw_graph(axes: Axes, layout: GraphLayout, fills: Mapping[Hashable, str], title: str) -> None:
    patches = {}
    for node, label in layout.labels.items():
        fill = fills.get(node, "white")
        text_color = {_OBSERVED_FILL: "white", _DROPPED_FILL: _DROPPED_COLOR}.get(fill, "black")
        box = {"boxstyle": "round,pad=0.45", "facecolor": fill, "edgecolor": _OUTLINE_COLOR}
        if fill == _DROPPED_FILL:
            box |= {"linestyle": "--", "edgecolor": _DROPPED_COLOR}
        x, y = layout.positions[node]
        text = axes.text(x, y, label, color=text_color, bbox=box, parse_math=False)
        text.set(ha="center", va="center", size=10)
        patches[node] = text.get_bbox_patch()
    for start, end in layout.graph.edges:
        draw_arrow(
            axes,
            layout.positions[start],
            layout.positions[end],
            _EDGE_COLOR,
            arrowstyle="-|>" if end in patches else "-",  # no arrowhead at a dummy node
            patchA=patches.get(start),
            patchB=patches.get(end),
        )
    axes.set(xlim=(0, 1), ylim=(layout.layer_count - 1 + 0.4, -0.4))
    axes.set_title(title, loc="left", size=11, weight="bold")
    axes.set_axis_off()


def draw_reduction(reduction: Reduction) -> Figure:
    """Draw the causal graph above the reduced graph.

    Each exogenous variable has the color of its block, or a dashed outline if it is dropped.
    """
    blocks, observed = reduction.blocks, reduction.observed
    labels = {
        node: textwrap.fill(str(node), _LABEL_LINE_LENGTH, break_long_words=False)
        for node in reduction.graph
    }
    # A private block has the name of its view, so a block's node is the tuple `(block,)`.
    block_labels: dict[Hashable, str] = {
        (block,): ",\n".join(labels[node] for node in nodes) for block, nodes in blocks.items()
    }
    view_labels: dict[Hashable, str] = {str(node): labels[node] for node in observed}
    reduced_edges = [((block,), view) for block in blocks for view in get_block_views(block)]
    causal_layout = compute_layout(reduction.graph, observed, labels)
    reduced_layout = compute_layout(
        nx.DiGraph(reduced_edges), view_labels, block_labels | view_labels
    )

    fills: dict[Hashable, str] = dict.fromkeys(reduction.dropped, _DROPPED_FILL)
    for (block, nodes), fill in zip(blocks.items(), itertools.cycle(_BLOCK_FILLS)):
        fills |= dict.fromkeys([(block,), *nodes], fill)
    fills |= dict.fromkeys([*observed, *view_labels], _OBSERVED_FILL)

    extra_line_count = max(label.count("\n") for label in block_labels.values())
    heights = [causal_layout.layer_count, 2.2 + 0.3 * extra_line_count]
    width = max(6, causal_layout.width_inches, reduced_layout.width_inches)
    size = np.minimum((width, sum(heights)), _MAX_FIGURE_INCHES)
    figure = Figure(tuple(size), layout="constrained")
    top, bottom = figure.subplots(2, height_ratios=heights)
    _draw_graph(top, causal_layout, fills, "Causal graph, with the observed nodes dark")
    _draw_graph(
        bottom, reduced_layout, fills, "Reduced graph: each block above the views that it reaches"
    )
    return figure
