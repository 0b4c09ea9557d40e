"""Errors that a user can cause or fix. Commands print them without a traceback."""

from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """The data, a setting or a path is invalid. The message names the value and the fix."""


class TemporaryStorageError(InputError):
    """The temporary directory cannot be written. This says nothing about the user's files."""


class DivergedError(RuntimeError):
    """The loss became non-finite for every seed."""


class TerminatedError(KeyboardInterrupt):
    """Raised on SIGTERM, so that the signal stops a run as Ctrl-C does."""


def format_names(names: Iterable[object], max_count: int = 3) -> str:
    """Quote the first `max_count` names for a message, as in `'a', 'b', 'c' and 2 more`."""
    quoted = [repr(str(name)) for name in names]
    suffix = f" and {len(quoted) - max_count} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def check_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**31 - 1) -> None:
    """Raise an `InputError` about `name` unless `value` is an integer in `[minimum, maximum]`."""
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{name} must be an integer from {minimum} to {maximum}, not {value!r}.")


def check_seed(seed: object) -> None:
    """Raise an `InputError` unless `seed` is an unsigned 32-bit integer."""
    check_integer("seed", seed, minimum=0, maximum=2**32 - 1)
