"""Helpers for functions that run both on NumPy arrays and under JAX's transformations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def get_namespace(*trees: Any) -> Any:
    """Return `jax.numpy` if any leaf is a JAX array, else `numpy`, which needs no compilation."""
    return jnp if any(isinstance(x, jax.Array) for x in jax.tree.leaves(trees)) else np


def apply_sigmoid(x: Any) -> Any:
    """Return the logistic function of `x`, without overflow."""
    return (1 + get_namespace(x).tanh(x / 2)) / 2


def solve_rows(matrices: Any, vectors: Any) -> Any:
    """Apply the inverses of `[rows or 1, n, n]` matrices to `[rows, n]` vectors."""
    solve = get_namespace(matrices, vectors).linalg.solve
    if len(matrices) == 1:
        return solve(matrices[0], vectors.T).T
    return solve(matrices, vectors[..., None])[..., 0]


def apply_matrices(matrices: Any, vectors: Any) -> Any:
    """Multiply `[rows or 1, m, n]` matrices by `[rows, n]` vectors, giving `[rows, m]`."""
    if len(matrices) == 1:
        return vectors @ matrices[0].T
    return (matrices @ vectors[..., None])[..., 0]


def scatter_rows(values: np.ndarray, present: np.ndarray, fill_value: float = 0) -> np.ndarray:
    """Return one row for each entry of `present`: from `values` if true, else `fill_value`."""
    if present.all():
        return values
    result = np.full((len(present), *values.shape[1:]), fill_value, values.dtype)
    result[present] = values
    return result
