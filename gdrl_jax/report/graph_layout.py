"""Layered (Sugiyama) layout of a directed acyclic graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

_NODE_MARGIN_INCHES = 0.4
_CHARACTER_INCHES = 0.085
_SWEEP_COUNT = 3  # passes down and up the layers that reorder the nodes


class _DummyNode(NamedTuple):
    """The point where a long edge crosses a layer. Its width keeps the edge off the real nodes."""

    edge: tuple[Hashable, Hashable]
    depth: int


class GraphLayout(NamedTuple):
    """The positions of a graph's nodes."""

    graph: nx.DiGraph  # with dummy nodes, so that every edge joins adjacent layers
    positions: dict[Hashable, tuple[float, int]]  # x from 0 to 1, and the layer from the top
    labels: Mapping[Hashable, str]  # of the real nodes
    width_inches: float
    layer_count: int


def _assign_depths(graph: nx.DiGraph, observed: Iterable[Hashable]) -> dict[Hashable, int]:
    """Put observed leaves in the last layer, and each root just above its highest child."""
    generations = enumerate(nx.topological_generations(graph))
    depths = {node: depth for depth, nodes in generations for node in nodes}
    max_depth = max(depths.values())
    depths |= {node: max_depth for node in observed if not graph.out_degree[node]}
    for node in graph:
        if graph.out_degree[node] and not graph.in_degree[node]:
            depths[node] = min(depths[child] for child in graph[node]) - 1
    return depths


def _insert_dummy_nodes(graph: nx.DiGraph, depths: Mapping[Hashable, int]) -> nx.DiGraph:
    layered_graph: nx.DiGraph = nx.create_empty_copy(graph)
    for parent, child in graph.edges:
        crossed_depths = range(depths[parent] + 1, depths[child])
        dummy_nodes = [_DummyNode((parent, child), depth) for depth in crossed_depths]
        nx.add_path(layered_graph, [parent, *dummy_nodes, child])
    return layered_graph


def _estimate_width_inches(label: str) -> float:
    return _NODE_MARGIN_INCHES + _CHARACTER_INCHES * max(map(len, label.split("\n")))


def _compute_x_positions(
    graph: nx.DiGraph, layers: Sequence[list[Hashable]], widths: Mapping[Hashable, float]
) -> dict[Hashable, float]:
    """Sort each of `layers` in place by the barycenter heuristic, so that few edges cross."""
    x_positions = dict.fromkeys(graph, 0.5)

    def compute_barycenter(node: Hashable) -> float:
        neighbors = list(nx.all_neighbors(graph, node)) or [node]
        return float(np.mean([x_positions[neighbor] for neighbor in neighbors]))

    for layer in [*layers, *reversed(layers)] * _SWEEP_COUNT:
        layer.sort(key=compute_barycenter)
        layer_widths = np.array([widths[node] for node in layer])
        centers = (layer_widths.cumsum() - layer_widths / 2) / layer_widths.sum()
        x_positions |= zip(layer, centers, strict=True)
    return x_positions


def compute_layout(
    graph: nx.DiGraph, observed: Iterable[Hashable], labels: Mapping[Hashable, str]
) -> GraphLayout:
    """Arrange a graph in layers, with causes above effects.

    Args:
        graph: A directed acyclic graph.
        observed: The nodes that go in the last layer, unless they have children.
        labels: The text of each node, which determines its width.
    """
    depths = _assign_depths(graph, observed)
    layered_graph = _insert_dummy_nodes(graph, depths)
    depths |= {node: node.depth for node in layered_graph if isinstance(node, _DummyNode)}
    layer_count = max(depths.values()) + 1
    layers = [
        [node for node in layered_graph if depths[node] == depth] for depth in range(layer_count)
    ]
    widths = {node: _estimate_width_inches(labels.get(node, "")) for node in layered_graph}
    x_positions = _compute_x_positions(layered_graph, layers, widths)
    positions = {node: (x_positions[node], depths[node]) for node in layered_graph}
    width_inches = max(sum(widths[node] for node in layer) for layer in layers)
    return GraphLayout(layered_graph, positions, labels, width_inches, layer_count)
