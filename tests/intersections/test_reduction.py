import itertools

import jax
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.experiments import CAUSAL_EDGES

from gdrl_jax import InputError, reduce_graph, synthetic


@pytest.mark.parametrize("graph_type", [list, iter, nx.DiGraph, nx.MultiDiGraph])
def test_reduce_graph_merges_drops_and_unfolds_nodes(graph_type):
    reduction = reduce_graph(graph_type(CAUSAL_EDGES), ["a", "b", "c"], {"u2": 3})
    assert reduction.blocks == {"a+b": ("u1", "u2"), "b+c": ("u4",), "a": ("u3",)}
    assert reduction.structure == {"a+b": 4, "b+c": 1, "a": 1}
    assert reduction.dropped == ("u5",)
    assert reduction.unfolded == ("s1", "s2", "s3", "s4")


def test_reduce_graph_merges_all_ancestors_of_single_observed_node():
    assert reduce_graph(CAUSAL_EDGES, "b").blocks == {"b": ("u1", "u2", "u4")}


def test_reduce_graph_adds_noise_without_modifying_input():
    graph = nx.DiGraph([("z", "h"), ("h", 1), ("h", 2)])
    reduction = reduce_graph(graph, [1, 2], {"noise of 2": 2}, noise=True)
    assert reduction.structure == {"1+2": 2, "1": 1, "2": 2}
    assert len(graph) == 4


def test_reduce_graph_rejects_existing_noise_node():
    with pytest.raises(InputError, match="already has a node 'noise of a'"):
        reduce_graph([("noise of a", "a")], "a", noise=True)


def test_reduced_structure_is_valid_for_generator():
    reduction = reduce_graph(CAUSAL_EDGES, ["a", "b", "c"])
    generator = synthetic.blocks(reduction.structure)
    views, factors = jax.eval_shape(
        lambda key: generator.sample(generator.init(key), key, 5), jax.random.key(0)
    )
    assert list(views) == ["a", "b", "c"]
    assert {block: x.shape[1] for block, x in factors.items()} == reduction.structure


@given(st.integers(0, 10**6))
def test_reduce_graph_matches_adjacency_matrix_powers(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(8)
    adjacency = np.triu(rng.random((8, 8)) < 0.3, 1)[order][:, order]
    graph = nx.from_numpy_array(adjacency, create_using=nx.DiGraph)
    is_reachable = np.linalg.matrix_power(adjacency + np.eye(8), 8) > 0
    for observed in itertools.combinations(range(8), 3):
        if is_reachable[np.ix_(observed, observed)].sum() > 3:
            with pytest.raises(InputError, match="causes another") as error_info:
                reduce_graph(graph, observed)
            path_text = str(error_info.value).split("along ")[1].split(".")[0]
            path = list(map(int, path_text.split("->")))
            assert nx.is_path(graph, path) and {path[0], path[-1]} <= set(observed)
            continue
        expected = {}
        for root in np.flatnonzero(~adjacency.any(0)):
            block = "+".join(str(node) for node in observed if is_reachable[root, node])
            expected[block] = (*expected.get(block, ()), root)
        reduction = reduce_graph(graph, observed)
        assert reduction.dropped == expected.pop("", ())
        assert reduction.blocks == expected


@pytest.mark.parametrize(
    ("graph", "observed", "dims", "message"),
    [
        ([("u", "p"), ("p", "q"), ("q", "p"), ("q", "a")], "a", None, "cycle p -> q -> p"),
        ([("u", "a"), ("a", "a")], "a", None, "cycle a -> a"),
        ([("u", "a"), ("a", "h"), ("h", "b")], ["b", "a"], None, "along a -> h -> b"),
        (nx.Graph(CAUSAL_EDGES), "a", None, "undirected"),
        (["ua"], "a", None, "'ua' is not an edge"),
        (CAUSAL_EDGES, ["a", "d"], None, "no node 'd'"),
        (CAUSAL_EDGES, [], None, "No node is observed"),
        (CAUSAL_EDGES, ["a", "a"], None, "twice"),
        ([("u", "a+b")], ["a+b"], None, "cannot name a view"),
        (CAUSAL_EDGES, "a", {"s1": 2}, "only the exogenous"),
        (CAUSAL_EDGES, "a", {"u1": 0}, "dimension of 'u1'"),
    ],
)
def test_reduce_graph_rejects_invalid_input(graph, observed, dims, message):
    with pytest.raises(InputError, match=message):
        reduce_graph(graph, observed, dims)
