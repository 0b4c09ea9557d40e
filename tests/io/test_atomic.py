"""Output directories are complete or absent, and never replace a user's files."""

from pathlib import Path

import pytest

from gdrl_jax import InputError
from gdrl_jax.io import atomic

OUTPUT_NAMES = ("data", "marker.json")


def write_result(directory, text, overwrite=False, fail=False):
    with atomic.write_directory(directory, OUTPUT_NAMES, overwrite) as staging_directory:
        (staging_directory / "data").write_text(text)
        if fail:
            raise OSError(28, "No space left on device")
        (staging_directory / "marker.json").write_text('{"gdrl_jax": "1"}')


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_write_directory_keeps_previous_result_and_other_files_on_failure(tmp_path):
    (tmp_path / "notes.txt").write_text("user data")
    write_result(tmp_path, "first")
    with pytest.raises(InputError, match="No space left"):
        write_result(tmp_path, "second", overwrite=True, fail=True)
    assert (tmp_path / "data").read_text() == "first"
    write_result(tmp_path, "third", overwrite=True)
    assert (tmp_path / "data").read_text() == "third"
    assert list_names(tmp_path) == ["data", "marker.json", "notes.txt"]


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_write_directory_never_replaces_user_file(tmp_path, name):
    (tmp_path / name).write_text("user data")
    with pytest.raises(InputError, match="in the way"):
        write_result(tmp_path, "result", overwrite=True)
    assert (tmp_path / name).read_text() == "user data"


def test_write_directory_recovers_from_interrupt_before_marker(tmp_path, monkeypatch):
    rename = Path.rename

    def rename_or_interrupt(path, target):
        if path.name == "marker.json":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_or_interrupt)
        write_result(tmp_path, "first")
    assert not (tmp_path / "marker.json").exists()
    write_result(tmp_path, "second")
    assert (tmp_path / "data").read_text() == "second"
    assert list_names(tmp_path) == ["data", "marker.json"]


def test_check_output_file_rejects_directory(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        atomic.check_output_file(tmp_path, overwrite=True)
