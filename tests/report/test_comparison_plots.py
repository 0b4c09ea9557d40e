import numpy as np

from gdrl_jax.experiments.results import build_results_table
from gdrl_jax.report.comparison_plots import draw_dimensions


def test_draw_dimensions_band_spans_minimum_to_maximum():
    columns = {"dataset": "split", "method": "AE", "metric": "equivalence"}
    scores = {"dim=2": (0.1, 0.2, 0.6), "dim=3": (0.7, 0.8, 0.9)}
    rows = build_results_table(
        columns | {"setting": setting, "value": value}
        for setting, values in scores.items()
        for value in values
    )
    (axes,) = draw_dimensions(rows).axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[2, 0.3], [3, 0.8]])
    corners = set(map(tuple, axes.collections[0].get_paths()[0].vertices))
    assert corners == {(2, 0.1), (2, 0.6), (3, 0.7), (3, 0.9)}
