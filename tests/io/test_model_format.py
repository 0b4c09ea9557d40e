"""Models of every format load, give their recorded outputs, and keep their stored names.

Each `tests/format*` directory was written by the first version with that format. Never regenerate
one: it stands for the models that users hold.
"""

import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from flax import traverse_util
from support import ROOT

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.io import parameter_names
from gdrl_jax.io.serialization import FORMAT_VERSION, read_archive

FACTORS_ONLY_FIXTURES = ["1", "2/shared", "2/own"]
FULL_FIXTURES = [
    *("4/linear", "4/curved", "4/table"),
    *("5/linear", "5/table"),
    "6/refined",
    *("7/nonlinear", "7/single_view"),
    *("8/linear/model", "8/nonlinear/model"),
    *("9/linear/model", "9/nonlinear/model"),
]
CLASSIFIER_FIXTURES = ["3/default", "3/published", "3/GRU", "3/raw"]


def get_fixture_path(name):
    return ROOT / f"tests/format{name}"


def read_views(directory, model):
    return {view: pd.read_csv(directory / f"{view}.csv", index_col="id") for view in model.views}


@pytest.fixture(params=[False, True], ids=["original", "saved_again"])
def load_fixture(request, tmp_path):
    def load(name):
        model = gdrl_jax.load(get_fixture_path(name))
        if not request.param:
            return model
        model.save(tmp_path)
        return gdrl_jax.load(tmp_path)

    return load


@pytest.mark.parametrize("name", FACTORS_ONLY_FIXTURES)
def test_load_reproduces_recorded_factors(name, load_fixture):
    model, directory = load_fixture(name), get_fixture_path(name)
    views = read_views(directory, model)
    factors = model.factors(views, views["x"].get("site") if "x" in views else None)
    expected = pd.read_csv(directory / "factors.csv", index_col="id")
    pd.testing.assert_frame_equal(factors, expected, check_dtype=False, atol=1e-4)
    assert model.summary.get("kind") == (directory.name if "x" in views else None)


@pytest.mark.parametrize("name", FULL_FIXTURES)
def test_load_reproduces_recorded_posterior_and_prediction(name, load_fixture):
    model, path = load_fixture(name), get_fixture_path(name)
    views = read_views(path.parent, model)
    outputs = pd.concat([*model.posterior(views), model.predict(views, "a")], axis=1, keys=range(3))
    expected = pd.read_csv(path.with_suffix(".csv"), index_col=0, header=[0, 1])
    np.testing.assert_allclose(outputs.astype(float), expected.astype(float), rtol=1e-3, atol=1e-3)
    column_count = sum(x.shape[1] for x in views.values())
    assert model.loadings.shape == (column_count, sum(model.blocks.values()))


@pytest.mark.parametrize("name", FACTORS_ONLY_FIXTURES + FULL_FIXTURES + CLASSIFIER_FIXTURES)
def test_save_preserves_stored_names_and_values(name, tmp_path):
    is_classifier = name in CLASSIFIER_FIXTURES
    load = gdrl_jax.load_classifier if is_classifier else gdrl_jax.load
    load(get_fixture_path(name)).save(tmp_path)
    kind = "classifier" if is_classifier else "factors"
    original, saved = (read_archive(path, kind) for path in (get_fixture_path(name), tmp_path))
    assert saved.metadata["format"] == FORMAT_VERSION
    for metadata in (original.metadata, saved.metadata):
        del metadata["format"], metadata["gdrl_jax"], metadata["sha256"]
    assert saved.metadata == original.metadata
    np.testing.assert_equal(saved.arrays, original.arrays)


def test_migration_tests_fields_and_not_format_number(tmp_path):
    """A format-1 model that version 0.8.0 saved again is stamped 6, and lacks the newer fields."""
    directory = shutil.copytree(get_fixture_path("1/model"), tmp_path / "model")
    metadata = json.loads((directory / "model.json").read_text("utf-8"))
    stamp = {"format": 6, "empty": {}, "domains": [], "columns": {}}
    (directory / "model.json").write_text(json.dumps(metadata | stamp))
    original, stamped = gdrl_jax.load(get_fixture_path("1")), gdrl_jax.load(directory)
    views = read_views(get_fixture_path("1"), original)
    for subset in (views, {"a": views["a"]}):
        pd.testing.assert_frame_equal(stamped.factors(subset), original.factors(subset))


def test_load_reports_missing_field_of_format_without_checksum(tmp_path):
    directory = shutil.copytree(get_fixture_path("5/linear"), tmp_path / "model")
    path = directory / "model.json"
    path.write_text(path.read_text("utf-8").replace('"treatments": [', '"treatmentz": ['), "utf-8")
    with pytest.raises(InputError, match=r"damaged.*treatments"):
        gdrl_jax.load(directory)


def test_save_rejects_unlisted_parameter(tmp_path):
    model = gdrl_jax.load(get_fixture_path("6/refined"))
    params = model.params | {"readout": {"renamed": np.zeros(1)}}
    with pytest.raises(KeyError, match=r"readout\.renamed"):
        dataclasses.replace(model, params=params).save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [name for name in vars(parameter_names) if name.isupper()])
def test_name_table_is_one_to_one(name):
    table = getattr(parameter_names, name)
    assert len(set(table.values())) == len(table)


def test_rename_from_stored_moves_leaves():
    stored = {"method": {"params": {"kink": 1, "first": 2}}}
    renamed = parameter_names.rename_from_stored(stored, parameter_names.FACTOR_MODEL_PARAMETERS)
    assert traverse_util.flatten_dict(renamed, sep=".") == {
        "method.params.residual_in_kernel": 1,
        "method.params.first": 2,
    }
