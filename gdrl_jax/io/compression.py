"""Opening of plain or compressed text files, with a size check before they are parsed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gdrl_jax.data import limits
from gdrl_jax.errors import InputError

_READ_CHUNK_BYTES = 2**24
_MAX_BYTES_PER_NUMBER = 25
_DELIMITER_BYTES = b",;\t| \n"


def _open_zip_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
        ]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Extract it, and pass each table.")
        return archive.open(names[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip_member,
}


def is_compressed(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported compression format."""
    return path.suffix.lower() in _DECOMPRESSORS


def strip_compression_suffix(path: Path) -> Path:
    """Return `x.csv` for `x.csv.gz`, and the path of an uncompressed file unchanged."""
    return path.with_suffix("") if is_compressed(path) else path


def _open_binary(path: Path) -> IO[bytes]:
    return _DECOMPRESSORS[path.suffix.lower()](path) if is_compressed(path) else path.open("rb")


def _check_file_size(path: Path, file: IO[bytes]) -> None:
    """Raise an `InputError` as soon as `file` is known to have too many entries for the memory."""
    if not is_compressed(path):
        # The file size bounds the entry count from both sides, which usually avoids a scan.
        file_size = path.stat().st_size
        if file_size * limits.PARSE_BYTES_PER_ENTRY <= limits.get_memory_limit():
            return
        limits.check_entry_count(str(path), file_size // _MAX_BYTES_PER_NUMBER)
    delimiter_count = byte_count = 0
    while chunk := file.read(_READ_CHUNK_BYTES):
        delimiter_count += max(map(chunk.count, _DELIMITER_BYTES))
        byte_count += len(chunk)
        entry_count = max(delimiter_count, byte_count // _MAX_BYTES_PER_NUMBER)
        limits.check_entry_count(str(path), entry_count)
    file.seek(0)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open `path` as seekable UTF-8 text, decompressed according to its suffix.

    Raises:
        InputError: The file is too large, or reading, decompressing or decoding it fails. That
            includes failures inside the `with` block.
    """
    try:
        with _open_binary(path) as file:
            _check_file_size(path, file)
            yield io.TextIOWrapper(file, "utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (EOFError, zlib.error, zipfile.BadZipFile, lzma.LZMAError) as error:
        raise InputError(f"{path} is damaged or truncated. Copy it again.") from error
