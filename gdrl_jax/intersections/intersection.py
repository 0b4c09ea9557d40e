"""The intersection of two tables, and the iterative algorithm that is built from it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.batch import Views
from gdrl_jax.data.alignment import AlignedViews, align_views, check_row_count
from gdrl_jax.errors import DivergedError, InputError, check_seed, format_names
from gdrl_jax.fitting.fit import check_factor_count, fit
from gdrl_jax.fitting.settings import AutoencoderSettings, Settings
from gdrl_jax.intersections.autoencoders import train_autoencoders
from gdrl_jax.intersections.plan import PART_BLOCKS, BasisModel, Dims, Intersection, run_plan
from gdrl_jax.structure import Structure, format_structure, list_factor_names, parse_structure


def _get_complete_views(aligned: AlignedViews) -> Views:
    """Return each view's values in the order of `aligned.ids`. Every row must be in every view."""
    complete_rows = aligned.find_complete_rows()
    check_row_count(aligned, len(complete_rows), "every view")
    incomplete_ids = aligned.ids.delete(complete_rows)
    if len(incomplete_ids):
        raise InputError(
            f"Rows {format_names(incomplete_ids)} are missing from a view. "
            "Pass only the rows that are in every view."
        )
    views = {name: table.take(aligned.row_indices[name]) for name, table in aligned.tables.items()}
    for name, values in views.items():
        if not np.ptp(values, axis=0).any():
            raise InputError(f"{aligned.tables[name].source_name} does not vary between rows.")
    return views


def _convert_to_input_type(
    aligned: AlignedViews, block: str, factors: np.ndarray
) -> np.ndarray | pd.DataFrame:
    """Return `factors` as a DataFrame if the input had row ids, and otherwise unchanged."""
    if not aligned.has_ids:
        return factors
    return pd.DataFrame(factors, aligned.ids, list_factor_names({block: factors.shape[1]}))


def _fit_autoencoder_factors(
    views: Views, structure: Structure, seed: int, settings: AutoencoderSettings, verbose: bool
) -> Views:
    label = f"AE+CLUB {format_structure(structure)}" if verbose else None
    models = train_autoencoders([views], structure, [seed], settings, label=label).models
    factors = models.encode(0, views)
    if factors is None:
        raise DivergedError("The factors are not finite. Lower hyper['learning_rate'] in settings.")
    return factors


def intersection(
    x: Any,
    y: Any,
    dims: Dims | None = None,
    *,
    seed: int = 0,
    settings: AutoencoderSettings | Settings | None = None,
    verbose: bool = True,
) -> Intersection[Any]:
    """Split two tables into the factors private to `x`, those shared, and those private to `y`.

    Args:
        x, y: `[rows, columns]`. Arrays with the same rows, or DataFrames, aligned by index.
        dims: The dimensions `(only_x, shared, only_y)`, for the published autoencoder with the
            CLUB penalty (AE+CLUB). If None, `gdrl_jax.fit` estimates the dimensions too.
        seed: The random seed. The same seed gives the same factors.
        settings: `AutoencoderSettings` with `dims`, and `Settings` without.
        verbose: Whether to show progress on standard error.

    Returns:
        The three `[rows, dim]` parts: DataFrames if the input has row ids, and otherwise arrays.

    Raises:
        InputError: A row is missing from a table, a table is constant, or an argument is invalid.
        DivergedError: Training diverged.
    """
    check_seed(seed)
    aligned = align_views({"x": x, "y": y})
    views = _get_complete_views(aligned)
    if dims is None and not isinstance(settings, AutoencoderSettings):
        factors = fit(views, seed=seed, settings=settings, verbose=verbose).transform(views)
    elif dims is None or isinstance(settings, Settings):
        raise InputError(
            f"settings is of type {type(settings).__name__}, but dims is {dims!r}. "
            "Pass AutoencoderSettings with dims, or Settings without dims."
        )
    elif np.shape(dims) != (3,):
        raise InputError(f"dims is {dims!r}. Pass three dimensions: (only_x, shared, only_y).")
    else:
        structure = parse_structure(dict(zip(PART_BLOCKS, dims, strict=True)))
        check_factor_count(structure, aligned)
        settings = settings or AutoencoderSettings()
        factors = _fit_autoencoder_factors(views, structure, seed, settings, verbose)
    empty = np.zeros((len(aligned.ids), 0), np.float32)
    parts = (
        _convert_to_input_type(aligned, block, factors.get(block, empty)) for block in PART_BLOCKS
    )
    return Intersection(*parts)


def identify(
    views: Mapping[str, Any],
    structure: str | Mapping[str, int],
    basis: BasisModel | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Estimate each block's factors by repeated intersection (the minimality paper's Algorithm 1).

    Args:
        views: Two or more `[rows, columns]` tables by name, as for `intersection`.
        structure: The dimension of every block, as a mapping or as `"a+b=5,a=3"`.
        basis: A function `(x, y, dims) -> Intersection` over arrays that replaces `intersection`.
        **options: Keyword arguments of the basis model, such as `seed`, `settings` and `verbose`.

    Returns:
        Each block's `[rows, dim]` factors: DataFrames if the input has row ids, otherwise arrays.
    """
    aligned = align_views(views)
    block_dims = parse_structure(structure)
    check_factor_count(block_dims, aligned)
    basis_model = partial(basis or intersection, **options)
    parts = run_plan(_get_complete_views(aligned), block_dims, basis_model)
    return {block: _convert_to_input_type(aligned, block, parts[(block,)]) for block in block_dims}
