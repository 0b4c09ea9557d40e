"""The generative model where it is linear: structure, invariances, likelihoods and errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import compute_linear_r2
from support.fitting import assert_save_preserves_posterior, mask_entries
from support.generative import STRUCTURE, draw_linear_views, fit_generative

import gdrl_jax
from gdrl_jax import InputError

VIEWS, FACTORS = draw_linear_views()


@pytest.fixture(scope="module")
def model():
    return fit_generative(VIEWS)


def draw_counts(x, rng):
    depth = rng.lognormal(0, 0.7, (len(x), 1))
    return pd.DataFrame(rng.poisson(20 * depth * np.exp(x / 3)), x.index, x.columns)


def corrupt_entry(x, rng):
    x = x.copy()
    x.iloc[3, 4] = 1e6
    return x


def test_fit_recovers_structure_and_factors(model):
    assert model.blocks == STRUCTURE and model.summary["linear"]
    assert compute_linear_r2(model.transform(VIEWS)["a+b"], FACTORS[:, :2]) > 0.97


def test_summary_has_low_predictability_for_private_factors(model):
    shared, *private = model.summary["blocks"]
    assert "predictability" not in shared
    assert all(test["p_value"] < 1e-10 for test in shared["evidence"].values())
    assert [list(block["predictability"]) for block in private] == [["a:1"], ["b:1"]]
    assert max(max(block["predictability"].values()) for block in private) < 0.05


def test_predictability_exposes_shared_factor_that_is_declared_private():
    model = fit_generative(VIEWS, structure="a=3,b=3")
    assert model.blocks == {"a": 3, "b": 3}
    assert sum(model.summary["blocks"][0]["predictability"].values()) > 1.7


def test_factors_ignore_units_and_order(model):
    rng = np.random.default_rng(0)
    changed = {
        name: (x * rng.lognormal(0, 3, x.shape[1]) + 5 * rng.normal(size=x.shape[1])).iloc[
            ::-1, ::-1
        ]
        for name, x in VIEWS.items()
    }
    actual = fit_generative(changed).factors(changed).loc[VIEWS["a"].index]
    np.testing.assert_allclose(actual, model.factors(VIEWS), atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_factors(seed, tmp_path):
    rng = np.random.default_rng(seed)
    views = {
        "a": rng.normal(size=(150, 12)),
        "b": rng.normal(size=(150, 9)) * rng.lognormal(size=9),
    }
    model = fit_generative(views)
    assert model.blocks == {}
    assert ["uncorrelated" in note for note in model.summary["notes"]] == [True, True]
    if not seed:
        assert_save_preserves_posterior(model, views, tmp_path)
        assert model.sample(3)["a"].shape == (3, 12)
        np.testing.assert_allclose(
            model.predict({"a": views["a"]}, "b").std(0) / views["b"].std(0), 0, atol=0.1
        )


@pytest.mark.parametrize(
    ("convert", "likelihood"),
    [
        pytest.param(draw_counts, "negative_binomial", id="counts"),
        pytest.param(
            lambda x, rng: 1.0 * (x + rng.logistic(size=x.shape) > 0), "bernoulli", id="binary"
        ),
        pytest.param(lambda x, rng: np.exp(x), "gaussian", id="skewed"),
        pytest.param(lambda x, rng: x.assign(b0=1.0 * (x["b0"] > 0)), "mixed", id="mixed"),
        pytest.param(lambda x, rng: mask_entries(x, 0.3), "gaussian", id="missing_entries"),
        pytest.param(lambda x, rng: x.iloc[:150], "gaussian", id="missing_rows"),
        pytest.param(corrupt_entry, "gaussian", id="gross_error"),
        pytest.param(
            lambda x, rng: x.assign(c=3.0, d=np.nan, e=2 * x["b0"]), "gaussian", id="degenerate"
        ),
    ],
)
def test_fit_recovers_structure_of_other_data(convert, likelihood, tmp_path):
    views = VIEWS | {"b": convert(VIEWS["b"], np.random.default_rng(0))}
    model = fit_generative(views)
    assert model.blocks == STRUCTURE
    assert model.summary["views"]["b"]["likelihood"] == likelihood
    prediction, is_positive = (
        model.predict({"a": views["a"]}, "b"),
        (views["b"] >= 0).all(axis=None),
    )
    assert np.isfinite(prediction).all(axis=None)
    assert (prediction >= 0).all(axis=None) or not is_positive
    assert_save_preserves_posterior(model, views, tmp_path)


def test_categorical_view_is_predicted_as_probabilities():
    codes = np.eye(3)[(FACTORS[:, :2] @ [[2, -1, -1], [0, 2, -2]]).argmax(1)]
    model = fit_generative({"a": VIEWS["a"].to_numpy(), "label": codes})
    assert model.blocks == {"a+label": 2, "a": 1}
    probabilities = model.predict({"a": VIEWS["a"].to_numpy()}, "label")
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert np.mean(probabilities.argmax(1) == codes.argmax(1)) > 0.9


def test_imputed_counts_follow_depth_of_row():
    counts = draw_counts(VIEWS["b"], np.random.default_rng(0))
    views = {"a": VIEWS["a"].to_numpy(), "b": sparse.csr_array(counts.to_numpy())}
    model, masked = fit_generative(views), mask_entries(10 * counts, 0.3).to_numpy()
    imputed = model.predict({"b": masked}, "b")
    np.testing.assert_array_equal(imputed[~np.isnan(masked)], masked[~np.isnan(masked)])
    assert imputed.sum() / (10 * counts.sum(axis=None)) == pytest.approx(1, abs=0.03)
    with pytest.raises(InputError, match="negative"):
        model.factors({"b": -masked})


def test_fit_has_no_limit_on_views():
    rng = np.random.default_rng(0)
    signals = {f"v{index}": FACTORS[:, :1] @ rng.normal(size=(1, 8)) for index in range(10)}
    model = fit_generative({name: x + rng.normal(size=x.shape) for name, x in signals.items()})
    assert model.blocks == {"+".join(signals): 1}


def test_groups_prevent_sharing_through_repeated_measures():
    rng, views = np.random.default_rng(0), {}
    for name in "ab":
        z = np.repeat(rng.normal(size=(20, 2)), 12, 0)
        views[name] = z @ rng.normal(size=(2, 20)) + rng.normal(size=(240, 20))
    assert fit_generative(views, groups=np.arange(240) // 12).blocks == {"a": 2, "b": 2}


@pytest.mark.parametrize("seed", range(4))
def test_common_outlying_rows_create_no_sharing(seed):
    rng, views = np.random.default_rng(seed), {}
    for name in "ab":
        views[name] = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30)) + rng.normal(
            size=(300, 30)
        )
        views[name][:3] *= 10
    assert fit_generative(views, {"linear": True}).blocks == {"a": 3, "b": 3}


def test_uncertainty_marks_outlying_row(model):
    views = {name: x.copy() for name, x in VIEWS.items()}
    views["a"].iloc[0] = 3 * np.random.default_rng(0).normal(size=30)
    views["b"].iloc[1] = -4 * views["b"].iloc[1]
    assert list(np.flatnonzero(model.uncertainty(views)["unusual"])) == [0, 1]


def test_likelihoods_override_selection():
    views = VIEWS | {"b": draw_counts(VIEWS["b"], np.random.default_rng(0))}
    summary = gdrl_jax.fit(views, likelihoods={"b": "gaussian"}, verbose=False).summary["views"]
    assert (summary["b"]["likelihood"], summary["b"]["treatment"]) == ("gaussian", "log")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihoods": {"c": "gaussian"}}, "A likelihood is given for 'c'"),
        ({"likelihoods": {"a": "poisson"}}, "'poisson' is not a likelihood"),
        ({"likelihoods": {"a": "negative_binomial"}}, "is negative"),
        ({"likelihoods": {"a": "bernoulli"}}, "other than 0 and 1"),
        ({"likelihoods": {"a": "gaussian"}, "treatments": {"a": "counts"}}, "not 'counts'"),
        ({"likelihoods": {"a": "gaussian"}, "treatments": {"b": "sqrt"}}, "no treatment"),
    ],
)
def test_fit_rejects_invalid_likelihood(options, message):
    with pytest.raises(InputError, match=message):
        gdrl_jax.fit(VIEWS, verbose=False, **options)


def test_fit_rejects_likelihood_for_single_view():
    with pytest.raises(InputError, match="two or more views"):
        fit_generative({"a": VIEWS["a"]}, likelihoods={"a": "gaussian"})


def test_fit_rejects_categorical_row_with_several_ones():
    with pytest.raises(InputError, match="several 1s"):
        fit_generative(VIEWS | {"b": 1.0 * (VIEWS["b"] > 0)}, likelihoods={"b": "categorical"})


@pytest.mark.parametrize("seed", range(3))
def test_independent_views_with_many_weak_factors_share_nothing(seed):
    """With few rows, the spectra of real omics give large chance correlations between views."""
    rng, views = np.random.default_rng(seed), {}
    for name in "ab":
        z = rng.normal(size=(80, 60)) / np.sqrt(np.arange(1, 61))
        views[name] = z @ rng.normal(size=(60, 150)) + 0.5 * rng.normal(size=(80, 150))
    assert fit_generative(views).blocks.keys() == {"a", "b"}


def test_sample_keeps_precision_of_large_offset():
    sample = fit_generative(VIEWS | {"a": VIEWS["a"] + 1e9}).sample(2000)["a"]
    np.testing.assert_allclose(sample.std(), VIEWS["a"].std(), rtol=0.1)


def test_large_counts_beside_zeros_give_finite_predictions():
    counts = 1e6 * (draw_counts(VIEWS["b"], np.random.default_rng(0)) // 8)
    views = VIEWS | {"b": mask_entries(counts, 0.1)}
    prediction = fit_generative(views, treatments={"b": "counts"}).predict(views, "b")
    assert np.isfinite(prediction).all(axis=None)
    assert (prediction.sum(axis=1) / counts.sum(axis=1)).median() == pytest.approx(1, abs=0.1)
