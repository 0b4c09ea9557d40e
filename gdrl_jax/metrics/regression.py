"""Metrics based on the held-out R2 of a nonlinear regression between groups of variables."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gdrl_jax.linalg.ridge import fit_ridge_gcv

Scorer = Callable[[ArrayLike, ArrayLike], jax.Array]  # (source, target) -> R2
Regressor = Callable[[jax.Array, jax.Array, jax.Array], jax.Array]  # (x, y, test_x) -> predictions

_RANDOM_FEATURE_COUNT = 384
_LINEAR_FEATURE_SCALE = 10.0  # so that the ridge penalty barely shrinks the linear coefficients
_RIDGE_PENALTIES = (0.1, 1.0, 10.0, 1e2, 1e3, 1e4, 1e6)


def _standardize(x: jax.Array, training_count: int) -> jax.Array:
    """Standardize all rows with the statistics of the first `training_count`."""
    x = x - x[0]  # makes a constant column exactly 0, without rounding error
    std = x[:training_count].std(0)
    return (x - x[:training_count].mean(0)) / jnp.where(std > 0, std, 1)


def _regress_on_random_features(x: jax.Array, y: jax.Array, test_x: jax.Array) -> jax.Array:
    """Fit a ridge regression on `x` and random tanh features of it, and predict at `test_x`."""
    training_count, column_count = x.shape
    inputs = jnp.vstack([x, test_x])
    normals = jax.random.normal(jax.random.key(0), ((column_count + 1) * _RANDOM_FEATURE_COUNT,))
    weights = normals.reshape(-1, _RANDOM_FEATURE_COUNT)  # the first row holds the biases
    features = jnp.tanh(inputs @ weights[1:] / max(column_count, 1) ** 0.5 + weights[0])
    design = jnp.hstack(
        [_LINEAR_FEATURE_SCALE * inputs, features - features[:training_count].mean(0)]
    )
    with jax.default_matmul_precision("highest"):
        test_design = design[training_count:]
        return test_design @ fit_ridge_gcv(design[:training_count], y, _RIDGE_PENALTIES)


def compute_held_out_r2(source: ArrayLike, target: ArrayLike, regress: Regressor) -> jax.Array:
    """Fit a regression on the first three quarters of the rows, and score it on the rest.

    Args:
        source: `[rows, any]`, the predictors. There must be at least 8 rows.
        target: `[rows, any]`, the responses.
        regress: Fits standardized `x` and `y`, and returns its predictions at `test_x`.

    Returns:
        The R2 of the standardized responses, clipped below at 0. It is 0 for a constant `target`.
    """
    x, y = jnp.asarray(source, float), jnp.asarray(target, float)
    chex.assert_rank([x, y], 2)
    chex.assert_equal_shape_prefix([x, y], 1)
    chex.assert_axis_dimension_gteq(x, 0, 8)
    training_count = 3 * len(x) // 4
    x, y = _standardize(x, training_count), _standardize(y, training_count)
    training_rows, test_rows = slice(training_count), slice(training_count, None)
    predictions = regress(x[training_rows], y[training_rows], x[test_rows])
    residual_sum = jnp.sum((predictions - y[test_rows]) ** 2)
    total_sum = jnp.sum((y[test_rows] - y[test_rows].mean(0)) ** 2)
    is_constant = total_sum == 0
    score = jnp.maximum(1 - residual_sum / jnp.where(is_constant, 1, total_sum), 0)
    return jnp.where(is_constant, 0, score)


@jax.jit
def r2(source: ArrayLike, target: ArrayLike) -> jax.Array:
    """Compute the fraction of the variance of `target` that `source` predicts.

    A ridge regression on the columns and on random tanh features of them is fitted on three
    quarters of the rows and scored on the rest.

    Args:
        source: `[rows, any]`, the predictors, with rows in random order.
        target: `[rows, any]`, the responses. Every column has the same weight.

    Returns:
        A scalar from 0 to 1. It is 0 for a constant `target`.
    """
    return compute_held_out_r2(source, target, _regress_on_random_features)


def _compute_harmonic_mean(a: jax.Array, b: jax.Array) -> jax.Array:
    return 2 * a * b / jnp.maximum(a + b, 1e-12)


def equivalence(
    a: ArrayLike, b: ArrayLike, given: ArrayLike | None = None, scorer: Scorer = r2
) -> jax.Array:
    """Compute the harmonic mean of the R2 from `a` to `b` and from `b` to `a`.

    Args:
        a: `[rows, any]`.
        b: `[rows, any]`.
        given: `[rows, any]`, additional predictors in both directions.
        scorer: The R2 function, such as `r2` or `mlp_r2`.

    Returns:
        A scalar from 0 to 1. It is 1 if each of `a` and `b` determines the other.
    """
    a_predictors = a if given is None else jnp.hstack([a, given])
    b_predictors = b if given is None else jnp.hstack([b, given])
    return _compute_harmonic_mean(scorer(a_predictors, b), scorer(b_predictors, a))


def independence(a: ArrayLike, b: ArrayLike, scorer: Scorer = r2) -> jax.Array:
    """Compute the harmonic mean of 1 - R2 from `a` to `b` and from `b` to `a`.

    Args:
        a: `[rows, any]`.
        b: `[rows, any]`.
        scorer: The R2 function, such as `r2` or `mlp_r2`.

    Returns:
        A scalar from 0 to 1. It is 1 if neither of `a` and `b` predicts the other.
    """
    return _compute_harmonic_mean(1 - scorer(a, b), 1 - scorer(b, a))
