"""Size limits, which reject an input before it can exhaust the memory."""

import os

import psutil

from gdrl_jax.errors import InputError

MAX_VIEW_COUNT = 64
MAX_COLUMN_COUNT = 1_000_000
# Peak memory for each stored entry while a table is read.
PARSE_BYTES_PER_ENTRY = 40
LOAD_BYTES_PER_ENTRY = 10  # an array and one copy of it
_MEMORY_VARIABLE = "GDRL_MEMORY_GB"


def get_memory_limit() -> float:
    """Return the memory limit in bytes: `GDRL_MEMORY_GB` if it is set, else the physical memory."""
    gigabytes = os.environ.get(_MEMORY_VARIABLE) or psutil.virtual_memory().total / 1e9
    try:
        return 1e9 * float(gigabytes)
    except ValueError as error:
        raise InputError(
            f"{_MEMORY_VARIABLE} must be a number of gigabytes, such as 16, not {gigabytes!r}."
        ) from error


def check_memory(source_name: str, operation: str, required_bytes: float) -> None:
    """Raise an `InputError` if `required_bytes` exceeds the memory limit.

    Args:
        source_name: How the message names the table.
        operation: How the message names what needs the memory, such as "the fit".
        required_bytes: A lower bound on the peak memory of the operation.
    """
    limit = get_memory_limit()
    if required_bytes > limit:
        raise InputError(
            f"{source_name} is too large: {operation} takes {required_bytes / 1e9:.3g} GB or more, "
            f"and the memory limit is {limit / 1e9:.3g} GB. Use fewer rows or columns, or store a "
            f"table of mostly zeros as a sparse matrix. {_MEMORY_VARIABLE} sets this limit."
        )


def check_entry_count(
    source_name: str, entry_count: int, bytes_per_entry: int = PARSE_BYTES_PER_ENTRY
) -> None:
    """Raise an `InputError` if reading `entry_count` stored entries exceeds the memory limit."""
    check_memory(source_name, "reading it", bytes_per_entry * entry_count)


def check_column_count(source_name: str, column_count: int) -> None:
    """Raise an `InputError` if `column_count` exceeds `MAX_COLUMN_COUNT`."""
    if column_count > MAX_COLUMN_COUNT:
        raise InputError(
            f"{source_name} has {column_count:,} columns, and the limit is {MAX_COLUMN_COUNT:,}. "
            "Keep the most variable ones."
        )
