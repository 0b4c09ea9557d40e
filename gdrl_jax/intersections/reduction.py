"""Reduction of a causal graph to the blocks that its observed nodes identify.

The graph's *exogenous* variables, those with no parent, are independent. Two of them with the same
observed descendants are indistinguishable, so they merge into one block. One with no observed
descendant is dropped. The result is a powerset bipartite graph, with an edge from each block to
each of its views.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import networkx as nx

from gdrl_jax.data.alignment import check_view_name
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.structure import Structure, format_block_name, sort_blocks

Nodes = tuple[Hashable, ...]


class Reduction(NamedTuple):
    """The result of `reduce_graph`.

    Attributes:
        blocks: The exogenous variables that merge into each block.
        structure: Each block's dimension, for `gdrl_jax.fit` or `synthetic.blocks`.
        dropped: The exogenous variables with no observed descendant.
        unfolded: The unobserved nodes that have parents. They are absorbed into the mixing
            functions, or removed.
        observed: The observed nodes. Each is a view, named `str(node)`.
        graph: The causal graph, including any added noise nodes.
    """

    blocks: dict[str, Nodes]
    structure: Structure
    dropped: Nodes
    unfolded: Nodes
    observed: Nodes
    graph: nx.DiGraph


def _format_path(nodes: Iterable[Hashable]) -> str:
    return " -> ".join(map(str, nodes))


def _convert_to_digraph(graph: Any) -> nx.DiGraph:
    """Return a new graph, so that adding noise nodes never modifies the caller's."""
    if isinstance(graph, nx.Graph):
        if not graph.is_directed():
            raise InputError("graph is undirected. Pass a DiGraph with edges from cause to effect.")
        return nx.DiGraph(graph)
    digraph: nx.DiGraph = nx.DiGraph()
    for edge in graph:
        if not isinstance(edge, tuple | list) or len(edge) != 2:
            raise InputError(f"{edge!r} is not an edge. Pass pairs, such as [('cause', 'effect')].")
        digraph.add_edge(*edge)
    return digraph


def _check_observed_nodes(graph: nx.DiGraph, observed: Nodes) -> None:
    if not observed:
        raise InputError("No node is observed. Name at least one in observed.")
    if unknown := [node for node in observed if node not in graph]:
        raise InputError(
            f"The graph has no node {format_names(unknown)}, only {format_names(graph, 20)}."
        )
    names = list(map(str, observed))
    for name in names:
        check_view_name(name)
        if names.count(name) > 1:
            raise InputError(f"{name!r} is observed twice. Name each node once.")


def _check_acyclic(graph: nx.DiGraph) -> None:
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [edge[0] for edge in nx.find_cycle(graph)]
        raise InputError(
            f"The graph has the cycle {_format_path([*cycle, cycle[0]])}. Remove one of its edges."
        )


def _check_no_path_between(graph: nx.DiGraph, observed: Nodes) -> None:
    for source in observed:
        paths = nx.single_source_shortest_path(graph, source)
        targets = [target for target in observed if target != source and target in paths]
        if targets:
            shortest_path = min((paths[target] for target in targets), key=len)
            raise InputError(
                f"One observed node causes another, along {_format_path(shortest_path)}. "
                "The identifiability theory excludes this. Leave one of the two unobserved."
            )


def _add_noise_nodes(graph: nx.DiGraph) -> None:
    endogenous_nodes = [node for node, parent_count in graph.in_degree if parent_count]
    for node in endogenous_nodes:
        noise_node = f"noise of {node}"
        if noise_node in graph:
            raise InputError(
                f"The graph already has a node {noise_node!r}. Rename it, or add no noise."
            )
        graph.add_edge(noise_node, node)


def _check_dims(dims: Mapping[Hashable, int], exogenous_nodes: Nodes) -> None:
    for node, dim in dims.items():
        if node not in exogenous_nodes:
            raise InputError(
                f"dims has {node!r}, but only the exogenous variables take a dimension: "
                f"{format_names(exogenous_nodes, 20)}."
            )
        check_integer(f"The dimension of {node!r}", dim)


def _group_by_observed_descendants(
    graph: nx.DiGraph, exogenous_nodes: Nodes, observed: Nodes
) -> dict[str, list[Hashable]]:
    """Return the exogenous nodes by block name, which is empty for no observed descendant."""
    ancestors = {view: {view, *nx.ancestors(graph, view)} for view in observed}
    groups: dict[str, list[Hashable]] = {}
    for node in exogenous_nodes:
        views = [str(view) for view in observed if node in ancestors[view]]
        groups.setdefault(format_block_name(views), []).append(node)
    return groups


def reduce_graph(
    graph: Any,
    observed: Iterable[Hashable],
    dims: Mapping[Any, int] | None = None,
    noise: bool = False,
) -> Reduction:
    """Reduce a causal graph to the blocks that its observed nodes identify.

    Args:
        graph: Pairs `(cause, effect)`, or a NetworkX `DiGraph`.
        observed: The nodes that are measured. A string names a single node.
        dims: The dimensions of exogenous variables. The default is 1.
        noise: Whether each node with parents also has independent noise that `graph` omits. It is
            added as the exogenous variable `noise of NODE`.

    Returns:
        The identifiable blocks with their dimensions, and the nodes that are not identified.

    Raises:
        InputError: The graph has a cycle, or a directed path between observed nodes.
    """
    digraph = _convert_to_digraph(graph)
    node_dims = dict(dims or {})
    observed_nodes = (observed,) if isinstance(observed, str) else tuple(observed)
    _check_observed_nodes(digraph, observed_nodes)
    _check_acyclic(digraph)
    _check_no_path_between(digraph, observed_nodes)
    if noise:
        _add_noise_nodes(digraph)
    exogenous_nodes = tuple(node for node, parent_count in digraph.in_degree if not parent_count)
    _check_dims(node_dims, exogenous_nodes)

    groups = _group_by_observed_descendants(digraph, exogenous_nodes, observed_nodes)
    dropped = tuple(groups.pop("", ()))
    blocks = {block: tuple(groups[block]) for block in sort_blocks(groups)}
    structure = {
        block: int(sum(node_dims.get(node, 1) for node in nodes)) for block, nodes in blocks.items()
    }
    unfolded = tuple(
        node for node in digraph if digraph.in_degree[node] and node not in observed_nodes
    )
    return Reduction(blocks, structure, dropped, unfolded, observed_nodes, digraph)
