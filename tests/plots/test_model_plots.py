import numpy as np
import pytest
from support.plots import copy_model, extract_texts

from gdrl_jax import InputError, plots


def test_loadings_bars_equal_largest_loadings(study):
    loadings = study.model.loadings["b:1"]["b"]
    bar_lengths = [bar.get_width() for bar in plots.loadings(study.model, "b:1", 3).axes[0].patches]
    np.testing.assert_allclose(bar_lengths, loadings[loadings.abs().nlargest(3).index])


def test_loadings_rejects_unknown_factor(study):
    with pytest.raises(InputError, match="no factor 'b:9'"):
        plots.loadings(study.model, "b:9")


def test_variance_rejects_unknown_grouping(study):
    with pytest.raises(InputError, match="not 'view'"):
        plots.variance(study.model, "view")


def test_stability_marks_unstable_factor(study):
    model = copy_model(study.model)
    model.summary["blocks"][1]["stability"]["factors"]["b:1"] |= {"agreement": 0.5, "stable": False}
    texts = extract_texts(plots.stability(model))
    assert [text for text in texts if "unstable" in text] == ["0.50  unstable"]
