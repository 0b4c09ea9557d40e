"""Single-view fits with one independent component per column."""

import numpy as np
import pytest
from support import draw_sample
from support.fitting import assert_save_preserves_posterior

import gdrl_jax
from gdrl_jax import TableSettings, synthetic
from gdrl_jax.fitting.single_view.flow_ica import looks_unmixed
from gdrl_jax.metrics import matched_correlations, mcc


def test_fit_recovers_linear_and_scale_factors(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (1000, 2))
    components = np.c_[z[:, 0], np.exp(2.5 * z[:, 1]) * rng.normal(size=1000) / 4]
    views = {"x": components @ [[1, 0.4], [-0.3, 1]]}
    model = gdrl_jax.fit(views, factors=2, settings=TableSettings(steps=200), verbose=False)
    assert (model.blocks, model.summary["kind"]) == ({"x": 2}, "own")
    _, correlations = matched_correlations(model.transform(views)["x"], z)
    np.testing.assert_array_less([0.98, 0.7], correlations)
    assert_save_preserves_posterior(model, views, tmp_path)

    # Without `factors`, the non-Gaussian components select the same model.
    model = gdrl_jax.fit(views, settings=TableSettings(steps=200), verbose=False)
    assert (model.blocks, model.summary["kind"]) == ({"x": 2}, "own")


def test_looks_unmixed_requires_non_gaussian_components_with_independent_scales():
    rng, domain = np.random.default_rng(0), np.zeros(1000, int)
    gaussian = rng.normal(size=(1000, 4))
    assert looks_unmixed(rng.uniform(size=(1000, 4)), domain, 4)
    assert not looks_unmixed(gaussian, domain, 1)
    assert not looks_unmixed(gaussian * np.exp(rng.normal(size=(1000, 1))), domain, 1)


@pytest.mark.slow
@pytest.mark.parametrize("factor_count", [3, None])
def test_fit_recovers_monotone_factors_of_mechanisms(factor_count, tmp_path):
    views, true_factors = draw_sample(synthetic.mechanisms(), 4000)
    gdrl_jax.fit({"x": views["x"]}, factors=factor_count, verbose=False).save(tmp_path)
    model = gdrl_jax.load(tmp_path)
    assert (model.blocks, model.summary["kind"]) == ({"x": 3}, "own")
    _, correlations = matched_correlations(model.transform(views)["x"], true_factors["x"])
    np.testing.assert_array_less([0.79, 0.97, 0.82], correlations)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distribution", "factor_count"), [("uniform", None), ("exponential", None), ("laplace", 4)]
)
def test_fit_unmixes_linear_mixture_without_warping(distribution, factor_count):
    rng = np.random.default_rng(0)
    z = getattr(rng, distribution)(size=(1000, 4))
    views = {"x": z @ (np.eye(4) + 0.4 * rng.normal(size=(4, 4)))}
    model = gdrl_jax.fit(views, factors=factor_count, verbose=False)
    assert mcc(model.transform(views)["x"], z) > 0.99
