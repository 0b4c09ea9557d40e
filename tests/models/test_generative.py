"""`GenerativeModel`, and the methods of `Model` that use it, for a linear and a nonlinear fit."""

import anndata
import jax
import jax.numpy as jnp
import mudata
import numpy as np
import pandas as pd
import pytest
from support import ROOT
from support.fitting import assert_save_preserves_posterior, compute_conditional, mask_entries
from support.generative import (
    LINK_STRUCTURE,
    draw_linear_views,
    draw_uncorrelated_link,
    fit_generative,
)

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.batch import Batch

VIEWS = {"linear": draw_linear_views()[0], "nonlinear": draw_uncorrelated_link()[0]}


@pytest.fixture(scope="module")
def linear_model():
    return fit_generative(VIEWS["linear"])


@pytest.fixture(scope="module")
def nonlinear_model():
    return fit_generative(VIEWS["nonlinear"])


@pytest.fixture(params=VIEWS)
def case(request):
    return request.getfixturevalue(f"{request.param}_model"), VIEWS[request.param]


def compute_r2(prediction, x):
    return 1 - ((prediction - x) ** 2).mean().sum() / x.var().sum()


def test_nonlinear_model_predicts_view_without_correlation(nonlinear_model):
    views = VIEWS["nonlinear"]
    assert nonlinear_model.blocks == LINK_STRUCTURE and not nonlinear_model.summary["linear"]
    assert compute_r2(nonlinear_model.predict({"a": views["a"]}, "b"), views["b"]) > 0.3


def test_linear_posterior_is_exact(linear_model):
    latent_model, views = linear_model.latent_model, VIEWS["linear"]
    rows = {
        name: mask_entries(x[:5], 0.4)[linear_model.latent_columns[name]]
        for name, x in views.items()
    }
    origin = np.hstack(list(latent_model.decode(np.zeros(4)).values()))
    loadings = np.hstack(list(latent_model.decode(np.eye(4)).values())) - origin
    params = [x.likelihood_params for x in latent_model.measurements.values()]
    noise = np.hstack([x["noise_variance"] * x["std"] ** 2 for x in params])
    covariance = np.block(
        [[np.eye(4), loadings], [loadings.T, loadings.T @ loadings + np.diag(noise)]]
    )
    posterior = linear_model.posterior(rows)
    for index, x in enumerate(np.hstack(list(rows.values())) - origin):
        mean, conditional = compute_conditional(covariance, np.append(np.full(4, np.nan), x))
        np.testing.assert_allclose(posterior.factors.iloc[index], mean[:4], atol=1e-3)
        np.testing.assert_allclose(
            posterior.uncertainty.iloc[index, :4].astype(float),
            np.sqrt(conditional.diagonal()[:4]),
            atol=1e-3,
        )


def test_factor_of_absent_view_keeps_prior(case):
    model, views = case
    factors, uncertainty = model.posterior({"a": views["a"]})
    np.testing.assert_allclose(factors["b:1"], 0, atol=1e-5)
    np.testing.assert_allclose(uncertainty["b:1"], 1, atol=1e-5)


def test_posterior_of_row_ignores_other_rows(case):
    model, views = case
    partial = {"a": mask_entries(views["a"][:20], 0.2), "b": views["b"][:10]}
    alone = model.factors({"a": partial["a"][15:16]})
    np.testing.assert_allclose(model.factors(partial)[15:16], alone, atol=1e-3)


def test_decode_reconstructs_views(case):
    model, views = case
    decoded = model.decode(model.transform(views))
    for name, x in views.items():
        pd.testing.assert_index_equal(decoded[name].columns, x.columns)
        noise_std = 0.7 if model.summary["linear"] else 0.3
        assert np.sqrt(((decoded[name] - x) ** 2).mean(axis=None)) < noise_std
    pd.testing.assert_frame_equal(
        model.decode(model.factors(views).iloc[:, ::-1])["a"], decoded["a"]
    )


def test_private_block_changes_only_its_view(case):
    model, views = case
    blocks = {name: x.to_numpy() for name, x in model.transform(views).items()}
    original, swapped = model.decode(blocks), model.decode(blocks | {"a": blocks["a"][::-1]})
    np.testing.assert_allclose(swapped["b"], original["b"], atol=1e-4)
    assert abs(swapped["a"] - original["a"]).mean() > 0.3


def test_sample_has_moments_of_population(case):
    model, _ = case
    draw_views = draw_linear_views if model.summary["linear"] else draw_uncorrelated_link
    sample = pd.concat(model.sample(20_000, seed=1), axis=1)
    x = pd.concat(draw_views(row_count=20_000)[0], axis=1)
    assert (abs(sample.mean() - x.mean()) < 0.2 * x.std()).all()  # three standard errors
    np.testing.assert_allclose(sample.std(), x.std(), rtol=0.15)
    assert abs(sample.corr() - x.corr()).mean(axis=None) < 0.05


def test_latent_model_works_under_transformations(case):
    model, views = case
    latent_model, rows = model.latent_model, {"a": mask_entries(views["a"][:6], 0.2)}
    x = jnp.asarray(rows["a"][model.latent_columns["a"]].to_numpy())
    factors = jax.jit(lambda m, x: m.encode(Batch.of({"a": x})).mean)(latent_model, x)
    np.testing.assert_allclose(factors, model.factors(rows), atol=0.01)

    jacobians = jax.jit(jax.vmap(jax.jacrev(lambda z: latent_model.decode(z)["b"])))(factors)
    assert latent_model.structure == model.blocks
    has_effect = abs(jacobians).max((0, 1)) > 1e-4
    assert list(has_effect) == [not name.startswith("a:") for name in model.loadings.columns]


def test_save_preserves_model(case, tmp_path):
    model, views = case
    assert_save_preserves_posterior(model, views, tmp_path)
    loaded, inputs = gdrl_jax.load(tmp_path / "model"), {"a": views["a"]}
    pd.testing.assert_frame_equal(loaded.predict(inputs, "b"), model.predict(inputs, "b"))


def test_annotate_scales_factors_by_explained_variance(linear_model):
    data = mudata.MuData({name: anndata.AnnData(x) for name, x in VIEWS["linear"].items()})
    linear_model.annotate(data)
    scales = data.obsm["X_gdrl"].std(0) / linear_model.factors(data).to_numpy().std(0)
    expected = np.sqrt((linear_model.loadings**2).sum())
    np.testing.assert_allclose(scales, expected / expected.max(), rtol=0.1)


def test_report_names_likelihood(nonlinear_model, tmp_path):
    gdrl_jax.write_report(nonlinear_model, VIEWS["nonlinear"], tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "plain (gaussian)" in html and "The loss jumps" in html


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda blocks: blocks["a"], "a dict of blocks or a DataFrame"),
        (lambda blocks: {"a": blocks["a"]}, "factors has 'a', but the model has"),
        (lambda blocks: blocks | {"a": blocks["a"][:1]}, r"shape \(1, 1\), not \(3, 1\)"),
        (lambda blocks: blocks | {"b": np.nan * blocks["b"]}, "'b' has a missing"),
    ],
)
def test_decode_rejects_invalid_factors(linear_model, change, message):
    blocks = {block: np.ones((3, size)) for block, size in linear_model.blocks.items()}
    with pytest.raises(InputError, match=message):
        linear_model.decode(change(blocks))


def test_encode_rejects_unknown_view(linear_model):
    with pytest.raises(InputError, match="no view 'c'"):
        linear_model.latent_model.encode(Batch.of({"c": np.ones((2, 3))}))


def test_sample_rejects_legacy_model():
    with pytest.raises(InputError, match="Fit two or more views"):
        gdrl_jax.load(ROOT / "tests/format7/nonlinear").sample(3)
