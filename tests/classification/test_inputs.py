"""Loading features and labels from files."""

import sys

import numpy as np
import pandas as pd
import pytest
from support.classification import create_empty_files

from gdrl_jax import InputError
from gdrl_jax.classification.fit import align_features_and_labels
from gdrl_jax.classification.inputs import load_features, load_labeled_features


def test_load_labeled_features_reads_arrays_and_tables_alike(tmp_path):
    x = np.arange(12.0).reshape(4, 3)
    names = np.array(["007", "NA", "007", "NA"])
    np.save(tmp_path / "features.npy", x.astype(np.float32))
    np.save(tmp_path / "labels.npy", names.astype("S"))
    create_empty_files(tmp_path, "tables/notes.txt")
    pd.DataFrame(x, [*"abcd"]).to_csv(tmp_path / "tables/features.tsv.gz", sep="\t")
    pd.Series(names, [*"abcd"])[::-1].to_csv(tmp_path / "tables/labels.csv")
    for path in (tmp_path, tmp_path / "features.npy", tmp_path / "tables"):
        data = align_features_and_labels(*load_labeled_features(path))
        np.testing.assert_array_equal(data.table.values, x)
        assert data.identity_names == ("007", "NA")
        assert data.identities.tolist() == [0, 1, 0, 1]


def test_load_labeled_features_reports_unused_image_model(tmp_path, capsys):
    np.save(tmp_path / "features.npy", np.eye(3))
    raw_inputs = load_labeled_features(tmp_path, labels=[0, 1, 1], model="unused-model")
    assert raw_inputs.extractor_metadata is None
    assert "unused-model is not used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        (np.eye(3), np.array(["a", "b", "b"], object), "labels.npy.*Python objects"),
        (np.eye(3), np.arange(4), "labels.* has 4 rows, but the data has 3"),
        (np.eye(3), np.eye(3), "labels.npy has shape"),
        (np.eye(3), np.array([1, 2, np.nan]), "no label to rows '2'"),
        (np.eye(3), np.ones(3, int), "every row the label '1'"),
        (np.eye(3), None, "requires a labels.npy"),
        (np.ones(3), np.arange(3), "features.npy has shape"),
        (np.diag([1, np.inf, 1]).astype("f"), np.arange(3), "features.npy, row '1'.*infinite"),
    ],
)
def test_load_labeled_features_rejects_invalid_arrays(tmp_path, x, labels, message):
    np.save(tmp_path / "features.npy", x)
    if labels is not None:
        np.save(tmp_path / "labels.npy", labels)
    with pytest.raises(InputError, match=message):
        align_features_and_labels(*load_labeled_features(tmp_path))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["features.csv", "features.npy"], "both features.csv and features.npy"),
        (["ada/1.png", "bo/1.png"], "labeled by their paths"),
    ],
)
def test_load_labeled_features_rejects_ambiguous_sources(tmp_path, names, message):
    create_empty_files(tmp_path, *names)
    with pytest.raises(InputError, match=message):
        load_labeled_features(tmp_path, labels=[0, 1])


def test_load_labeled_features_without_images_extra_shows_install_command(tmp_path, monkeypatch):
    create_empty_files(tmp_path, "ada/1.png", "bo/1.png")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[images\]\""):
        load_labeled_features(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [(["x.npy", "photo.png"], "x.npy is a feature file"), (["notes"], "contains no images")],
)
def test_load_features_rejects_invalid_paths_before_loading_model(tmp_path, names, message):
    create_empty_files(tmp_path, "x.npy", "photo.png", "notes/readme.txt")
    with pytest.raises(InputError, match=message):
        load_features([tmp_path / name for name in names], get_extractor=pytest.fail)
