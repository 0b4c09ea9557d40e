"""The mean correlation coefficient (MCC) between estimated and true factors."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax.scipy.stats import rankdata
from jax.typing import ArrayLike


class FactorMatching(NamedTuple):
    """A one-to-one assignment of estimated columns to the true factors."""

    indices: jax.Array  # [factors]; an index past the last estimated column means no match
    correlations: jax.Array  # [factors], absolute values


def _normalize_columns(x: jax.Array) -> jax.Array:
    """Center each column and scale it to unit norm. A constant column becomes 0."""
    x = x - x[0]  # makes a constant column exactly 0, without rounding error
    x = x - x.mean(0)
    squared_norms = (x**2).sum(0)
    return x * jax.lax.rsqrt(jnp.where(squared_norms > 0, squared_norms, 1))


def _center_within_domains(x: jax.Array, domain: ArrayLike) -> jax.Array:
    row_count = len(x)
    _, first_rows, domain_indices = jnp.unique(
        jnp.asarray(domain), return_index=True, return_inverse=True, size=row_count
    )
    x = x - x[first_rows[domain_indices]]  # makes a column that is constant in a domain exactly 0
    ones = jnp.ones((row_count, 1))
    sums = jax.ops.segment_sum(x, domain_indices, row_count)
    counts = jax.ops.segment_sum(ones, domain_indices, row_count)
    return x - sums[domain_indices] / counts[domain_indices]


def _compute_abs_correlations(columns: jax.Array, factor_count: int) -> jax.Array:
    """Correlate the first `factor_count` columns with the remaining ones."""
    normalized = _normalize_columns(columns)
    true_transposed = normalized[:, :factor_count].T
    return jnp.abs(jnp.matmul(true_transposed, normalized[:, factor_count:], precision="highest"))


@functools.partial(jax.jit, static_argnames="ranks")
def matched_correlations(
    found: ArrayLike, true: ArrayLike, ranks: bool = False, domain: ArrayLike | None = None
) -> FactorMatching:
    """Match estimated columns to true factors with the Hungarian algorithm.

    The arguments are those of `mcc`.

    Returns:
        For each true factor, the index of its column in `found` and their absolute correlation.
    """
    true_factors = jnp.asarray(true, float)
    estimated = jnp.asarray(found, float)
    chex.assert_rank([true_factors, estimated], 2)
    chex.assert_equal_shape_prefix([true_factors, estimated], 1)
    chex.assert_axis_dimension_gteq(true_factors, 0, 4)
    row_count, factor_count = true_factors.shape
    padding = max(factor_count - estimated.shape[1], 0)
    columns = jnp.hstack([true_factors, jnp.pad(estimated, ((0, 0), (0, padding)))])
    if ranks:
        columns = rankdata(columns, axis=0)
    if domain is not None:
        columns = _center_within_domains(columns, domain)

    split_index = row_count // 2
    matching_correlations = _compute_abs_correlations(columns[:split_index], factor_count)
    costs = -jnp.nan_to_num(jax.lax.stop_gradient(matching_correlations))
    factor_indices, column_indices = optax.assignment.hungarian_algorithm(costs)
    matches = column_indices[jnp.argsort(factor_indices)]
    held_out_correlations = _compute_abs_correlations(columns[split_index:], factor_count)
    return FactorMatching(matches, held_out_correlations[jnp.arange(factor_count), matches])


def mcc(
    found: ArrayLike, true: ArrayLike, ranks: bool = False, domain: ArrayLike | None = None
) -> jax.Array:
    """Compute the mean correlation coefficient.

    Columns are matched one to one on the first half of the rows and scored on the second half, so
    extra columns cannot raise the score by chance. A true factor scores 0 if its match is constant
    or it has none.

    Args:
        found: `[rows, any]`, the estimated factors, with rows in random order.
        true: `[rows, factors]`, the true factors.
        ranks: Whether to use Spearman's correlation instead of Pearson's.
        domain: `[rows]` integer labels. If given, the columns are centered within each domain.

    Returns:
        A scalar from 0 to 1.
    """
    return jnp.asarray(matched_correlations(found, true, ranks, domain).correlations.mean())
