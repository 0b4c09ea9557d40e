"""The archive that holds a model or a checkpoint: `model.json` and an Orbax checkpoint.

Nothing in an archive is executable. Orbax and TensorStore interpret characters of a path (`[` as
a glob, a backslash as a separator), so they only access a temporary directory. Files are copied
between it and the user's directory, and checksummed on the way.
"""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from flax import traverse_util

import gdrl_jax
from gdrl_jax import processes
from gdrl_jax.errors import InputError, TemporaryStorageError
from gdrl_jax.io import atomic
from gdrl_jax.io.migrations import migrate_archive

type PathLike = str | os.PathLike[str]
type ArchiveKind = Literal["factors", "classifier", "checkpoint"]

FORMAT_VERSION = 9
_FIRST_FORMAT_WITH_CHECKSUM = 7
_ARRAY_DIRECTORY, _METADATA_FILE = "arrays", "model.json"
_OVERHEAD_BYTES_PER_ARRAY = 2048
_KIND_HINTS = {
    "factors": "a model of factors. Use gdrl transform, or gdrl_jax.load",
    "classifier": "a classifier. Use gdrl classify, or gdrl_jax.load_classifier",
    "checkpoint": "an unfinished run. Run its command again to finish it",
}


class Archive(NamedTuple):
    """The content of a saved model or checkpoint, under its stored names."""

    metadata: dict[str, Any]  # JSON values
    arrays: dict[str, Any]  # nested dicts of NumPy arrays; a key cannot contain "."


def write_json(path: Path, content: Any) -> None:
    """Write `content` as strict JSON in UTF-8. NumPy scalars are written as Python numbers."""
    text = json.dumps(
        content, indent=2, ensure_ascii=False, allow_nan=False, default=np.generic.item
    )
    path.write_text(text + "\n", encoding="utf-8")


def _compute_checksum(metadata: Mapping[str, Any]) -> str:
    """Hash the JSON values and their order, so that indentation and line endings may change."""
    return hashlib.sha256(json.dumps(metadata, default=np.generic.item).encode()).hexdigest()


def _write_files(directory: Path, contents: Mapping[str, bytes]) -> None:
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


@contextmanager
def _open_temporary_directory(
    contents: Mapping[str, bytes], free_byte_count: int = 0
) -> Iterator[Path]:
    """Yield a private directory that holds `contents`, and has `free_byte_count` bytes free."""
    with ExitStack() as stack:
        try:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gdrl-")))
            _write_files(directory, contents)
            atomic.check_disk_space(directory, free_byte_count)
        except OSError as error:
            raise TemporaryStorageError(
                f"Cannot write to the temporary directory: {error.strerror}. Free some space "
                "there, or set TMPDIR to another directory."
            ) from error
        yield directory.resolve()


def _build_checkpointer() -> Any:
    import orbax.checkpoint as ocp  # deferred: it is slow, and adds a handler to the root logger

    # By default Orbax waits for every process of a distributed run, but only one writes.
    index = processes.get_process_index()
    options = ocp.options.MultiprocessingOptions(
        index, {index} if processes.is_distributed() else None
    )
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)


def _serialize_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    """Return the files of an Orbax checkpoint, by their path relative to the archive."""
    byte_count = sum(x.nbytes + _OVERHEAD_BYTES_PER_ARRAY for x in arrays.values())
    # Space is checked first, because Orbax reports a full disk with pages of tracebacks.
    with (
        _open_temporary_directory({}, byte_count) as directory,
        _build_checkpointer() as checkpointer,
    ):
        try:  # Orbax rejects an empty tree
            checkpointer.save(directory / _ARRAY_DIRECTORY, arrays or {"nothing": np.zeros(1)})
        except ValueError as error:  # TensorStore's error if the disk fills during the write
            code = re.search(r"os_error_code='(\d+)'", str(error))
            raise OSError(os.strerror(int(code[1])) if code else error) from error
        paths = sorted(filter(Path.is_file, directory.rglob("*")))
        contents = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    # Orbax records an absolute path in this file, which a shared model must not disclose.
    return contents | {f"{_ARRAY_DIRECTORY}/commit_success.txt": b""}


def _deserialize_arrays(contents: Mapping[str, bytes]) -> dict[str, np.ndarray]:
    """Invert `_serialize_arrays`."""
    if f"{_ARRAY_DIRECTORY}/manifest.ocdbt" not in contents:
        # Orbax skipped its merge, as in formats 1 to 6 under a path with brackets. The database
        # of the only writing process is complete, and can serve as the merged one.
        contents = {re.sub(r"ocdbt\.process_\d+/", "", name): x for name, x in contents.items()}
    with _open_temporary_directory(contents) as directory, _build_checkpointer() as checkpointer:
        return dict(checkpointer.restore(directory / _ARRAY_DIRECTORY))


def _read_metadata(directory: Path) -> dict[str, Any]:
    """Read `model.json`, and verify its format number and its checksum."""
    metadata = json.loads((directory / _METADATA_FILE).read_text(encoding="utf-8"))
    if metadata["format"] > FORMAT_VERSION:
        raise InputError(
            f"{directory} has model format {metadata['format']}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade gdrl_jax."
        )
    has_checksum = "checksum" in metadata or metadata["format"] >= _FIRST_FORMAT_WITH_CHECKSUM
    if has_checksum and metadata.pop("checksum") != _compute_checksum(metadata):
        raise ValueError(f"{_METADATA_FILE} does not match its checksum")
    return dict(metadata)


def _read_verified_files(directory: Path, digests: Mapping[str, str]) -> dict[str, bytes]:
    contents = {}
    for name, digest in digests.items():
        if Path(name).parts[0] != _ARRAY_DIRECTORY or ".." in Path(name).parts:
            raise ValueError(f"{name} is outside {_ARRAY_DIRECTORY}/")
        contents[name] = (directory / name).read_bytes()
        if hashlib.sha256(contents[name]).hexdigest() != digest:
            raise ValueError(f"{name} does not match its checksum")
    return contents


@contextmanager
def report_damage(path: PathLike) -> Iterator[None]:
    """Convert the errors that malformed content causes into an `InputError` that names `path`."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {str(error).partition('\n')[0]}"
        raise InputError(
            f"The model in {path} is damaged ({cause}). Copy it again, or refit it."
        ) from error


def is_complete(directory: Path) -> bool:
    """Return whether `write_archive` finished in `directory`."""
    return (directory / _METADATA_FILE).is_file()


def _verify_archive(directory: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Raise an `OSError` unless the archive in `directory` reads back as `arrays`."""
    try:
        metadata = _read_metadata(directory)
        restored = _deserialize_arrays(_read_verified_files(directory, metadata["sha256"]))
        for name, expected in arrays.items():
            np.testing.assert_array_equal(restored[name], expected, strict=True)
    except InputError:
        raise
    except (AssertionError, KeyError, ValueError) as error:
        raise OSError("the files that were written do not read back correctly") from error


def write_archive(path: PathLike, kind: ArchiveKind, archive: Archive, overwrite: bool) -> None:
    """Write an archive atomically, and verify it by reading it back.

    Args:
        path: The output directory.
        kind: What the archive holds.
        archive: Its metadata and arrays.
        overwrite: Whether to replace an existing archive.

    Raises:
        InputError: The write or its verification failed. An existing archive is left unchanged.
    """
    leaves = traverse_util.flatten_dict(archive.arrays, sep=".")
    arrays = {name: np.asarray(x) for name, x in leaves.items() if np.size(x)}
    # Orbax rejects an array of size 0, such as the loadings of views that share no factor.
    empty_shapes = {name: np.shape(x) for name, x in leaves.items() if name not in arrays}
    names = _ARRAY_DIRECTORY, _METADATA_FILE
    with atomic.write_directory(Path(path), names, overwrite) as staging_directory:
        contents = _serialize_arrays(arrays)
        _write_files(staging_directory, contents)
        metadata = {
            "format": FORMAT_VERSION,
            "gdrl_jax": gdrl_jax.__version__,
            "kind": kind,
            "sha256": {name: hashlib.sha256(x).hexdigest() for name, x in contents.items()},
            "empty": empty_shapes,
            **archive.metadata,
        }
        metadata["checksum"] = _compute_checksum(metadata)
        write_json(staging_directory / _METADATA_FILE, metadata)
        _verify_archive(staging_directory, arrays)


def read_archive(path: PathLike, kind: ArchiveKind) -> Archive:
    """Read and verify an archive of any format, and migrate it to the current one.

    Args:
        path: The archive's directory, or a run directory that holds it as `model/`.
        kind: What the caller expects it to hold.

    Raises:
        InputError: It is absent, damaged, of a newer format or of another kind.
    """
    directory = next(filter(is_complete, (Path(path), Path(path, "model"))), None)
    if directory is None:
        raise InputError(f"{path} holds no model. Give a run directory, or one written by save.")
    with report_damage(directory):
        metadata = _read_metadata(directory)
        arrays = _deserialize_arrays(_read_verified_files(directory, metadata["sha256"]))
        migrate_archive(metadata, arrays)
        if metadata["kind"] != kind:
            raise InputError(f"{path} holds {_KIND_HINTS[metadata['kind']]}.")
        arrays |= {name: np.zeros(shape, np.float32) for name, shape in metadata["empty"].items()}
        return Archive(metadata, traverse_util.unflatten_dict(arrays, sep="."))
