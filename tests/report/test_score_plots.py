import numpy as np

from gdrl_jax.report.score_plots import ScatterPanel, draw_scatter


def test_draw_scatter_puts_matched_factors_on_diagonal():
    true = np.random.default_rng(0).normal(size=(100, 3))
    (subfigure,) = draw_scatter([ScatterPanel("two of three", true[:, [2, 0]], true)]).subfigs
    assert [axes.get_ylabel() for axes in subfigure.axes[::3]] == ["found 2", "none", "found 1"]
    np.testing.assert_array_equal(*subfigure.axes[0].lines[0].get_data())
