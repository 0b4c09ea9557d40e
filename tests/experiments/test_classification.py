"""The person identification experiment."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from support import TINY_CLASSIFIER_SETTINGS, load_smoke_config, run_python
from support.classification import make_blobs

import gdrl_jax
from gdrl_jax import DivergedError, InputError, experiments
from gdrl_jax.classification.fit import METHODS
from gdrl_jax.cli import main

LABEL_SCRIPT = """
import sys
import gdrl_jax
print(*gdrl_jax.load_classifier(sys.argv[1]).label(sys.argv[2]).identity)
assert not {"torch", "optax", "distrax", "gdrl_jax.training"} & sys.modules.keys()
"""


def write_blob_dataset(directory, row_count=60):
    """Write `features.npy`, `labels.npy` and `new.npy`, and return the labels of both arrays."""
    x, labels = make_blobs(row_count)
    new_x, _ = make_blobs(row_count, seed=1)
    for name, array in {"features": x, "labels": labels + 7, "new": new_x}.items():
        np.save(directory / name, array)
    return labels + 7


def load_tiny_config(**overrides):
    """Return a config whose fits compile the same programs as those of other tests."""
    config = load_smoke_config("person", smoke=False, **overrides)
    config.fit.update(dataclasses.asdict(TINY_CLASSIFIER_SETTINGS))
    return config


def fit_diverging_encoders(rows, job):
    raise DivergedError("The loss is not finite.")


@pytest.mark.slow
def test_run_scores_every_method_and_control(tmp_path):
    rows = experiments.run(load_smoke_config("person"), tmp_path).rows.query("metric == 'top1'")
    assert rows.groupby("method").seed.apply(list).to_dict() == {name: [0, 1] for name in METHODS}
    assert gdrl_jax.load_classifier(tmp_path).summary["method"] == "default"


@pytest.mark.slow
def test_launch_on_feature_files_saves_usable_classifier(tmp_path):
    labels = write_blob_dataset(tmp_path)
    run_directory, output_path = tmp_path / "run", tmp_path / "out.csv"
    fields = [f"data.path={tmp_path}", "seeds=1", "methods=default", "fit.least_steps=100"]
    command = ["launch/main.py", "--config=configs/person.py", f"--workdir={run_directory}"]
    process = run_python(*command, *(f"--config.{field}" for field in fields))
    assert process.returncode == 0, process.stderr
    assert "36/12/12 rows" in process.stdout
    results = pd.read_csv(run_directory / "results.csv")
    accuracies = results.query("metric == 'top1'").set_index("method").value
    assert accuracies.to_dict() == dict.fromkeys(["default", "lda", "pca", "raw"], 1)

    new_path = tmp_path / "new.npy"
    assert main(["classify", str(run_directory), str(new_path), "--out", str(output_path)]) == 0
    assert pd.read_csv(output_path).identity.tolist() == list(labels)
    process = run_python("-c", LABEL_SCRIPT, run_directory, new_path)
    assert process.stdout.split() == list(map(str, labels)), process.stderr
    assert process.returncode == 0, process.stderr


def test_run_on_feature_files_saves_first_method_that_converges(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "default", fit_diverging_encoders)
    labels = write_blob_dataset(tmp_path, row_count=78)
    config = load_tiny_config(methods="default", controls="lda", **{"data.path": str(tmp_path)})
    results = experiments.run(config, tmp_path / "run")
    assert "3 identities; 48/15/15 rows" in results.text
    values = results.rows.groupby(["method", "metric"]).value.apply(list)
    assert values["default"].to_dict() == {"diverged": [1, 1]}
    assert values["lda", "diverged"] == [0, 0]
    assert values["lda", "top1"] == [1, 1]
    assert 0 < max(values["lda", "log_loss"]) < 0.2

    classifier = gdrl_jax.load_classifier(tmp_path / "run")
    assert (classifier.summary["method"], classifier.summary["seed"]) == ("lda", 0)
    assert classifier.label(tmp_path / "new.npy").identity.tolist() == list(labels)


def test_run_on_synthetic_data_raises_if_every_method_diverges(tmp_path, monkeypatch):
    shapes = []

    def record_shape_and_diverge(rows, job):
        shapes.append((rows.identity_count, *rows.training.shape))
        raise DivergedError("The loss is not finite.")

    monkeypatch.setitem(METHODS, "default", record_shape_and_diverge)
    overrides = {"methods": "default", "controls": "", "seeds": 1, "data.train_per_identity": 2}
    with pytest.raises(DivergedError, match="Every method diverged"):
        experiments.run(load_smoke_config("person", **overrides), tmp_path)
    assert shapes == [(5, 10, 12)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"smoke": False}, "(?s)data.path=DIR.*MSMT17.*pkuvmc"),
        ({"data.path": "absent", "data.layout": "robotpku"}, "(?s)no such directory.*RobotPKU"),
        ({"methods": "default,gru"}, "'gru'.*Choose from"),
        ({"data.train_per_identity": -1}, "train_per_identity"),
    ],
)
def test_run_rejects_invalid_field_and_writes_nothing(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.run(load_smoke_config("person", **overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())
