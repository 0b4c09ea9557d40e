import numpy as np
import pytest
from support.experiments import TINY_AUTOENCODER_SETTINGS, TINY_VIEW_SHAPE

from gdrl_jax import AutoencoderSettings
from gdrl_jax.experiments.views import estimators
from gdrl_jax.experiments.views.cases import MultiViewProblem


@pytest.mark.parametrize(
    ("shape", "structure", "settings"),
    [
        (TINY_VIEW_SHAPE, {"x": 1, "x+y": 1, "y": 1}, TINY_AUTOENCODER_SETTINGS),
        pytest.param((50, 3), {"x+y": 2}, AutoencoderSettings(2, hidden=4), marks=pytest.mark.slow),
    ],
)
def test_autoencoder_intersections_isolate_diverged_seed(shape, structure, settings):
    x, y = np.random.default_rng(0).normal(size=(2, 2, *shape))
    x[0] = np.nan
    dims = tuple(structure.get(block, 0) for block in ("x", "x+y", "y"))
    parts = estimators._fit_autoencoder_intersections(x, y, dims, shape[0], [0, 1], settings)

    views = {"x": x[1], "y": y[1]}
    problem = MultiViewProblem(1, training=views, test=views)
    method_settings = estimators.MethodSettings(fit=None, published=settings)
    expected = estimators.estimate_blocks("AE+CLUB", [problem], structure, method_settings)
    assert np.isnan(parts.shared[0]).all()
    np.testing.assert_array_equal(parts.shared[1], expected.factors[0]["x+y"])
