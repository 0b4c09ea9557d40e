"""Checks of a view's values, and the columns that carry no information."""

import numpy as np
import pandas as pd

from gdrl_jax.data.table import Table
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.likelihoods.selection import find_binary_columns
from gdrl_jax.likelihoods.treatments import KINDS

_MAX_ABS_VALUE = np.float64(1e150)  # its square is still finite


def find_variable_columns(x: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that hold two values that differ by more than rounding."""
    low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    return high - low > np.maximum(1e-14 * np.abs(high), 1 / _MAX_ABS_VALUE)


def find_duplicate_columns(standardized: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that repeat an earlier one, with either sign."""
    # Duplicates have equally long projections on two random directions.
    row_count = len(standardized)
    directions = np.random.default_rng(0).normal(size=(2, row_count)) / row_count**0.5
    return pd.DataFrame(np.abs(directions @ standardized).round(6).T).duplicated().to_numpy()


def validate_view(table: Table, x: np.ndarray, kind: str | None) -> np.ndarray:
    """Check a table and its requested `kind`, and return which columns vary in its rows `x`."""
    table.reject_entries(
        lambda values: (values > _MAX_ABS_VALUE) | (values < -_MAX_ABS_VALUE),
        "is too large to work with",
        "Check its units",
    )
    if not (is_variable := find_variable_columns(x)).any():
        raise InputError(f"{table.source_name} does not vary between rows.")
    if kind not in (None, *KINDS):
        raise InputError(f"{kind!r} is no treatment. Choose from {format_names(KINDS, 9)}.")
    if kind == "binary" and not find_binary_columns(table.stored_values).all():
        raise InputError(
            f"{table.source_name} is to be binary, but holds values other than 0 and 1."
        )
    return is_variable
