from gdrl_jax.report.structure_plots import StructurePanel, draw_structures


def test_draw_structures_has_line_per_edge_and_literal_labels(tmp_path):
    figure = draw_structures([StructurePanel("estimated", {"$a_$+b": 2, "b": 1})])
    figure.savefig(tmp_path / "graph.png")
    (axes,) = figure.axes
    assert len(axes.lines) == 3
    assert sorted(text.get_text() for text in axes.texts) == ["$a_$", "$a_$+b", "1", "2", "b", "b"]


def test_draw_structures_dots_missing_block_and_omits_absent_block():
    panels = [StructurePanel("too few", {"a": 1}), StructurePanel("too many", {"a": 1, "c": 1})]
    axes = draw_structures(panels, true_structure={"a": 1, "b": 1}).axes[0]
    correct_line, missing_line = axes.lines
    assert (correct_line.get_linestyle(), missing_line.get_linestyle()) == ("-", ":")
    assert correct_line.get_color() != missing_line.get_color()
