"""Posterior means, standard deviations and outlier flags, given any subset of the entries."""

import numpy as np
import pandas as pd
import pytest
from support import QUICK_SETTINGS, make_linear_views
from support.fitting import mask_entries

import gdrl_jax
from gdrl_jax import InputError

STRUCTURE = {"a+b": 2, "b+c": 1, "a": 1, "c": 1}


def test_missing_entries_beat_mean_imputation_and_increase_uncertainty():
    views, _ = make_linear_views(STRUCTURE, 200)
    model, masked = gdrl_jax.fit(views, verbose=False), mask_entries(views["a"], 0.6)
    complete, incomplete, mean_imputed = (
        model.posterior({"a": x}) for x in (views["a"], masked, masked.fillna(masked.mean()))
    )
    errors = [(x.factors - complete.factors)["a:1"].std() for x in (incomplete, mean_imputed)]
    assert errors[0] < 0.3 < 0.5 < errors[1]
    assert (incomplete.uncertainty["a:1"] > complete.uncertainty["a:1"]).all()
    np.testing.assert_allclose(
        model.factors({"a": masked[5:7]}), incomplete.factors[5:7], atol=1e-5
    )


def test_uninformed_blocks_are_listed_and_keep_prior():
    views, _ = make_linear_views(STRUCTURE, 100)
    model = gdrl_jax.fit(views, verbose=False)
    mean, std = (x[["b+c:1", "c:1"]] for x in model.posterior({"a": views["a"]}))
    assert model.uninformed(["a"]) == ["b+c", "c"] and model.uninformed(views) == []
    assert (mean == 0).all(axis=None) and (std == 1).all(axis=None)


def test_empty_and_zero_count_rows_keep_prior():
    linear_views, _ = make_linear_views({"a+b": 2}, 100)
    a = np.random.default_rng(0).poisson(5 * np.exp(linear_views["a"] / 2))
    b = linear_views["b"].to_numpy().copy()
    a[:2], b[:4] = 0, np.nan
    views = {"a": np.where(np.arange(100)[:, None] == 2, np.nan, a), "b": b}
    model = gdrl_jax.fit(views, verbose=False)
    mean, std = (x["a+b:1"] for x in model.posterior(views))
    assert model.blocks == {"a+b": 2} and mean[:3].abs().max() < 0.05
    assert std[:3].min() > 0.9 > 0.5 > std[3]


def test_outlier_flag_marks_only_out_of_distribution_rows():
    views, _ = make_linear_views({"a+b": 4, "a": 1}, 500, 300)
    model = gdrl_jax.fit({view: x[:100] for view, x in views.items()}, verbose=False)
    a, b = (x[100:] for x in views.values())

    def compute_outlier_rate(**new_views):
        return model.uncertainty(new_views)["unusual"].mean()

    assert compute_outlier_rate(a=a, b=b) < 0.02
    assert compute_outlier_rate(a=a) < 0.02
    assert compute_outlier_rate(a=mask_entries(a, 0.5), b=b) < 0.02
    assert compute_outlier_rate(a=a * 3, b=b) > 0.98
    assert compute_outlier_rate(a=a.set_axis(a.columns[::-1], axis=1)) > 0.9
    mismatched_b = pd.DataFrame(b.to_numpy()[::-1], b.index, b.columns)
    assert compute_outlier_rate(a=a, b=mismatched_b) > 0.1


def test_new_rows_use_training_scaling(model, frames):
    ids = frames["rna"].nlargest(3, "rna0").index
    views = {view: x.loc[ids, x.columns[::-1]].assign(note="text") for view, x in frames.items()}
    expected = model.factors(frames).loc[ids]
    np.testing.assert_allclose(model.factors(views), expected, rtol=1e-5, atol=1e-5)  # float32


def test_one_view_recovers_its_blocks(model, frames):
    expected, actual = model.transform(frames), model.transform({"rna": frames["rna"]})
    assert (actual["protein"] == 0).all(axis=None)
    for block in ("rna", "protein+rna"):
        assert ((actual[block] - expected[block]) ** 2).mean(axis=None) < 0.05


def test_transform_rejects_invalid_views(model, frames):
    rna = frames["rna"]
    for views, message in [
        ({"dna": rna}, "no view 'dna', only 'protein', 'rna'"),
        ({"rna": rna.iloc[:, :3]}, "lacks columns.*'rna3'"),
        ({"rna": rna.to_numpy()[:, 1:]}, "has 11 columns; the model needs 12"),
    ]:
        with pytest.raises(InputError, match=message):
            model.transform(views)


def test_values_beyond_float32_give_finite_factors_and_outlier_flag(model, frames):
    factors, uncertainty = model.posterior({"rna": frames["rna"][:5] * 1e300})
    assert np.isfinite(factors).all(axis=None) and uncertainty["unusual"].all()


@pytest.mark.slow
def test_nonlinear_uncertainty_is_calibrated_where_view_is_uninformative():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(4000, 1))
    rectified = {"protein": np.maximum(z, 0), "rna": np.minimum(z, 0)}
    views = {
        view: x @ rng.normal(size=(1, 12)) + 0.05 * rng.normal(size=(4000, 12))
        for view, x in rectified.items()
    }
    model = gdrl_jax.fit(views, structure="protein+rna=1", settings=QUICK_SETTINGS, verbose=False)
    mean, std = (x["protein+rna:1"] for x in model.posterior({"rna": views["rna"]}))
    is_covered = (mean - model.factors(views).iloc[:, 0]).abs() < 1.645 * std
    is_uninformative = z[:, 0] > 0
    assert 0.85 < is_covered[is_uninformative].mean() < 0.96
    assert std[is_uninformative].median() > 2 * std[z[:, 0] < -0.5].median()
