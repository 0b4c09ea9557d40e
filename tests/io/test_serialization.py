"""Archives round-trip under any path, and any damage is detected."""

import json
import os
import shutil
import sys
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import ROOT

from gdrl_jax import InputError
from gdrl_jax.io import serialization
from gdrl_jax.io.serialization import Archive, read_archive, write_archive

ARCHIVE = Archive(
    {"blocks": {"b": 1, "a": 2}, "name": "Zürich", "score": np.float32(0.1)},
    {"weights": {"kernel": np.arange(6.0).reshape(2, 3)}, "code": np.array(2)},
)
DIRECTORY_NAMES = ["Study [2024]", "[", "50%20 {x}", "日本語", "x.orbax-checkpoint-tmp", "a.__lock"]
if sys.platform == "linux":
    DIRECTORY_NAMES += ["back\\slash", "gs:", "what?*#", os.fsdecode(b"latin-\xe9")]


def edit_metadata(directory, edit):
    path = directory / "model.json"
    path.write_text(json.dumps(edit(json.loads(path.read_text("utf-8")))))


def remove_key(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


@pytest.fixture
def directory(tmp_path):
    write_archive(tmp_path, "checkpoint", ARCHIVE, overwrite=False)
    return tmp_path


@pytest.mark.parametrize("name", DIRECTORY_NAMES, ids=ascii)
def test_archive_round_trips_under_special_path(tmp_path, name):
    write_archive(tmp_path / name / "run", "checkpoint", ARCHIVE, overwrite=False)
    restored = read_archive(tmp_path / name / "run", "checkpoint")
    np.testing.assert_equal(restored.arrays, ARCHIVE.arrays)
    assert restored.metadata["name"] == "Zürich"
    assert [path.name for path in tmp_path.iterdir()] == [name]


@settings(max_examples=10)
@given(arrays(st.sampled_from(["f4", "f8", "i4", "i8", "?"]), array_shapes(min_dims=0, min_side=0)))
def test_archive_round_trips_any_array(x):
    with tempfile.TemporaryDirectory() as path:
        write_archive(path, "checkpoint", Archive({}, {"x": x}), overwrite=False)
        restored = read_archive(path, "checkpoint").arrays["x"]
    np.testing.assert_array_equal(restored, x, strict=x.size > 0)


def test_read_archive_recovers_unmerged_database(tmp_path):
    """Under a path with brackets, formats 1 to 6 were written without the merged manifest."""
    original = ROOT / "tests/format6/refined"
    directory = shutil.copytree(original, tmp_path / "Study [2024]")
    merged_files = [directory / "arrays/manifest.ocdbt", *directory.joinpath("arrays/d").iterdir()]
    metadata = json.loads((directory / "model.json").read_text("utf-8"))
    for path in merged_files:
        path.unlink()
        del metadata["sha256"][path.relative_to(directory).as_posix()]
    edit_metadata(directory, lambda _: metadata)
    expected = read_archive(original, "factors").arrays
    np.testing.assert_equal(read_archive(directory, "factors").arrays, expected)


@pytest.mark.parametrize(
    "restored", [{}, {"code": np.array(3), "weights.kernel": np.zeros((2, 3))}]
)
def test_write_archive_keeps_previous_archive_if_verification_fails(
    directory, monkeypatch, restored
):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="do not read back"):
        patch.setattr(serialization, "_deserialize_arrays", lambda contents: restored)
        write_archive(directory, "checkpoint", ARCHIVE._replace(metadata={}), overwrite=True)
    assert read_archive(directory, "checkpoint").metadata["name"] == "Zürich"


def test_write_archive_names_full_temporary_directory(tmp_path, monkeypatch):
    def raise_disk_full(directory, byte_count):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(serialization.atomic, "check_disk_space", raise_disk_full)
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        write_archive(tmp_path / "model", "checkpoint", ARCHIVE, overwrite=False)
    assert not list(tmp_path.iterdir())


def test_write_archive_reports_disk_that_fills_during_write(tmp_path, monkeypatch):
    def raise_tensorstore_error(*args):
        raise ValueError("RESOURCE_EXHAUSTED: Error writing local file [os_error_code='28']")

    monkeypatch.setattr("orbax.checkpoint.Checkpointer.save", raise_tensorstore_error)
    with pytest.raises(InputError, match="No space left"):
        write_archive(tmp_path / "model", "checkpoint", ARCHIVE, overwrite=False)
    assert not list(tmp_path.iterdir())


def test_write_archive_requires_overwrite(directory):
    with pytest.raises(InputError, match="finished result"):
        write_archive(directory, "checkpoint", ARCHIVE, overwrite=False)
    write_archive(directory, "checkpoint", ARCHIVE, overwrite=True)
    assert sorted(path.name for path in directory.iterdir()) == ["arrays", "model.json"]


def test_write_archive_stores_no_local_path(directory):
    content = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    assert directory.name.encode() not in content
    assert tempfile.gettempdir().encode() not in content


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda m: m | {"name": "Zurich"}, id="value"),
        pytest.param(lambda m: m | {"blocks": {"a": 2, "b": 1}}, id="order"),
        pytest.param(lambda m: m | {"format": 6}, id="format"),
        pytest.param(lambda m: m | {"sha256": {"absent": "0"}}, id="digests"),
        pytest.param(lambda m: remove_key(m, "score"), id="field"),
        pytest.param(lambda m: remove_key(m, "checksum"), id="checksum"),
        pytest.param(lambda m: [m], id="type"),
    ],
)
def test_read_archive_rejects_edited_metadata(directory, edit):
    edit_metadata(directory, edit)
    with pytest.raises(InputError, match="damaged"):
        read_archive(directory, "checkpoint")


def test_read_archive_accepts_reformatted_metadata(directory):
    path = directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")), indent=8), newline="\r\n")
    assert read_archive(directory, "checkpoint").metadata["blocks"] == {"b": 1, "a": 2}


def test_read_archive_rejects_newer_format(directory):
    edit_metadata(directory, lambda metadata: metadata | {"format": 99})
    with pytest.raises(InputError, match="Upgrade"):
        read_archive(directory, "checkpoint")


def test_read_archive_rejects_truncated_arrays(directory):
    for path in (directory / "arrays").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="damaged"):
        read_archive(directory, "checkpoint")


def test_read_archive_rejects_file_outside_archive(tmp_path):
    directory = shutil.copytree(ROOT / "tests/format5/linear", tmp_path / "model")
    edit_metadata(directory, lambda metadata: metadata | {"sha256": {"arrays/../../x": "0"}})
    with pytest.raises(InputError, match="outside"):
        read_archive(directory, "factors")


def test_read_archive_rejects_empty_directory(tmp_path):
    with pytest.raises(InputError, match="holds no model"):
        read_archive(tmp_path, "factors")


def test_read_archive_rejects_other_kind(directory):
    with pytest.raises(InputError, match="unfinished run"):
        read_archive(directory, "factors")
