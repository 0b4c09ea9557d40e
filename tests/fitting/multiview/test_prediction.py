import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from support import make_linear_views
from support.fitting import mask_entries

import gdrl_jax
from gdrl_jax import InputError


def make_train_test_views(seed):
    views, _ = make_linear_views({"a+b+c": 1, "a+b": 2, "b+c": 2, "b": 2}, 600, 30, seed=seed)
    views["b"] = views["b"] * np.geomspace(1e-6, 1e9, 30) + 7
    return [{view: x[rows] for view, x in views.items()} for rows in (slice(200), slice(200, None))]


TRAIN, TEST = make_train_test_views(0)


@pytest.fixture(scope="module")
def linear_model():
    return gdrl_jax.fit(TRAIN, verbose=False)


@pytest.mark.slow
def test_predict_matches_ridge_on_any_subset_of_views():
    r2_gains = {"ac": [], "a": [], "c": []}
    for seed in range(6):  # with a single seed, either method may lead by 0.01
        train, test = make_train_test_views(seed)
        model = gdrl_jax.fit(train, verbose=False)
        for input_views, gains in r2_gains.items():
            prediction = model.predict({view: test[view] for view in input_views}, "b")
            assert prediction.index.equals(test["b"].index)
            assert prediction.columns.equals(test["b"].columns)
            x_train, x_test = (
                np.hstack([split[view] for view in input_views]) for split in (train, test)
            )
            ridge = RidgeCV(np.logspace(-1, 4, 11), alpha_per_target=True).fit(x_train, train["b"])
            gains.append(r2_score(test["b"], prediction) - ridge.score(x_test, test["b"]))
    assert min(map(np.mean, r2_gains.values())) > -0.005


def test_predicted_r2_in_summary_matches_test_r2(linear_model):
    r2 = r2_score(TEST["b"], linear_model.predict({"a": TEST["a"], "c": TEST["c"]}, "b"))
    assert linear_model.summary["views"]["b"]["predicted_r2"] == pytest.approx(r2, abs=0.05)


def test_predict_imputes_from_all_views_and_keeps_observed_entries(linear_model):
    masked = mask_entries(TEST["b"], 0.8).dropna(how="all")
    expected, is_missing = TEST["b"].loc[masked.index], masked.isna().to_numpy()

    def compute_error(views):
        prediction = linear_model.predict(views, "b").loc[masked.index]
        assert "b" not in views or prediction.mask(is_missing).equals(masked)
        return (((prediction - expected) / expected.std()).to_numpy()[is_missing] ** 2).mean()

    target_view, other_views = {"b": masked}, {"a": TEST["a"], "c": TEST["c"]}
    best_partial_error = min(compute_error(other_views), compute_error(target_view))
    assert compute_error(other_views | target_view) < 0.9 * best_partial_error


def test_predict_returns_array_for_array_input(linear_model):
    prediction = linear_model.predict({"a": TEST["a"].to_numpy()}, "c")
    np.testing.assert_array_equal(prediction, linear_model.predict({"a": TEST["a"]}, "c"))
    assert isinstance(prediction, np.ndarray)


def test_predict_rejects_unknown_view(linear_model):
    with pytest.raises(InputError, match="no view 'd', only 'a', 'b', 'c'"):
        linear_model.predict(TEST, "d")


def test_predict_fits_nonlinear_relation():
    z = np.random.default_rng(0).normal(size=(300, 1))
    views = {
        "a": z * np.ones(30) + np.random.default_rng(1).normal(size=(300, 30)) / 9,
        "b": np.abs(z) - 1,
    }
    model = gdrl_jax.fit({view: x[:150] for view, x in views.items()}, verbose=False)
    assert r2_score(views["b"][150:], model.predict({"a": views["a"][150:]}, "b")) > 0.9


def test_predict_respects_units_and_bounds_of_view():
    rng, c = np.random.default_rng(0), TRAIN["c"]
    depth = 10 ** rng.random((200, 1))
    raw = {
        "counts": rng.poisson(np.exp(c / 2 + 1) * depth),
        "flags": c > 0,
        "percent": 100 * softmax(c, 1),
    }
    views = {view: pd.DataFrame(x, c.index, c.columns) for view, x in raw.items()}
    model = gdrl_jax.fit(views | {"b": TRAIN["b"]}, verbose=False)
    counts, flags, percent = (model.predict({"b": TRAIN["b"]}, view) for view in raw)
    np.testing.assert_allclose(counts.mean(), views["counts"].mean(), rtol=0.25)
    np.testing.assert_allclose(percent.sum(axis=1), 100)
    assert flags.stack().between(0, 1).all() and r2_score(raw["flags"], flags) > 0.3
    imputed = model.predict({"counts": views["counts"].assign(c0=np.nan)}, "counts")
    assert r2_score(views["counts"]["c0"], imputed["c0"]) > 0.6  # requires each row's size factor
