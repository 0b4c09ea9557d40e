"""Validation of factors that a user passes back to a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.errors import InputError, format_names
from gdrl_jax.structure import Structure, list_factor_names


def _select_block(factors: Mapping[str, Any] | pd.DataFrame, block: str, dimension: int) -> Any:
    names = list_factor_names({block: dimension})
    table = factors if isinstance(factors, pd.DataFrame) else factors[block]
    has_names = isinstance(table, pd.DataFrame) and set(names) <= set(table.columns)
    return table[names] if has_names else table


def stack_blocks(
    factors: Mapping[str, Any] | pd.DataFrame, structure: Structure
) -> tuple[np.ndarray, pd.Index | None]:
    """Return `[rows, factors]` in the order of `structure`, and the first DataFrame's index.

    Args:
        factors: `[rows, dimension]` for each block, or one table with a column for each factor.
        structure: Each block's dimension.

    Raises:
        InputError: A block is absent, unknown, of the wrong shape or not finite.
    """
    if isinstance(factors, pd.DataFrame):
        expected = list_factor_names(structure)
    elif isinstance(factors, Mapping):
        expected = list(structure)
    else:
        raise InputError(
            f"factors must be a dict of blocks or a DataFrame, not a {type(factors).__name__}."
        )
    if set(factors) != set(expected) or not expected:
        raise InputError(
            f"factors has {format_names(map(str, factors)) or 'no keys'}, but the model has "
            f"{format_names(expected) or 'no factors'}."
        )
    tables = [_select_block(factors, *item) for item in structure.items()]
    arrays = [np.asarray(table, float) for table in tables]
    for (block, dimension), x in zip(structure.items(), arrays, strict=True):
        expected_shape = (*arrays[0].shape[:1], dimension)
        if x.shape != expected_shape:
            raise InputError(f"Block {block!r} has the shape {x.shape}, not {expected_shape}.")
        if not np.isfinite(x).all():
            raise InputError(f"Block {block!r} has a missing or infinite value.")
    index = next((table.index for table in tables if isinstance(table, pd.DataFrame)), None)
    return np.hstack(arrays), index
