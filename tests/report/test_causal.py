import networkx as nx
import pytest
from support.experiments import CAUSAL_EDGES

from gdrl_jax import reduce_graph
from gdrl_jax.report.causal import describe_reduction, draw_reduction


def test_describe_reduction_lists_blocks_and_unidentified_nodes():
    text = describe_reduction(reduce_graph(CAUSAL_EDGES, ["a", "b", "c"], {"u2": 3}))
    assert text.splitlines()[3:] == [
        "block  factors  variables  identified",
        "a+b          4  u1, u2     unconditionally",
        "b+c          1  u4         unconditionally",
        "a            1  u3         given a+b",
        "",
        "Merged (same observed descendants): u1, u2",
        "Dropped (no observed descendant): u5",
        "Not identified (unobserved, with parents): s1, s2, s3, s4",
        "Structure: a+b=4,b+c=1,a=1",
    ]


@pytest.mark.parametrize("graph", [nx.DiGraph([("a", "h")]), nx.DiGraph({"a": []})])
def test_draw_reduction_handles_observed_root(graph, tmp_path):
    reduction = reduce_graph(graph, "a")
    assert reduction.blocks == {"a": ("a",)}
    draw_reduction(reduction).savefig(tmp_path / "graphs.png")


def test_draw_reduction_has_arrow_per_edge_and_literal_labels(tmp_path):
    figure = draw_reduction(reduce_graph([*CAUSAL_EDGES, ("$u_$", "c")], ["a", "b", "c"]))
    figure.savefig(tmp_path / "graphs.png")
    arrowhead_counts = [
        sum(text.arrowprops["arrowstyle"] == "-|>" for text in axes.texts if not text.get_text())
        for axes in figure.axes
    ]
    assert arrowhead_counts == [len(CAUSAL_EDGES) + 1, 6]
    reduced_labels = {text.get_text() for text in figure.axes[1].texts}
    assert reduced_labels == {"", "a", "b", "c", "u1,\nu2", "u3", "u4", "$u_$"}
