"""An SQLite cache of image features: one file for each model, keyed by the image's content."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from gdrl_jax.classification.extractor import FeatureExtractor
from gdrl_jax.classification.images import load_square_image, open_image
from gdrl_jax.errors import InputError
from gdrl_jax.runtime.progress import log_progress, report_progress

_BATCH_SIZE = 16
_LOCK_TIMEOUT_SECONDS = 60
_STORED_DTYPE = "<f4"


@contextmanager
def _open_cache(model_digest: str) -> Iterator[sqlite3.Connection]:
    import platformdirs

    directory = Path(os.environ.get("GDRL_CACHE") or platformdirs.user_cache_dir("gdrl_jax"))
    path = directory / "features" / f"{model_digest}.sqlite"
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # features can identify people
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (image BLOB PRIMARY KEY, x BLOB)")
            yield cache
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"Cannot use the feature cache {path}: {error}. Delete that file, or set GDRL_CACHE to "
            "another directory."
        ) from error


def _hash_image(path: Path) -> bytes:
    with open_image(path) as file:
        return hashlib.sha256(file.content).digest()


def _write_features(cache: sqlite3.Connection, keys: Sequence[bytes], features: np.ndarray) -> None:
    blobs = [row.tobytes() for row in features.astype(_STORED_DTYPE)]
    records = zip(keys, blobs, strict=True)
    with cache:
        cache.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", records)


def _read_features(cache: sqlite3.Connection, keys: Sequence[bytes]) -> np.ndarray:
    buffer = bytearray()
    for key in keys:
        buffer += cache.execute("SELECT x FROM features WHERE image = ?", [key]).fetchone()[0]
    return np.frombuffer(buffer, _STORED_DTYPE).reshape(len(keys), -1)


def extract_features(
    paths: Sequence[Path], extractor: FeatureExtractor, verbose: bool = True
) -> np.ndarray:
    """Return the `[images, features]` of the images at `paths`, computing only uncached ones.

    Each batch is committed to the cache when it finishes, so an interrupted call resumes.
    """
    # Open every file first, so that a missing one is reported before hours of extraction.
    keys = [_hash_image(path) for path in paths]
    paths_by_key = dict(zip(keys, paths, strict=True))
    image_count = len(paths_by_key)
    with _open_cache(extractor.digest) as cache:
        cached_keys = {key for (key,) in cache.execute("SELECT image FROM features")}
        new_keys = [key for key in paths_by_key if key not in cached_keys]
        cached_count = image_count - len(new_keys)
        if verbose:
            log_progress(
                f"Extracting features of {image_count} images with {extractor.name} on "
                f"{extractor.device}; {cached_count} are cached."
            )
        label = "features" if verbose and new_keys else None
        with report_progress(label, cached_count, image_count, "image") as update_progress:
            for start in range(0, len(new_keys), _BATCH_SIZE):
                batch_keys = new_keys[start : start + _BATCH_SIZE]
                images = [load_square_image(paths_by_key[key]) for key in batch_keys]
                _write_features(cache, batch_keys, extractor(images))
                update_progress(cached_count + start + len(batch_keys), None)
        return _read_features(cache, keys)
