"""Distributed runs. Every process computes the same result, and only process 0 writes it."""

import os
import sys
from typing import NoReturn

from gdrl_jax.errors import InputError

_ADDRESS_VARIABLE = "JAX_COORDINATOR_ADDRESS"
_BIND_ADDRESS_VARIABLE = "JAX_COORDINATOR_BIND_ADDRESS"
_PROCESS_COUNT_VARIABLE = "GDRL_PROCESSES"
_PROCESS_INDEX_VARIABLE = "GDRL_PROCESS"


def _get_integer_variable(name: str) -> int | None:
    return int(os.environ[name]) if name in os.environ else None


def join() -> None:
    """Initialize `jax.distributed` if `JAX_COORDINATOR_ADDRESS` is set.

    Slurm's variables alone do not trigger it, because Slurm tasks are often independent runs.

    Raises:
        InputError: The address, `GDRL_PROCESSES` or `GDRL_PROCESS` is invalid or missing.
    """
    if not (address := os.environ.get(_ADDRESS_VARIABLE)):
        return
    import jax  # deferred: the import is slow

    if jax.distributed.is_initialized():
        return
    try:
        jax.distributed.initialize(
            address,
            num_processes=_get_integer_variable(_PROCESS_COUNT_VARIABLE),
            process_id=_get_integer_variable(_PROCESS_INDEX_VARIABLE),
            # By default JAX would listen on every network interface.
            coordinator_bind_address=os.environ.get(_BIND_ADDRESS_VARIABLE, address),
        )
    except (IndexError, ValueError) as error:
        raise InputError(
            f"Cannot join the other processes ({error}). Set {_ADDRESS_VARIABLE} to host:port. "
            f"Outside Slurm or MPI, also set {_PROCESS_COUNT_VARIABLE} to the number of processes "
            f"and {_PROCESS_INDEX_VARIABLE} to this process's index, starting from 0."
        ) from error


def is_distributed() -> bool:
    """Return whether `jax.distributed` is initialized, without importing JAX or starting it."""
    jax = sys.modules.get("jax")
    return hasattr(jax, "distributed") and sys.modules["jax"].distributed.is_initialized()


def get_process_index() -> int:
    """Return the index of this process, which is 0 in a run that is not distributed."""
    return int(sys.modules["jax"].process_index()) if is_distributed() else 0


def writes() -> bool:
    """Return whether this is process 0, which writes the files and reports progress."""
    return get_process_index() == 0


def check_consistent(category: str, text: str) -> None:
    """Wait for all processes, and raise an `InputError` unless they pass the same `text`.

    Args:
        category: What `text` describes in the error message, such as "settings".
        text: The value to compare.
    """
    if not is_distributed():
        return
    from jax.experimental import multihost_utils

    try:
        multihost_utils.sync_global_devices(text)
    except AssertionError:
        raise InputError(
            f"The processes have different {category}. Run each with the same command and library "
            "versions, and keep the files on a shared file system."
        ) from None


def exit_process(status: int) -> NoReturn:
    """Exit with `status`.

    A failed distributed process skips JAX's shutdown, which would wait minutes for the others.
    """
    if status and is_distributed():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
