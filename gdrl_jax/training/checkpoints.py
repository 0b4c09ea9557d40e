"""Resumable runs: a `ResultCache` that is saved periodically, on a signal and on an error."""

import logging
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from gdrl_jax import processes
from gdrl_jax.errors import DivergedError, InputError, TemporaryStorageError, TerminatedError
from gdrl_jax.io import atomic, serialization
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.runtime.versions import get_versions
from gdrl_jax.training.result_cache import ACTIVE_CACHE, CacheEntry, ResultCache

CHECKPOINT_DIRECTORY = ".gdrl-checkpoint"
_INTERVAL_VARIABLE = "GDRL_CHECKPOINT_SECONDS"
_DEFAULT_INTERVAL_SECONDS = 30
_SIGNAL_EXCEPTIONS = {signal.SIGINT: KeyboardInterrupt, signal.SIGTERM: TerminatedError}
# These two keys are part of the stored format.
_METADATA_KEY = "facts"
_ENTRIES_KEY = "entries"

_logger = logging.getLogger(__name__)


def _get_interval_seconds() -> float:
    value = os.environ.get(_INTERVAL_VARIABLE)
    try:
        return float(value or _DEFAULT_INTERVAL_SECONDS)
    except ValueError as error:
        raise InputError(
            f"{_INTERVAL_VARIABLE} must be a number of seconds, such as 600, not {value!r}."
        ) from error


def _encode_cache(cache: ResultCache) -> serialization.Archive:
    descriptors = [(name, entry.text, len(entry.arrays)) for name, entry in cache.entries.items()]
    arrays = {
        str(entry_index): {str(index): array for index, array in enumerate(entry.arrays)}
        for entry_index, entry in enumerate(cache.entries.values())
    }
    return serialization.Archive({_METADATA_KEY: cache.metadata, _ENTRIES_KEY: descriptors}, arrays)


def _decode_entries(archive: serialization.Archive) -> dict[str, CacheEntry]:
    entries = {}
    for entry_index, (name, text, array_count) in enumerate(archive.metadata[_ENTRIES_KEY]):
        arrays = [archive.arrays[str(entry_index)][str(index)] for index in range(array_count)]
        entries[name] = CacheEntry(text, arrays)
    return entries


class _CheckpointManager:
    """Saves a cache in numbered subdirectories. Each is deleted only after the next is complete."""

    def __init__(self, run_directory: Path, overwrite: bool) -> None:
        self.cache = ResultCache(str(run_directory), overwrite, self._handle_entry)
        self._directory = run_directory / CHECKPOINT_DIRECTORY
        self._interval_seconds = _get_interval_seconds()
        self._last_save_time = time.monotonic()
        self._saved_entries = self.cache.entries
        self._pending_exception: type[BaseException] | None = None
        self._is_saving = False

    def load(self) -> None:
        """Fill the cache from the latest complete checkpoint, if there is one."""
        complete = list(filter(serialization.is_complete, self._list_checkpoints()))
        if not complete:
            return
        try:
            with serialization.report_damage(complete[-1]):
                archive = serialization.read_archive(complete[-1], "checkpoint")
                metadata = archive.metadata[_METADATA_KEY]
                entries = _decode_entries(archive)
        except TemporaryStorageError:  # the checkpoint may be intact, so it is never discarded
            raise
        except InputError as error:
            if self.cache.overwrite:
                return
            raise InputError(
                f"The checkpoint in {self._directory} is damaged, or from a newer version. Pass "
                "--overwrite (overwrite=True in Python) to discard it and restart."
            ) from error
        self.cache.metadata = metadata
        self.cache.entries = self._saved_entries = entries

    def save(self) -> None:
        """Write a checkpoint if the cache has changed. A failed write is only logged."""
        entries = self.cache.entries
        if entries is self._saved_entries or not entries or not processes.writes():
            return
        self._is_saving = True
        try:
            previous = self._list_checkpoints()
            number = int(previous[-1].name) + 1 if previous else 1
            path = self._directory / str(number)
            serialization.write_archive(
                path, "checkpoint", _encode_cache(self.cache), overwrite=False
            )
            self._saved_entries = entries
            for previous_path in previous:
                shutil.rmtree(previous_path, ignore_errors=True)
        except InputError as error:  # disk space may be available again when the run ends
            _logger.warning("No checkpoint was saved. %s", error)
        finally:
            self._is_saving = False
            self._last_save_time = time.monotonic()

    def discard(self) -> None:
        """Delete all checkpoints."""
        if processes.writes():
            atomic.remove_directory(self._directory)

    def handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        """Raise the signal's exception, or defer it until the current save has finished."""
        self._pending_exception = _SIGNAL_EXCEPTIONS[signal.Signals(signal_number)]
        if not self._is_saving:
            raise self._pending_exception

    def _handle_entry(self) -> None:
        if time.monotonic() - self._last_save_time >= self._interval_seconds:
            self.save()
        # The signal arrived during a save, or in a finalizer, where Python ignores exceptions.
        if self._pending_exception:
            raise self._pending_exception

    def _list_checkpoints(self) -> list[Path]:
        """Return the numbered subdirectories, complete or not, from oldest to newest."""
        paths = [path for path in self._directory.glob("*") if path.name.isdecimal()]
        return sorted(paths, key=lambda path: int(path.name))


@contextmanager
def _install_signal_handler(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Handle SIGINT and SIGTERM unless they are ignored. Only the main thread can do so."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for signal_number in _SIGNAL_EXCEPTIONS:
            previous_handler = signal.getsignal(signal_number)
            if is_main_thread and previous_handler != signal.SIG_IGN:
                signal.signal(signal_number, handler)
                stack.callback(signal.signal, signal_number, previous_handler or signal.SIG_DFL)
        yield


@contextmanager
def resumable(
    folder: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Iterator[None]:
    """Checkpoint all training in this block, and resume it if an earlier run was interrupted.

    A checkpoint is saved every 30 seconds (or `GDRL_CHECKPOINT_SECONDS`), and on Ctrl-C, SIGTERM
    or an exception. It is deleted when the block exits normally, so write results inside the block.

    Args:
        folder: The directory that holds the checkpoint. It is locked while the block runs.
        settings: Other values that the result depends on. They must equal those of the checkpoint.
            A training whose data or initial state has changed restarts in any case.
        overwrite: Whether to restart, instead of raising an error, if the checkpoint is unreadable
            or does not match. A matching checkpoint is still resumed.

    Raises:
        InputError: Another run has locked `folder`, or its checkpoint cannot be resumed.
    """
    manager = _CheckpointManager(Path(folder), overwrite)
    cache = manager.cache
    with ExitStack() as stack:
        if processes.writes():
            stack.enter_context(atomic.lock_directory(Path(folder)))
        manager.load()
        entry_texts = [(name, entry.text) for name, entry in cache.entries.items()]
        processes.check_consistent("checkpoints", repr(entry_texts))
        stack.enter_context(ACTIVE_CACHE.set(cache))
        check_run_metadata("versions", get_versions())
        check_run_metadata("settings", settings or {})
        if cache.entries:
            log_progress(f"Found an unfinished run in {folder}.")
        stack.enter_context(_install_signal_handler(manager.handle_signal))
        try:
            yield
        except DivergedError:
            # A resumed run would diverge again, and its checkpoint would block other settings.
            manager.discard()
            raise
        except BaseException:
            manager.save()
            raise
        manager.discard()


def check_run_metadata(category: str, values: Mapping[str, Any]) -> None:
    """Inside `resumable`, check that the checkpoint and all processes have the same `values`.

    Args:
        category: What the values describe in an error message, such as "settings" or "data".
        values: Values that the result depends on, by name. They are compared by `repr`.
    """
    if cache := ACTIVE_CACHE.get():
        processes.check_consistent(category, repr(dict(values)))
        cache.check_metadata(category, values)


def can_resume(directory: Path, settings: Mapping[str, Any]) -> bool:
    """Return whether `directory` is unlocked and holds an unfinished run with these `settings`."""
    manager = _CheckpointManager(directory, overwrite=False)
    try:
        with atomic.lock_directory(directory):
            manager.load()
            manager.cache.check_metadata("versions", get_versions())
            manager.cache.check_metadata("settings", settings)
    except InputError:
        return False
    return bool(manager.cache.entries)
