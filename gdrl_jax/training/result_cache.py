"""The intermediate results of a run, so that a resumed run can skip the work behind them.

A run is deterministic, so a resumed run reaches the same trainings and cached tasks in the same
order. An entry is named by its index in that order. Work between entries is repeated.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.errors import InputError

_ARRAY_INDEX_KEY = "__array__"
_MAX_LISTED_CHANGE_COUNT = 6
_DIGEST_CHUNK_BYTES = 2**24
_DIGEST_LENGTH = 16


class CacheEntry(NamedTuple):
    """A value as JSON `text`, in which each array is replaced by its index in `arrays`."""

    text: str
    arrays: list[np.ndarray]

    @classmethod
    def from_value(cls, value: Any) -> CacheEntry:
        """Encode nested lists, tuples and dicts of strings, numbers, None and arrays."""
        arrays = []

        def encode_array(array: Any) -> dict[str, int]:
            arrays.append(np.asarray(array))
            return {_ARRAY_INDEX_KEY: len(arrays) - 1}

        return cls(json.dumps(value, default=encode_array), arrays)

    def to_value(self) -> Any:
        """Decode the value. Tuples become lists, and 0-dimensional arrays become NumPy scalars."""

        def decode_object(fields: dict[str, Any]) -> Any:
            if _ARRAY_INDEX_KEY in fields:
                return self.arrays[fields[_ARRAY_INDEX_KEY]][()]
            return fields

        return json.loads(self.text, object_hook=decode_object)


class ResultCache:
    """The entries of a run, and the metadata (settings, data, versions) that they depend on.

    Args:
        source_name: The name of the run in error messages.
        overwrite: Whether changed metadata discards the entries, instead of raising an error.
        on_entry: Called after each entry is recorded. It may save the cache, or raise to stop.
    """

    def __init__(self, source_name: str, overwrite: bool, on_entry: Callable[[], None]) -> None:
        self.source_name = source_name
        self.overwrite = overwrite
        self.on_entry = on_entry
        self.metadata: dict[str, dict[str, str]] = {}
        # Replaced and never mutated, so that a signal cannot interrupt an update halfway.
        self.entries: dict[str, CacheEntry] = {}
        self._names: Iterator[str] = map(str, itertools.count())

    def check_metadata(self, category: str, values: Mapping[str, Any]) -> None:
        """Compare `values`, by `repr`, with those stored under `category`, and store them.

        Raises:
            InputError: They differ, the cache has entries, and `overwrite` is false.
        """
        current = {name: repr(value) for name, value in values.items()}
        stored = self.metadata.get(category, current)
        changes = [
            f"{name} was {stored.get(name, 'absent')} and is {current.get(name, 'absent')}"
            for name in stored | current
            if stored.get(name) != current.get(name)
        ]
        if changes and self.entries and not self.overwrite:
            raise InputError(
                f"{self.source_name} holds an unfinished run with different {category}: "
                f"{_format_changes(changes)}. Revert the changes to resume it, choose another "
                "output directory, or pass --overwrite (overwrite=True in Python) to restart."
            )
        if changes:
            self.entries = {}
        self.metadata[category] = current

    def generate_name(self) -> str:
        """Return the next entry name, such as "2", or "2/0" for the first entry inside task "2"."""
        return next(self._names)

    def record(self, name: str, value: Any) -> None:
        """Add or replace the entry `name`, and drop the entries nested inside it."""
        retained = {key: x for key, x in self.entries.items() if not key.startswith(f"{name}/")}
        self.entries = retained | {name: CacheEntry.from_value(value)}
        self.on_entry()

    def run_task(self, compute: Callable[[], Any]) -> Any:
        """Return the value of the next entry, after calling `compute` if that entry is absent."""
        name = self.generate_name()
        if name not in self.entries:
            outer_names = self._names
            self._names = (f"{name}/{index}" for index in itertools.count())
            try:
                self.record(name, compute())
            finally:
                self._names = outer_names
        return self.entries[name].to_value()


def _format_changes(changes: list[str]) -> str:
    listed = "; ".join(changes[:_MAX_LISTED_CHANGE_COUNT])
    omitted_count = len(changes) - _MAX_LISTED_CHANGE_COUNT
    return f"{listed}; and {omitted_count} more" if omitted_count > 0 else listed


# The cache of the enclosing `resumable` block.
ACTIVE_CACHE: ContextVar[ResultCache | None] = ContextVar("active_cache", default=None)


def run_cached_task[**P, T](compute: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Return `compute(*args, **kwargs)`, from the checkpoint if an interrupted run completed it.

    The result must be a value that `CacheEntry.from_value` accepts.
    """
    if (cache := ACTIVE_CACHE.get()) is None:
        return compute(*args, **kwargs)
    return cache.run_task(lambda: compute(*args, **kwargs))


def compute_digest(arrays: Iterable[Any], names: Iterable[object] = ()) -> str:
    """Return a truncated SHA-256 of the shapes, dtypes and values of `arrays`, and of `names`."""
    hasher = hashlib.sha256("\0".join(map(str, names)).encode(errors="backslashreplace"))
    for array in map(np.atleast_1d, arrays):
        hasher.update(f"{array.shape}{array.dtype}".encode())
        # `tobytes` makes a copy, so large arrays are hashed in chunks.
        for chunk in np.array_split(array, array.nbytes // _DIGEST_CHUNK_BYTES + 1):
            hasher.update(chunk.tobytes())
    return hasher.hexdigest()[:_DIGEST_LENGTH]
