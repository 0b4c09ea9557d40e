"""Atomic writes: a result is complete or absent, and replaces files only with `overwrite`.

Output is written to a staging directory on the same file system, and then renamed.
"""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gdrl_jax.errors import InputError

_STAGING_PREFIX = ".gdrl-unfinished-"
_LOCK_FILE = ".gdrl-lock"
_WRITE_CHUNK_BYTES = 2**24
_OVERWRITE_HINT = "pass --overwrite (overwrite=True in Python)"


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _check_writable(output_path: Path, directory: Path) -> None:
    """Try to create a file in `directory`, or in its nearest existing ancestor."""
    with _report_write_errors(output_path):
        candidates = directory, *directory.absolute().parents
        existing_directory = next(path for path in candidates if path.exists())
        tempfile.TemporaryFile(dir=existing_directory).close()


def check_disk_space(directory: Path, byte_count: int) -> None:
    """Raise an `OSError` unless `byte_count` bytes can be written in `directory`.

    It writes a temporary file, because the reported free space ignores quotas.
    """
    with tempfile.TemporaryFile(dir=directory) as file:
        for start in range(0, byte_count, _WRITE_CHUNK_BYTES):
            file.write(bytes(min(byte_count - start, _WRITE_CHUNK_BYTES)))


def _flush_files(directory: Path) -> None:
    """Call `fsync` on every file, so that its content is on disk before it is renamed.

    Some file systems report a full disk only at this point.
    """
    for path in filter(Path.is_file, directory.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive, reentrant lock on `directory` until the block or the process exits.

    The directory is created if necessary, and is then removed again if it is still empty.

    Raises:
        InputError: Another run holds the lock, or the directory is not writable.
    """
    import filelock  # deferred: most commands write a single file, and need no lock

    created = [path for path in (directory, *directory.absolute().parents) if not path.exists()]
    with _report_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        lock_path = directory.resolve() / _LOCK_FILE
        lock = filelock.FileLock(lock_path, blocking=False, is_singleton=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another run has locked {directory}. Wait for it to finish, or choose another "
                "output directory."
            ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows cannot delete an open file; filelock does it later
                (directory / _LOCK_FILE).unlink()
        lock.release()
        with suppress(OSError):
            for path in created:
                path.rmdir()


def remove_directory(directory: Path) -> None:
    """Delete `directory` if it exists. It is renamed first, so it is never partly deleted."""
    with suppress(FileNotFoundError):
        renamed = directory.rename(directory.with_name(f"{_STAGING_PREFIX}{uuid.uuid4().hex}"))
        shutil.rmtree(renamed, ignore_errors=True)


def check_output_directory(directory: Path, names: Sequence[str], overwrite: bool) -> None:
    """Raise the `InputError` that `write_directory` would raise, before any work is done."""
    _check_writable(directory, directory)
    marker_name = names[-1]
    marker = directory / marker_name
    if marker.is_file() and b'"gdrl_jax"' in marker.read_bytes():
        if not overwrite:
            raise InputError(
                f"{directory} holds a finished result. Choose another output directory, or "
                f"{_OVERWRITE_HINT}."
            )
        return
    existing_names = [name for name in names if os.path.lexists(directory / name)]
    # Without a marker, the files belong to an interrupted write only if the marker is still staged.
    has_staged_marker = any(directory.glob(f"{_STAGING_PREFIX}*/{marker_name}"))
    if existing_names and (marker_name in existing_names or not has_staged_marker):
        raise InputError(
            f"{directory / existing_names[0]} is in the way: it is not part of a gdrl_jax result. "
            "Move it, or choose another output directory."
        )


@contextmanager
def write_directory(directory: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """Yield a staging directory, and move its content into `directory` if the block succeeds.

    Args:
        directory: The output directory. Entries that are not in `names` are left unchanged.
        names: The files and subdirectories that the block writes. The last is the completion
            marker: a JSON file with a "gdrl_jax" key, which is removed first and moved in last.
        overwrite: Whether to replace an earlier result. Other files are never replaced.

    Raises:
        InputError: The directory is locked or not writable, or a name cannot be replaced.
    """
    check_output_directory(directory, names, overwrite)
    with lock_directory(directory), _report_write_errors(directory):
        staging_directory = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=directory)).resolve()
        try:
            yield staging_directory
            _flush_files(staging_directory)
            check_output_directory(directory, names, overwrite)  # files may have appeared since
        except BaseException:
            shutil.rmtree(staging_directory, ignore_errors=True)
            raise
        for name in reversed(names):
            if os.path.lexists(directory / name):
                (directory / name).rename(staging_directory / f"old-{name}")
        for name in names:
            (staging_directory / name).rename(directory / name)
        for stale_directory in directory.glob(f"{_STAGING_PREFIX}*"):
            shutil.rmtree(stale_directory, ignore_errors=True)


def check_output_file(path: Path, overwrite: bool) -> None:
    """Raise the `InputError` that `write_file` would raise, before any work is done."""
    _check_writable(path, path.parent)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the path of the file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or {_OVERWRITE_HINT}.")


@contextmanager
def write_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a staging path, and move that file to `path` if the block succeeds.

    Raises:
        InputError: `path` is not writable, or it exists and `overwrite` is false.
    """
    check_output_file(path, overwrite)
    with _report_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=path.parent) as directory_name:
            staging_path = Path(directory_name, path.name)
            yield staging_path
            _flush_files(staging_path.parent)
            check_output_file(path, overwrite)
            staging_path.replace(path)
