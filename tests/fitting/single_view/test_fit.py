"""Single-view fits that select the heteroscedastic VAE, or find no factor."""

import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import build_frame, compute_linear_r2, draw_sample, run_python
from support.fitting import assert_save_preserves_posterior, mask_entries

import gdrl_jax
from gdrl_jax import InputError, Settings, TableSettings, synthetic
from gdrl_jax.cli import main
from gdrl_jax.fitting.single_view import feature_selection, flow_ica, training_data
from gdrl_jax.metrics import matched_correlations, mcc

LOAD_SCRIPT = """
import sys, gdrl_jax, pandas as pd
gdrl_jax.load(sys.argv[1]).factors({"x": pd.read_csv(sys.argv[2], index_col=0)})
assert not {"optax", "distrax", "sklearn", "gdrl_jax.training"} & sys.modules.keys()
"""


def fit_table(x, **options):
    return gdrl_jax.fit({"x": x}, verbose=False, **options)


def make_heteroscedastic_table(seed, row_count=3000):
    """Factors 0 and 1 shift 12 columns each, and factor 2 scales the noise of the even columns."""
    rng = np.random.default_rng(seed)
    z, column = rng.normal(size=(row_count, 3)), np.arange(24)
    scale = 0.5 * np.exp(0.7 * z[:, 2:] * (column % 2 == 0))
    return build_frame("c", z[:, column // 12] + scale * rng.normal(size=(row_count, 24))), z


def limit_column_count(monkeypatch, max_column_count):
    for module in (training_data, feature_selection):
        monkeypatch.setattr(module, "MOST_COLUMNS", max_column_count)


TABLE, TRUE_FACTORS = make_heteroscedastic_table(0)
# The quick fits share these sizes, and so most of their compiled programs.
SMALL_TABLE, SMALL_DOMAIN = mask_entries(TABLE[:600], 0.02), np.arange(600) % 2
SMALL_SETTINGS = TableSettings(steps=400, units=8)


@pytest.fixture(scope="module")
def small_model():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(flow_ica, "_ROWS_PER_COLUMN", 10)  # so that ICA is considered too
        return fit_table(SMALL_TABLE, domain=SMALL_DOMAIN, settings=SMALL_SETTINGS)


def test_fit_recovers_mean_and_scale_factors_with_domains(small_model):
    assert (small_model.blocks, small_model.summary["kind"]) == ({"x": 3}, "shared")
    assert small_model.summary["domains"] == {"0": 300, "1": 300}
    factors = small_model.factors({"x": SMALL_TABLE}, SMALL_DOMAIN).to_numpy()
    _, correlations = matched_correlations(factors, TRUE_FACTORS[:600])
    np.testing.assert_array_less([0.95, 0.95, 0.8], correlations)
    assert sorted((small_model.loadings.abs() > 0.5).sum()) == [0, 12, 12]


def test_posterior_and_predict_handle_missing_entries(small_model):
    complete, domain = TABLE[:100], SMALL_DOMAIN[:100]
    masked = mask_entries(complete, 0.3)
    expected, actual = (small_model.posterior({"x": x}, domain) for x in (complete, masked))
    assert actual.factors.corrwith(expected.factors).min() > 0.8
    assert (actual.uncertainty.mean() > expected.uncertainty.mean()).drop("unusual").all()
    errors = (small_model.predict({"x": masked}, "x") - complete).to_numpy()
    assert not errors[masked.notna()].any() and errors[masked.isna()].std() < 0.85
    assert small_model.uncertainty({"x": 30 * complete}, domain)["unusual"].all()


def test_save_preserves_vae_posterior_with_domains(small_model, tmp_path):
    assert_save_preserves_posterior(small_model, {"x": SMALL_TABLE}, tmp_path, SMALL_DOMAIN)


def test_state_without_imputer_gives_means_only(small_model):
    """Models of formats 2 and 3 load in this state."""
    views = {"x": TABLE[:600]}
    posterior = dataclasses.replace(small_model, imputer=None).posterior(views, SMALL_DOMAIN)
    assert posterior.uncertainty is None
    pd.testing.assert_frame_equal(posterior.factors, small_model.factors(views, SMALL_DOMAIN))


def test_fit_accepts_wide_mostly_zero_counts(tmp_path, monkeypatch, capsys):
    limit_column_count(monkeypatch, 24)
    rng, domain = np.random.default_rng(0), SMALL_DOMAIN
    z, effects = rng.normal(size=(600, 2)), np.kron(np.eye(2), np.tile([-1.2, 1.2], 20))
    x = rng.poisson(np.exp(z @ effects - 1)).astype(float)
    x[:10, :5] = np.nan
    views = {"x": x}
    model = gdrl_jax.fit(
        views, factors=2, domain=domain, treatments={"x": "counts"}, settings=SMALL_SETTINGS
    )
    assert model.summary["why_linear"] == "most cells are 0"
    assert model.summary["views"]["x"]["modelled_columns"] == 24
    assert model.loadings.shape == (80, 2)
    assert "Fitting 600 rows of 'x' in 2 domains" in capsys.readouterr().err
    assert compute_linear_r2(model.transform(views, domain)["x"], z) > 0.7
    assert_save_preserves_posterior(model, views, tmp_path, domain)
    with pytest.raises(InputError, match="is negative"):
        model.transform({"x": -x}, domain)


def test_fit_subsamples_long_table(monkeypatch):
    monkeypatch.setattr(training_data, "_SAMPLE", 200)
    monkeypatch.setattr(training_data, "_CELLS", 2000)
    model = fit_table(np.random.default_rng(0).normal(size=(500, 10)), settings=Settings())
    assert model.summary["rows"] == {"all": 500, "training": 180, "held_out": 20}


def test_fit_rejects_more_factors_than_columns():
    with pytest.raises(InputError, match="too few for 25 factors"):
        fit_table(TABLE, factors=25)


def test_command_reports_no_factor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = build_frame("c", np.random.default_rng(0).normal(size=(500, 8)))
    x.to_csv("noise.csv")
    (x["c0"] > 0).to_csv("labels.csv")
    assert main(["fit", "noise.csv", "--out=run", "--labels=labels.csv"]) == 0
    assert "No factor found: nothing in 'noise'" in capsys.readouterr().out
    assert main(["transform", "run", "noise.csv", "--out=transformed.csv"]) == 0
    for path in ("run/factors.csv", "transformed.csv"):
        assert (tmp_path / path).read_text().split() == ["id", *x.index]


def test_save_preserves_model_without_factors(tmp_path):
    x = np.random.default_rng(0).normal(size=(500, 8))
    model = fit_table(x)
    assert model.blocks == {}
    assert_save_preserves_posterior(model, {"x": x}, tmp_path)


@pytest.fixture(scope="module")
def table_model():
    return fit_table(TABLE)


@pytest.mark.slow
def test_fit_recovers_factors_in_new_rows(table_model):
    x, z = make_heteroscedastic_table(1)
    assert table_model.blocks == {"x": 3}
    factors = table_model.transform({"x": x.iloc[:, ::-1]})["x"]
    assert list(factors) == ["x:1", "x:2", "x:3"] and factors.index.equals(x.index)
    np.testing.assert_array_less([0.97, 0.97, 0.9], matched_correlations(factors.to_numpy(), z)[1])


@pytest.mark.slow
def test_summary_lists_affected_columns(table_model):
    effects = table_model.summary["blocks"][0]["effects"]
    affected_columns = [
        [sorted(int(column[1:]) for column in factor[target]) for target in ("means", "noise")]
        for factor in effects.values()
    ]
    assert sorted(affected_columns[:2]) == [[[*range(12)], []], [[*range(12, 24)], []]]
    assert affected_columns[2] == [[], [*range(0, 24, 2)]]
    np.testing.assert_allclose([*effects["x:3"]["noise"].values()], 0.7, atol=0.2)
    assert sorted((table_model.loadings.abs() > 0.5).sum()) == [0, 12, 12]


@pytest.mark.slow
def test_missing_entries_are_imputed_and_increase_uncertainty():
    masked = mask_entries(TABLE, 0.1)
    model = fit_table(masked)
    mean, std = model.posterior({"x": masked})
    assert model.blocks == {"x": 3} and mcc(mean.to_numpy(), TRUE_FACTORS) > 0.92
    assert (std.mean() > model.uncertainty({"x": TABLE}).mean())[list(mean)].all()
    np.testing.assert_allclose(model.factors({"x": masked[7:9]}), mean[7:9], atol=1e-4)
    errors = (model.predict({"x": masked}, "x") - TABLE).to_numpy()
    assert not errors[masked.notna()].any()
    assert errors[masked.isna()].std() < 0.75  # the noise alone gives 0.68
    assert std["unusual"].mean() < 0.03 and model.uncertainty({"x": 30 * TABLE})["unusual"].all()


@pytest.mark.slow
def test_save_preserves_vae_posterior(table_model, tmp_path):
    assert table_model.summary["kind"] == "shared"
    assert_save_preserves_posterior(table_model, {"x": TABLE}, tmp_path)


@pytest.mark.slow
def test_load_imports_no_training_code(table_model, tmp_path):
    table_model.save(tmp_path / "model")
    TABLE[:5].to_csv(tmp_path / "x.csv")
    result = run_python("-c", LOAD_SCRIPT, tmp_path / "model", tmp_path / "x.csv")
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(25, 1), (40, 500), (300, 5), (10_000, 3), (5000, 60)])
@pytest.mark.parametrize("seed", range(4))
def test_fit_finds_no_factor_in_gaussian_noise(shape, seed):
    x = np.random.default_rng(seed).normal(size=shape)
    model = fit_table(x, seed=seed)
    assert model.blocks == {} == model.transform({"x": x})


@pytest.mark.slow
def test_fit_is_invariant_to_scale_row_order_and_redundant_columns(table_model):
    rescaled = TABLE * np.geomspace(1e-6, 1e6, 24) + 1
    modified = rescaled.assign(constant=3.0, duplicate=TABLE["c5"])[::-1]
    model = fit_table(modified)
    assert model.summary["views"]["x"]["ignored_columns"] == ["constant", "duplicate"]
    expected = table_model.factors({"x": TABLE})
    assert model.factors({"x": modified}).corrwith(expected).min() > 0.99


@pytest.mark.slow
def test_fit_is_robust_to_outlier_entries():
    x = TABLE.copy()
    x.iloc[::500, 3] = 1e6
    model = fit_table(x)
    assert model.blocks == {"x": 3}
    assert mcc(model.factors({"x": x}).to_numpy(), TRUE_FACTORS) > 0.93


@pytest.mark.slow
def test_fit_keeps_requested_factor_count_and_marks_spurious_factors():
    effects = fit_table(TABLE, factors=5).summary["blocks"][0]["effects"]
    assert [factor["supported"] for factor in effects.values()] == [True] * 3 + [False] * 2
    assert fit_table(TABLE, factors=2).blocks == {"x": 2}


@pytest.mark.slow
def test_fit_finds_no_spurious_factor_in_wide_nonlinear_table():
    views, true_factors = draw_sample(synthetic.volatile(6, width=100), 500, seed=2)
    model = fit_table(views["x"])
    assert model.blocks == {"x": 6}
    assert mcc(model.transform(views)["x"], true_factors["x"]) > 0.95


@pytest.mark.slow
def test_scale_factor_requires_dependent_noise():
    model = fit_table(TABLE, settings=TableSettings(dependent_noise=False))
    _, correlations = matched_correlations(model.factors({"x": TABLE}).to_numpy(), TRUE_FACTORS)
    assert correlations[2] < 0.3


class DomainRun(NamedTuple):
    directory: Path  # holds x.csv, site.csv and the output directory `run`
    table: pd.DataFrame
    domains: pd.Series
    true_factors: np.ndarray


@pytest.fixture(scope="module")
def domain_run(tmp_path_factory):
    """A run on two factors with dense effects, whose variances differ between five sites."""
    directory, rng = tmp_path_factory.mktemp("sites"), np.random.default_rng(0)
    site = rng.integers(5, size=3000)
    z = rng.normal(size=(3000, 2)) * np.array([[1, 1], [2, 1], [1, 2], [0.5, 1], [1, 0.5]])[site]
    x = build_frame("c", z @ rng.normal(size=(2, 12)) + 0.3 * rng.normal(size=(3000, 12)))
    table_path, domain_path = directory / "x.csv", directory / "site.csv"
    x.to_csv(table_path)
    domains = pd.Series(np.array(["007", "7", "NA", "Zürich", "a b"])[site], x.index, name="site")
    domains[::-1].to_csv(domain_path)
    arguments = ["fit", table_path, "--domain", domain_path, "--out", directory / "run"]
    assert main(list(map(str, arguments))) == 0
    return DomainRun(directory, x, domains, z)


@pytest.mark.slow
def test_domains_identify_factors_with_dense_effects(domain_run):
    factors = pd.read_csv(domain_run.directory / "run/factors.csv", index_col="id")
    assert list(factors) == ["x:1", "x:2"]
    assert mcc(factors.to_numpy(), domain_run.true_factors) > 0.98
    summary = json.loads((domain_run.directory / "run/summary.json").read_text())
    assert summary["domains"] == domain_run.domains.value_counts().to_dict()


@pytest.mark.slow
def test_transform_requires_known_domains(domain_run, monkeypatch):
    monkeypatch.chdir(domain_run.directory)
    domain_run.table[:7].to_csv("new.csv")
    assert main(["transform", "run", "x=new.csv", "--domain=site.csv", "--out=new_z.csv"]) == 0
    actual = pd.read_csv("new_z.csv", index_col="id")
    expected = pd.read_csv("run/factors.csv", index_col="id")[:7]
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5)
    model, views = gdrl_jax.load("run"), {"x": domain_run.table}
    with pytest.raises(InputError, match="--domain FILE"):
        model.transform(views)
    with pytest.raises(InputError, match="the domain 'Bern'"):
        model.transform(views, domain_run.domains.replace("Zürich", "Bern"))


@pytest.mark.slow
def test_fit_recovers_factors_from_counts_of_varying_depth(tmp_path):
    rng = np.random.default_rng(0)
    z, depth = rng.normal(size=(400, 2)), 10 ** rng.random((400, 1))
    effects = np.kron(np.eye(2), rng.choice([-0.6, 0.6], 50))
    rates = depth * np.exp(z @ effects + rng.uniform(0, 4, 100))
    x = np.where(rng.random(rates.shape) < 0.02, np.nan, rng.poisson(rates))
    x[0] = 0
    fit_table(x, settings=TableSettings(steps=600)).save(tmp_path / "model")
    model = gdrl_jax.load(tmp_path / "model")
    assert model.summary["views"]["x"]["treatment"] == "counts"
    factors = model.transform({"x": x})["x"]
    assert np.abs(np.corrcoef(z.T, factors.T)[:2, 2:]).max(1).min() > 0.97
    is_missing = np.isnan(x)
    relative_errors = model.predict({"x": x}, "x")[is_missing] / rates[is_missing] - 1
    assert np.median(np.abs(relative_errors)) < 0.15
    with pytest.raises(InputError, match="is negative"):
        model.transform({"x": -x})


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "row_count", "max_factor_count"), [(2, 1000, 2), (5, 400, 4)])
def test_low_counts_give_few_split_or_spurious_factors(seed, row_count, max_factor_count):
    rng = np.random.default_rng(seed)
    z, effects = rng.normal(size=(row_count, 2)), rng.normal(size=(2, 200)) * 1.2
    effects *= rng.random((2, 200)) < 0.3
    log_rates = z @ effects + rng.normal(-1, 1, 200) + rng.normal(0, 0.4, (row_count, 1))
    x = rng.poisson(np.exp(log_rates))
    factors = fit_table(x).transform({"x": x})["x"]
    assert factors.shape[1] <= max_factor_count and mcc(factors, z) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "factor_count"), [("counts", None), ("binary", None), ("counts", 6)]
)
def test_fit_recovers_factors_from_mostly_zero_table(kind, factor_count):
    rng = np.random.default_rng(7)
    z, effects = rng.normal(size=(2000, 4)), rng.normal(size=(4, 600)) * 0.7
    effects *= rng.random((4, 600)) < 0.3
    x = rng.poisson(np.exp(z @ effects + rng.normal(-3, 0.7, 600)))
    x = x if kind == "counts" else (x > 0).astype(int)
    model = fit_table(x, factors=factor_count)
    factors = model.transform({"x": x})["x"]
    assert model.summary["why_linear"] == "most cells are 0"
    # Squares and products of the four factors may follow them as spurious factors.
    assert factors.shape[1] in ([factor_count] if factor_count else range(4, 9))
    assert mcc(factors, z) > 0.8 and factors.std(0).min() > 0.3


@pytest.mark.slow
def test_fit_separates_clusters_in_mostly_zero_table():
    rng = np.random.default_rng(1)
    clusters = rng.choice(7, 3000, p=[0.4, 0.25, 0.15, 0.1, 0.05, 0.03, 0.02])
    effects = 1.5 * rng.normal(size=(7, 700)) * (rng.random((7, 700)) < 0.15)
    assert fit_table(rng.poisson(0.15 * np.exp(effects[clusters]))).blocks == {"x": 6}


@pytest.mark.slow
def test_column_selection_keeps_sparse_factors_and_all_loadings(monkeypatch):
    limit_column_count(monkeypatch, 150)
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(1000, 3)), rng.normal(size=(1000, 1500))
    x[:, :1000] += z[:, [0]]
    x[:, 1000:1020] += 2 * z[:, [1]]
    x[:, 1100:1160] *= np.exp(0.7 * z[:, [2]])
    model = fit_table(x)
    view_summary, factors = model.summary["views"]["x"], model.transform({"x": x})["x"]
    assert (view_summary["modelled_columns"], view_summary["ignored_columns"]) == (150, [])
    assert factors.shape[1] == 3 and mcc(factors, z) > 0.95
    np.testing.assert_allclose(model.loadings.iloc[:1000, 0], 0.5**0.5, atol=0.1)
