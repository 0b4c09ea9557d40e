"""Multi-view fits with so few rows that the model is linear."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import make_linear_views
from support.fitting import assert_recovers_factors, assert_save_preserves_posterior, mask_entries
from support.generative import fit_generative

import gdrl_jax
from gdrl_jax.report.text import describe_fit
from gdrl_jax.stats.eigenvalues import SIGNIFICANCE_LEVEL


@pytest.mark.slow
def test_groups_prevent_spurious_sharing_between_repeated_subjects():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(20), 8)
    views = {
        view: rng.normal(size=(20, 5))[subjects] @ rng.normal(size=(5, 60))
        + rng.normal(size=(160, 60))
        for view in "ab"
    }
    assert "a+b" in gdrl_jax.fit(views, verbose=False).blocks
    model = gdrl_jax.fit(views, groups=subjects, verbose=False)
    assert list(model.blocks) == ["a", "b"]
    assert model.summary["views"]["a"]["predicted_r2"] < 0.05
    assert "share nothing" in describe_fit(model.summary)


def test_fit_recovers_structure_without_complete_rows(tmp_path):
    structure = {"a+b": 2, "b+c": 1, "a": 1, "c": 1}
    views, true_factors = make_linear_views(structure, 300)
    incomplete = {"a": views["a"][:150], "b": mask_entries(views["b"], 0.3), "c": views["c"][150:]}
    model = gdrl_jax.fit(incomplete, verbose=False)
    assert model.blocks == structure and len(model.factors(incomplete)) == 300
    assert model.summary["views"]["b"]["empty_cells"] == incomplete["b"].isna().sum(axis=None)
    assert_recovers_factors(model, views, true_factors, min_r2=0.9)
    assert model.summary["linear"]
    assert_save_preserves_posterior(model, incomplete, tmp_path)


def test_fit_recovers_narrow_view_beside_wide_view():
    structure = {"a+b": 2, "a": 2, "b": 2}
    wide_views, true_factors = make_linear_views(structure, 150, 5000, noise=0.3)
    narrow_views, _ = make_linear_views(structure, 150, 10, noise=0.3)
    views = {"a": wide_views["a"], "b": narrow_views["b"]}
    model = gdrl_jax.fit(views, verbose=False)
    assert {block: x.shape[1] for block, x in model.transform(views).items()} == structure
    assert_recovers_factors(model, views, true_factors, min_r2=0.8)


def test_summary_has_association_tests_and_held_out_variance():
    structure = {"a+b": 2, "b+c": 1, "a": 1}
    views, true_factors = make_linear_views(structure, 150)
    model = gdrl_jax.fit(views, verbose=False)
    assert model.blocks == structure
    for block, z in zip(model.summary["blocks"], true_factors.values(), strict=True):
        variance_explained = pd.DataFrame(block["held_out_variance_explained"]).sum(axis=1)
        for view, frame in views.items():
            x = ((frame - frame.mean()) / frame.std()).to_numpy()
            expected = 1 - (x - z @ np.linalg.lstsq(z, x)[0]).var()
            assert variance_explained[view] == pytest.approx(expected, abs=0.06)
        assert list(block["evidence"]) == block["views"] and block["stability"]["stable"]
    for shared_block in model.summary["blocks"][:2]:
        for test in shared_block["evidence"].values():
            assert test["p_value"] < 1e-6 and test["correlation"] > 0.9 and test["rows"] == 150


def test_noise_factors_explain_no_held_out_variance(tmp_path):
    views = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 40, 500)), strict=True))
    empty_model = gdrl_jax.fit(views, verbose=False)
    assert empty_model.blocks == {}
    assert_save_preserves_posterior(empty_model, views, tmp_path)

    model = gdrl_jax.fit(views, structure="a+b=1,a=2", verbose=False)
    shared_block, private_block = model.summary["blocks"]
    assert model.blocks == {"a+b": 1, "a": 2} and shared_block["evidence"]["a"]["p_value"] > 0.005
    assert private_block["variance_explained"]["a:1"]["a"] > 0.01
    assert private_block["evidence"]["a"]["held_out_r2"] < 0.01


def test_fit_is_invariant_to_seed_and_input_order():
    views, _ = make_linear_views({"a+b": 2, "a": 1}, 80)
    reversed_views = {view: views[view][::-1] for view in "ba"}
    expected = gdrl_jax.fit(views, verbose=False).factors(views)
    actual = gdrl_jax.fit(reversed_views, seed=5, verbose=False).factors(views)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_loadings_match_regression_on_standardized_columns():
    views, _ = make_linear_views({"a+b": 2, "a": 2, "b": 2}, 150, 100)
    model = gdrl_jax.fit(views, verbose=False)
    loadings, factors = model.loadings, model.factors(views)
    assert list(loadings) == list(factors) and list(loadings.loc["a"].index) == list(views["a"])
    assert (loadings.loc["a", ["b:1", "b:2"]] == 0).all(axis=None)
    regressors, x = factors.drop(columns=["b:1", "b:2"]), views["a"].to_numpy()
    expected = np.linalg.lstsq(regressors, (x - x.mean(0)) / x.std(0))[0]
    np.testing.assert_allclose(loadings.loc["a", regressors.columns].T, expected, atol=0.08)


def fit_linear_model(views):
    return fit_generative(views, {"linear": True})


def fit_sparse_noise_beside_factors(seed):
    """Most columns have fewer nonzero counts than loadings, so they can interpolate any factor."""
    rng = np.random.default_rng(seed)
    is_present = rng.random((200, 250)) < np.geomspace(0.005, 0.5, 250)
    counts = is_present * rng.lognormal(4, 2, is_present.shape).round()
    continuous = rng.normal(size=(200, 10)) @ rng.normal(size=(10, 100))
    return fit_linear_model({"a": counts, "b": continuous + rng.normal(size=(200, 100))})


def test_sparse_noise_has_no_factor_beyond_the_significance_level():
    models = [fit_sparse_noise_beside_factors(seed) for seed in range(12)]
    assert models[0].summary["views"]["a"]["likelihood"] == "negative_binomial"
    assert all("a" not in x.blocks and sum(x.blocks.values()) == 10 for x in models)
    max_error_count = stats.binom.ppf(0.99, len(models), SIGNIFICANCE_LEVEL)
    assert sum("a+b" in x.blocks for x in models) <= max_error_count


@pytest.mark.parametrize("seed", range(8))
def test_single_column_shares_one_factor(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(300, 4))
    views = {"a": z @ rng.normal(size=(4, 30)), "b": z[:, :1]}
    model = fit_linear_model({view: x + rng.normal(size=x.shape) for view, x in views.items()})
    assert model.blocks == {"a+b": 1, "a": 3}


def test_low_counts_in_many_rows_have_true_dimension():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3000, 3))
    rates = {
        view: np.exp(0.5 * x @ rng.normal(size=(2, 40)) + rng.normal(-1, 0.5, 40))
        for view, x in {"a": z[:, :2], "b": z[:, 1:]}.items()
    }
    model = fit_linear_model({view: rng.poisson(x) for view, x in rates.items()})
    assert model.blocks == {"a+b": 1, "a": 1, "b": 1}


def draw_count_views(row_count, column_count, mean, dispersion):
    """Return negative binomial views with two factors in each of `a+b`, `a` and `b`."""
    rng, views = np.random.default_rng(0), {}
    z = rng.normal(size=(row_count, 6))
    for view, x in {"a": z[:, :4], "b": z[:, 2:]}.items():
        log_rates = 0.5 * x @ rng.normal(size=(4, column_count)) + rng.normal(size=column_count)
        gains = rng.gamma(1 / dispersion, dispersion, log_rates.shape)
        views[view] = rng.poisson(mean * np.exp(log_rates) * gains)
    return views


def test_overdispersed_counts_have_true_dimension_and_dispersion():
    model = fit_linear_model(draw_count_views(250, 200, 2, dispersion=5))
    assert model.blocks == {"a+b": 2, "a": 2, "b": 2}
    for measurement in model.latent_model.measurements.values():
        dispersions = measurement.likelihood_params["dispersion"]
        assert np.median(dispersions) == pytest.approx(5, rel=0.2) and dispersions.min() > 1


def test_rare_counts_have_true_dimension_and_dispersion():
    model = fit_linear_model(draw_count_views(400, 600, 0.05, dispersion=1))
    assert model.blocks == {"a+b": 2, "a": 2, "b": 2}
    for measurement in model.latent_model.measurements.values():
        assert 0.5 < np.quantile(measurement.likelihood_params["dispersion"], 0.1) < 1


def test_linear_model_stays_in_single_precision():
    model = fit_linear_model(make_linear_views({"a+b": 1, "a": 1}, 60)[0]).latent_model
    for measurement in model.measurements.values():
        assert measurement.bias.dtype == measurement.basis.dtype == np.float32
