"""What `gdrl_jax.fit` does around the estimators: validation, the summary and annotated input."""

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import make_linear_views

import gdrl_jax
from gdrl_jax import InputError, Settings, TableSettings
from gdrl_jax.cli import main

VIEWS, TRUE_FACTORS = make_linear_views({"protein+rna": 2, "rna": 1}, 120, width=30)
LABELS = pd.Series(
    np.where(TRUE_FACTORS["protein+rna"][:, 0] > 0, "up", "down"), VIEWS["rna"].index
)


def run_command(command):
    return main(command.split())


@pytest.fixture
def multimodal_data():
    modalities = {
        view: anndata.AnnData(
            sparse.csc_matrix(x) if view == "rna" else x.to_numpy(),
            pd.DataFrame(index=x.index.astype(object)),
            pd.DataFrame(index=x.columns.astype(object)),
        )
        for view, x in {"rna": VIEWS["rna"][:110], "protein": VIEWS["protein"][::-1]}.items()
    }
    modalities["protein"].obs["side"] = pd.Categorical(LABELS.astype(object)[::-1])
    return mudata.MuData(modalities)


@pytest.fixture(scope="module")
def expected_factors():
    views = {"rna": VIEWS["rna"][:110], "protein": VIEWS["protein"]}
    return gdrl_jax.fit(views, verbose=False).factors(views)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"structure": "protein+rna=61"}, "61 factors.*only 60 columns"),
        ({"structure": "rna=1", "factors": 1}, "not both"),
        ({"factors": 2}, "factors and domain apply to a single table"),
        ({"settings": TableSettings()}, "TableSettings apply to a single table"),
    ],
)
def test_fit_rejects_incompatible_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        gdrl_jax.fit(VIEWS, **arguments)


def test_summary_records_arguments_and_keeps_column_order(capsys):
    views = VIEWS | {"rna": VIEWS["rna"].assign(z=1.0, a=2.0)}
    settings = Settings(hyper={"edge_price": 0.2})
    model = gdrl_jax.fit(views, seed=3, structure="protein+rna=2", settings=settings)
    recorded = model.summary["settings"]
    assert (recorded["seed"], recorded["structure"]) == (3, {"protein+rna": 2})
    assert recorded["hyper"] == {**Settings.defaults, "edge_price": 0.2}
    assert model.summary["views"]["rna"]["ignored_columns"] == ["z", "a"]
    assert "Fitting 120 rows" in capsys.readouterr().err


def test_results_keep_multi_index():
    index = pd.MultiIndex.from_product([["x", "y"], range(60)], names=["site", "mouse"])
    views = {view: x.set_axis(index) for view, x in VIEWS.items()}
    model = gdrl_jax.fit(views, verbose=False)
    subset = {"rna": views["rna"][::-2]}
    results = [model.factors(subset), model.uncertainty(subset), model.predict(subset, "protein")]
    for result in [*results, *model.transform(subset).values()]:
        pd.testing.assert_index_equal(result.index, subset["rna"].index)


def test_fit_annotates_mudata(multimodal_data, expected_factors):
    data = multimodal_data
    model = gdrl_jax.fit(data, verbose=False)
    blocks = model.summary["blocks"]
    variances = pd.concat([pd.DataFrame(block["variance_explained"]).sum() for block in blocks])
    expected = expected_factors.loc[data.obs_names] * np.sqrt(variances / variances.max())
    np.testing.assert_allclose(data.obsm["X_gdrl"], expected, atol=1e-5)
    assert list(data.uns["gdrl"]["factors"]) == list(expected_factors)
    model.annotate(data, "second")
    np.testing.assert_array_equal(data.obsm["X_second"], data.obsm["X_gdrl"])
    assert list(model.factors({"rna": data["rna"][:5]}).index) == list(data["rna"].obs_names[:5])


@pytest.mark.slow
def test_scanpy_embeds_annotated_factors(multimodal_data):
    import scanpy  # deferred: the import is slow

    gdrl_jax.fit(multimodal_data, verbose=False)
    scanpy.pp.neighbors(multimodal_data, use="obsm.X_gdrl")
    scanpy.tl.umap(multimodal_data, maxiter=30)
    assert multimodal_data.obsm["X_umap"].shape == (120, 2)


@pytest.mark.slow
def test_fit_treats_anndata_as_single_view(multimodal_data):
    data = multimodal_data["rna"]
    model = gdrl_jax.fit(data, verbose=False, settings=TableSettings(steps=100))
    assert model.views == ["X"] and model.blocks == {"X": 3}
    np.testing.assert_array_equal(data.obsm["X_gdrl"], model.transform(data)["X"])


def test_commands_read_h5mu_and_h5ad(
    multimodal_data, expected_factors, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    multimodal_data.write("all.h5mu")
    multimodal_data["rna"].write("rna.h5ad")
    assert run_command("fit all.h5mu --labels all.h5mu --out run") == 0
    factors = pd.read_csv("run/factors.csv", index_col="id")
    pd.testing.assert_frame_equal(
        factors, expected_factors, check_like=True, check_dtype=False, atol=1e-5
    )
    assert "The label protein:side is associated with" in (tmp_path / "run/report.html").read_text(
        "utf-8"
    )
    assert run_command("transform run rna.h5ad --out a.parquet") == 0
    assert run_command("transform run rna=all.h5mu --out b.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), pd.read_parquet("b.parquet"))
    assert run_command("predict run all.h5mu --view rna --out rna.csv") == 0
    assert pd.read_csv("rna.csv", index_col="id").notna().sum().sum() == 120 * 30
    assert run_command("transform run dna=all.h5mu --out c.csv") == 2
    assert "no modality 'dna'" in capsys.readouterr().err
