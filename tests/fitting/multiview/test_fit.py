"""Nonlinear multi-view fits. The quick ones have the shapes of `model`, to reuse its programs."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from support import QUICK_SETTINGS, SMALL_STRUCTURE, draw_sample
from support.fitting import assert_recovers_factors, assert_save_preserves_posterior, mask_entries

import gdrl_jax
from gdrl_jax import DivergedError, metrics, synthetic
from gdrl_jax.fitting.multiview import rounds, selection
from gdrl_jax.methods import structural


def fit_quickly(views, seed=0, structure=None, **overrides):
    settings = dataclasses.replace(QUICK_SETTINGS, **overrides)
    return gdrl_jax.fit(views, seed=seed, structure=structure, settings=settings, verbose=False)


def test_fit_recovers_blocks_and_factors(model, sample):
    assert model.blocks == SMALL_STRUCTURE
    estimated = gdrl_jax.transform(model, sample.views)
    for block, z in sample.factors.items():
        assert metrics.equivalence(estimated[block], z) > 0.93


def test_factors_are_standardized_and_ordered_by_variance_explained(model, frames):
    estimated = model.transform(frames)
    for block in model.summary["blocks"]:
        factors = estimated["+".join(block["views"])]
        np.testing.assert_allclose(factors.mean(), 0, atol=1e-4)
        np.testing.assert_allclose(factors.cov(), np.eye(block["dim"]), atol=0.05)
        variance_explained = pd.DataFrame(block["variance_explained"])
        assert list(variance_explained) == list(factors)
        assert variance_explained.sum().is_monotonic_decreasing
        for view in block["views"]:
            expected = [(frames[view].corrwith(factors[name]) ** 2).mean() for name in factors]
            np.testing.assert_allclose(variance_explained.loc[view], expected, atol=0.02)
    assert all(0.97 < view["held_out_r2"] < 1 for view in model.summary["views"].values())


def test_fit_selects_restart_with_lowest_held_out_cost(model):
    best = min(model.summary["restarts"], key=lambda restart: restart["held_out_cost"])
    assert best["chosen"] and best["blocks"] == model.blocks


def test_save_preserves_nonlinear_posterior(model, frames, tmp_path):
    views = {"protein": frames["protein"][100:], "rna": mask_entries(frames["rna"], 0.01)}
    assert_save_preserves_posterior(model, views, tmp_path)


def test_fit_accepts_missing_views_and_entries(frames, sample):
    views = {"protein": frames["protein"][1200:], "rna": mask_entries(frames["rna"][:-1200], 0.1)}
    model = fit_quickly(views)
    assert model.blocks == SMALL_STRUCTURE and not model.summary["linear"]
    assert model.summary["rows"] == {"all": 4000, "training": 3600, "held_out": 400}
    assert_recovers_factors(model, frames, sample.factors, min_r2=0.85)


def test_fit_accepts_fixed_structure(frames, sample):
    model = fit_quickly(frames, structure=SMALL_STRUCTURE)
    assert model.blocks == SMALL_STRUCTURE
    assert_recovers_factors(model, frames, sample.factors, min_r2=0.9)


@pytest.mark.slow
def test_fit_is_invariant_to_input_order(model, frames):
    shuffled = {
        view: frames[view].sample(frac=1, random_state=len(view)) for view in reversed(frames)
    }
    pd.testing.assert_frame_equal(
        fit_quickly(shuffled).factors(frames), model.factors(frames), check_exact=True
    )


@pytest.mark.slow
def test_axes_and_signs_agree_across_seeds(model, frames):
    expected, actual = model.factors(frames), fit_quickly(frames, seed=1).factors(frames)
    assert not expected.equals(actual)
    assert list(expected) == list(actual) and expected.corrwith(actual).min() > 0.97


def test_fit_reports_weak_sharing():
    rng = np.random.default_rng(0)
    shared, *private = rng.normal(size=(3, 3000, 1))
    views = {
        view: (shared + 1.2 * z) @ rng.uniform(1, 2, (1, 12)) + 0.1 * rng.normal(size=(3000, 12))
        for view, z in zip(("protein", "rna"), private, strict=True)
    }
    model = fit_quickly(views)
    # Each view has rank 1, so the two together determine two factors.
    assert model.blocks["protein+rna"] == 1 and sum(model.blocks.values()) == 2
    association = model.summary["blocks"][0]["evidence"]["rna"]
    assert association["correlation"] == pytest.approx(1 / (1 + 1.2**2), abs=0.04)


@pytest.mark.slow
def test_fit_keeps_oversized_fixed_structure(frames, sample):
    model = fit_quickly(frames, structure="rna+protein=2,rna=2,protein=3")
    assert model.blocks == {"protein+rna": 2, "protein": 3, "rna": 2}
    estimated = model.transform(sample.views)
    assert all(metrics.r2(estimated[block], z) > 0.93 for block, z in sample.factors.items())


@pytest.mark.slow
def test_fit_finds_no_shared_block_in_independent_views():
    views, _ = draw_sample(synthetic.blocks("protein=2,rna=3", width=12, noise=0.05), 4000)
    assert fit_quickly(views).blocks == {"protein": 2, "rna": 3}


@pytest.mark.slow
def test_fit_does_not_split_nonlinear_factor():
    views, _ = draw_sample(synthetic.blocks("protein+rna=1", width=12), 4000, seed=2)
    assert fit_quickly(views).blocks == {"protein+rna": 1}


@pytest.mark.slow
def test_fit_finds_no_factor_in_noise(tmp_path):
    views = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 2000, 60)), strict=True))
    fit_quickly(views, steps=300).save(tmp_path)
    model = gdrl_jax.load(tmp_path)
    assert model.blocks == model.transform(views) == {}
    assert model.factors({"a": views["a"]}).shape == (2000, 0)


def test_fit_keeps_linear_model_if_networks_are_no_better(frames, monkeypatch):
    monkeypatch.setattr(selection, "is_better", lambda *args: False)
    summary = fit_quickly(frames, structure=SMALL_STRUCTURE).summary
    assert summary["linear"] and "no better" in summary["why_linear"]


def test_fit_discards_diverged_restart(frames, monkeypatch):
    run_round = rounds.RoundRunner.run_round

    def run_diverging_round(self, *args, **overrides):
        return run_round(self, *args, **overrides, learning_rate=[0.01, np.nan])

    monkeypatch.setattr(rounds.RoundRunner, "run_round", run_diverging_round)
    model = fit_quickly(frames, structure=SMALL_STRUCTURE)
    assert not model.summary["linear"]
    assert [restart["diverged"] for restart in model.summary["restarts"]] == [False, True]
    assert set(model.summary["training"]["curves"]["restart 2"]) == {None}


def test_fit_raises_if_all_restarts_diverge(frames):
    with pytest.raises(DivergedError, match="every seed"):
        fit_quickly(frames, hyper={"learning_rate": np.nan})


@pytest.mark.slow
def test_fit_traces_step_once_for_all_rounds_and_seeds(frames, monkeypatch):
    traces, compute_bound = [], structural.compute_bound
    monkeypatch.setattr(
        structural, "compute_bound", lambda *x: traces.append(1) or compute_bound(*x)
    )
    for seed in range(2):
        assert fit_quickly(frames, seed, batch_size=96).blocks == SMALL_STRUCTURE
    assert len(traces) == 1


@pytest.mark.slow
def test_fit_recovers_strongly_nonlinear_blocks(tmp_path):
    views, true_factors = draw_sample(synthetic.concatenation(gain=2.0), 10_000, seed=1)
    model = gdrl_jax.fit(views, verbose=False)
    assert model.blocks == {"a+b": 5, "a": 3, "b": 4}
    assert_recovers_factors(model, views, true_factors, min_r2=0.9)
    assert all(block["stability"]["stable"] for block in model.summary["blocks"])
    rng, expected = np.random.default_rng(0), model.factors(views)
    masked = {view: np.where(rng.random(x.shape) < 0.1, np.nan, x) for view, x in views.items()}
    for incomplete_views in (masked, {"a": views["a"]}):
        mean, std = model.posterior(incomplete_views)
        assert ((mean - expected).abs() <= 1.645 * std[expected.columns]).mean(axis=None) > 0.85
    outliers = model.posterior({view: 1e6 * x[:5] for view, x in views.items()})
    assert np.isfinite(outliers.factors).all(axis=None) and outliers.uncertainty["unusual"].all()


@pytest.mark.slow
def test_fit_finds_no_noise_factors_under_strong_nonlinearity():
    views, _ = draw_sample(synthetic.concatenation(gain=2.0, width=14, noise=0.15), 10_000)
    assert gdrl_jax.fit(views, verbose=False).blocks == {"a+b": 5, "a": 3, "b": 4}
