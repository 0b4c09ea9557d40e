"""Output tables and messages that several commands share."""

from pathlib import Path

import jax
import pandas as pd

from gdrl_jax.io import atomic, tables
from gdrl_jax.runtime.compilation import format_device_name


def check_output_table(path: Path, overwrite: bool) -> None:
    """Raise an `InputError` if `write_output_table` would fail, before anything is computed."""
    atomic.check_output_file(path, overwrite)
    tables.check_output_format(path)


def write_output_table(table: pd.DataFrame, path: Path, overwrite: bool) -> None:
    """Write `table` atomically, in the format that the suffix of `path` names."""
    with atomic.write_file(path, overwrite) as staging_path:
        tables.write_table(table, staging_path)


def get_device_name() -> str:
    """Return the name of the default JAX device."""
    return format_device_name(jax.local_devices()[0])
