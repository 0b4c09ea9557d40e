import numpy as np
import pandas as pd
import pytest
from support import QUICK_SETTINGS, compute_linear_r2, draw_sample, make_linear_views
from support.experiments import TINY_AUTOENCODER_SETTINGS, TINY_VIEW_SHAPE

import gdrl_jax
from gdrl_jax import AutoencoderSettings, DivergedError, InputError, metrics, synthetic
from gdrl_jax.intersections.autoencoders import Autoencoders

X, Y = np.random.default_rng(0).normal(size=(2, 50, 3))
TINY_X, TINY_Y = np.random.default_rng(0).normal(size=(2, *TINY_VIEW_SHAPE))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3])
def test_intersection_with_dims_recovers_parts_despite_local_optima(seed):
    views, true_factors = draw_sample(synthetic.concatenation("a+b=2,a=1,b=1"), 4000, seed)
    settings = AutoencoderSettings(steps=6000, hidden=64, hyper={"learning_rate": 3e-3})
    parts = gdrl_jax.intersection(views["a"], views["b"], (1, 2, 1), settings=settings)
    for part, block in zip(parts, ("a", "a+b", "b"), strict=True):
        assert metrics.equivalence(part, true_factors[block]) > 0.95


@pytest.mark.slow
def test_intersection_without_dims_estimates_nonlinear_parts(frames, sample):
    parts = gdrl_jax.intersection(
        frames["protein"], frames["rna"], settings=QUICK_SETTINGS, verbose=False
    )
    assert [part.shape[1] for part in parts] == [1, 2, 2]
    assert metrics.equivalence(parts.shared.to_numpy(), sample.factors["protein+rna"]) > 0.95


def test_intersection_without_dims_estimates_linear_parts():
    views, true_factors = make_linear_views({"a+b": 2, "a": 1}, 100)
    parts = gdrl_jax.intersection(views["a"], views["b"], verbose=False)
    assert [part.shape[1] for part in parts] == [1, 2, 0]
    assert parts.shared.index.equals(views["a"].index)
    assert compute_linear_r2(parts.shared, true_factors["a+b"]) > 0.95


def test_identify_with_two_views_equals_intersection():
    options = {"seed": 3, "settings": TINY_AUTOENCODER_SETTINGS}
    parts = gdrl_jax.intersection(TINY_X, TINY_Y, (1, 1, 1), **options)
    factors = gdrl_jax.identify({"x": TINY_X, "y": TINY_Y}, "x+y=1,x=1,y=1", **options)
    for part, block in zip(parts, ("x", "x+y", "y"), strict=True):
        assert part.shape == (len(TINY_X), 1)
        np.testing.assert_array_equal(part, factors[block])


@pytest.mark.slow
def test_intersection_returns_no_columns_for_empty_part():
    parts = gdrl_jax.intersection(X, Y, (0, 2, 0), settings=AutoencoderSettings(2, hidden=4))
    assert [part.shape for part in parts] == [(50, 0), (50, 2), (50, 0)]


def test_intersection_raises_for_non_finite_factors(monkeypatch):
    monkeypatch.setattr(Autoencoders, "encode", lambda *args: None)
    with pytest.raises(DivergedError, match="not finite"):
        gdrl_jax.intersection(TINY_X, TINY_Y, (1, 1, 1), settings=TINY_AUTOENCODER_SETTINGS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gdrl_jax.intersection(X, Y, (1, 1)), "Pass three dimensions"),
        (lambda: gdrl_jax.intersection(X, Y, (3, 3, 3)), "only 6 columns"),
        (lambda: gdrl_jax.intersection(X, 0 * Y, (1, 1, 1)), "does not vary"),
        (lambda: gdrl_jax.intersection(X, Y, (1, 1, 1), settings=QUICK_SETTINGS), "without dims"),
        (lambda: gdrl_jax.intersection(X, Y, settings=AutoencoderSettings()), "dims is None"),
        (lambda: gdrl_jax.intersection(pd.DataFrame(X), pd.DataFrame(Y)[1:]), "'0' are missing"),
        (lambda: gdrl_jax.identify({"a": X, "b": Y}, "a+c=1"), "but the views are"),
        (lambda: gdrl_jax.identify({"a": X}, "a=1"), "two views or more"),
        (lambda: AutoencoderSettings(hyper={"clubs": 1}), "Choose from"),
    ],
)
def test_intersection_and_identify_reject_invalid_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
