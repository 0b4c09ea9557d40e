"""Saving, loading and applying a `Model`."""

import anndata
import jax
import numpy as np
import pandas as pd
import pytest
from support import ROOT, run_python

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.cli import main

LOAD_SCRIPT = """
import sys
import gdrl_jax
assert "jax" not in sys.modules
import numpy as np
from jax._src import xla_bridge
gdrl_jax.load
assert not xla_bridge.backends_are_initialized()
model, views = gdrl_jax.load(sys.argv[1]), dict(np.load(sys.argv[2]))
np.save(sys.argv[3], [model.factors(views), model.factors({"rna": views["rna"]})])
assert not {"optax", "distrax", "gdrl_jax.training", "gdrl_jax.methods"} & sys.modules.keys()
"""


def test_load_in_new_process_imports_no_training_code(model, sample, tmp_path):
    model_path, views_path, output_path = (tmp_path / x for x in ("model", "x.npz", "z.npy"))
    gdrl_jax.save(model, model_path)
    np.savez(views_path, **sample.views)
    process = run_python("-c", LOAD_SCRIPT, model_path, views_path, output_path)
    assert (process.returncode, process.stderr) == (0, "")
    expected = [model.factors(sample.views), model.factors({"rna": sample.views["rna"]})]
    np.testing.assert_allclose(np.load(output_path), expected, atol=1e-5)


def test_save_and_load_preserve_every_field(model, tmp_path):
    model.save(tmp_path / "Study [2024]")
    loaded = gdrl_jax.load(tmp_path / "Study [2024]")
    assert list(loaded.blocks) == list(model.blocks)
    for field in ("summary", "architecture", "domains", "columns"):
        assert getattr(loaded, field) == getattr(model, field)
    leaves = [
        jax.tree.leaves((x.params, x.scalings, x.generative, x.cross_view)) for x in (model, loaded)
    ]
    for expected, restored in zip(*leaves, strict=True):
        np.testing.assert_array_equal(restored, expected, strict=True)


def test_transform_function_matches_method(model, frames):
    pd.testing.assert_frame_equal(
        pd.concat(gdrl_jax.transform(model, frames).values(), axis=1), model.factors(frames)
    )


def test_format_1_model_reports_unavailable_features(tmp_path):
    directory = ROOT / "tests/format1"
    model = gdrl_jax.load(directory)
    views = {"a": pd.read_csv(directory / "a.csv", index_col="id")}
    for feature, call in {
        "predict": lambda: model.predict(views, "b"),
        "uncertainty": lambda: model.uncertainty(views),
        "loadings": lambda: model.loadings,
    }.items():
        with pytest.raises(InputError, match=rf"Model\.{feature} .* 0\.1\.0\. Refit"):
            call()
    arguments = ["transform", str(directory), str(directory / "a.csv"), f"--out={tmp_path}/f.csv"]
    assert main(arguments) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["f.csv"]


def test_single_view_model_accepts_anndata_under_its_view_name():
    model = gdrl_jax.load(ROOT / "tests/format7/single_view")
    frame = pd.read_csv(ROOT / "tests/format7/a.csv", index_col="id")
    data = anndata.AnnData(frame)
    model.annotate(data)
    np.testing.assert_allclose(data.obsm["X_gdrl"], model.factors({"a": frame}), atol=1e-6)
    with pytest.raises(InputError, match="not a DataFrame"):
        model.annotate(frame)
