"""Ridge regression, at a fixed penalty or at one chosen by cross-validation."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np


def solve_ridge(gram: np.ndarray, moments: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    """Solve the normal equations `(X'X + penalty I) W = X'Y` on the host.

    Args:
        gram: `[features, features]`, the matrix X'X.
        moments: `[features, targets]`, the matrix X'Y.
        penalty: A scalar, or one value for each feature, on the scale of `gram`.

    Returns:
        The `[features, targets]` coefficients W.
    """
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)


@jax.custom_batching.sequential_vmap  # batched LAPACK calls can deadlock on a CPU
def _decompose_gram(gram: jax.Array) -> tuple[jax.Array, jax.Array]:
    eigenvalues, eigenvectors = jnp.linalg.eigh(gram)
    return jnp.maximum(eigenvalues, 0), eigenvectors


def fit_ridge_gcv(design: jax.Array, target: jax.Array, penalties: Sequence[float]) -> jax.Array:
    """Fit ridge regression at the penalty that minimizes generalized cross-validation error.

    One eigendecomposition serves all penalties. It works under `jit`, `vmap` and `grad`.

    Args:
        design: `[rows, features]`, centered.
        target: `[rows, targets]`, centered.
        penalties: The candidate penalties.

    Returns:
        The `[features, targets]` coefficients.
    """
    gram, moments = design.T @ design, design.T @ target
    eigenvalues, eigenvectors = _decompose_gram(jax.lax.stop_gradient(gram))

    def solve(penalty: jax.Array, right_side: jax.Array) -> jax.Array:
        return eigenvectors @ (eigenvectors.T @ right_side / (eigenvalues + penalty)[:, None])

    def compute_gcv_error(penalty: jax.Array) -> jax.Array:
        model_dof = (eigenvalues / (eigenvalues + penalty)).sum()
        residual_dof = jnp.maximum(len(design) - 1 - model_dof, 1e-3)
        return jnp.sum((design @ solve(penalty, moments) - target) ** 2) / residual_dof**2

    candidates = jnp.array(penalties)
    penalty = candidates[jax.vmap(compute_gcv_error)(candidates).argmin()]
    # One step of iterative refinement gives the exact gradient without differentiating `eigh`.
    coefficients = jax.lax.stop_gradient(solve(penalty, moments))
    return coefficients + solve(penalty, moments - gram @ coefficients - penalty * coefficients)
