import numpy as np
import pandas as pd
import pytest

from gdrl_jax import InputError, plots

FACTORS = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 3)), columns=["u", "v", "w"])


def get_legend_texts(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_scatter_points_equal_factors(study):
    factors = study.model.factors(study.views)
    points = plots.scatter(factors, y="b:1").axes[0].collections[0].get_offsets()
    assert sorted(map(tuple, points)) == sorted(map(tuple, factors.iloc[:, [0, 2]].to_numpy()))


def test_scatter_subsamples_and_rasterizes_many_rows():
    (collection,) = plots.scatter(FACTORS).axes[0].collections
    assert len(collection.get_offsets()) == 4000 and collection.get_rasterized()


def test_scatter_jitters_single_factor():
    assert plots.scatter(FACTORS[["v"]]).axes[0].get_ylabel() == "random jitter"


def test_scatter_ranks_default_factors_by_association():
    axes = plots.scatter(FACTORS, 2 * FACTORS["w"] + FACTORS["v"]).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("w", "v")


@pytest.mark.parametrize(
    ("values", "expected_legend"),
    [
        (["10", "9", "a"], ["a", "9", "10"]),
        ([2.0, 1.0, np.nan], ["1", "2", "missing"]),
        ([*range(12)] * 2 + [12, 13], [*map(str, range(12)), "2 others"]),
    ],
)
def test_scatter_legend_lists_sorted_classes(values, expected_legend):
    label = values * 5
    assert get_legend_texts(plots.scatter(FACTORS[: len(label)], label)) == expected_legend


@pytest.mark.parametrize(
    ("factors", "x", "expected_message"),
    [
        (FACTORS.to_numpy(), None, "must be a DataFrame"),
        (FACTORS, "z", "no factor 'z'"),
        (FACTORS[[]], None, "no factor to plot"),
    ],
)
def test_scatter_rejects_invalid_factors(factors, x, expected_message):
    with pytest.raises(InputError, match=expected_message):
        plots.scatter(factors, x=x)
