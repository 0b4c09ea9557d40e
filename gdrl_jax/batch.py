"""`Batch`, the minibatch that a loss function receives."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

Views = dict[str, Any]  # JAX or NumPy arrays by view name


def derive_row_keys(key: jax.Array, rows: jax.Array) -> jax.Array:
    """Return one random key for each index in `rows`, which depends only on `key` and the index."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, rows)


class Batch(struct.PyTreeNode):
    """A minibatch of every view. With several devices, one device's shard of the global batch.

    A loss that computes its statistics with `mean` and draws its noise with `keys` gives the same
    result on any number of devices.

    Attributes:
        views: Arrays of shape `[rows, ...]`.
        masks: For each view, the weight of each entry, in a shape that broadcasts to the view:
            1 where it is observed and 0 where it is missing.
        weights: `[rows]`. A row of weight 0 has no effect.
        rows: `[rows]`, the index of each row in the global batch.
        domain: `[rows]` integer domain indices, or None.
        axis: The name of the mapped axis over which the global batch is sharded, or None.
    """

    views: Views
    masks: Views
    weights: jax.Array
    rows: jax.Array
    domain: jax.Array | None = None
    axis: str | None = struct.field(pytree_node=False, default=None)

    @classmethod
    def of(
        cls,
        views: Views,
        masks: Views | None = None,
        weights: jax.Array | None = None,
        domain: jax.Array | None = None,
    ) -> Self:
        """Build an unsharded batch.

        Args:
            views: Arrays of shape `[rows, ...]`.
            masks: Entry weights by view. A view without a mask is fully observed.
            weights: `[rows]`, all 1 by default.
            domain: `[rows]` integer domain indices.
        """
        row_count = len(next(iter(views.values())))
        all_observed = {
            name: jnp.ones((row_count,) + (1,) * (x.ndim - 1)) for name, x in views.items()
        }
        masks = all_observed | (masks or {})
        weights = jnp.ones(row_count) if weights is None else weights
        return cls(dict(views), masks, weights, jnp.arange(row_count), domain)

    def get_masked_views(self) -> Views:
        """Return the views with every missing entry set to 0, even if it holds NaN."""
        return {name: jnp.where(self.masks[name], x, 0) for name, x in self.views.items()}

    def mean(self, values: jax.Array) -> jax.Array:
        """Return the weighted mean `[...]` of `[rows, ...]` values over the global batch."""
        sums = jnp.tensordot(self.weights, values, 1), self.weights.sum()
        weighted_sum, total_weight = sums if self.axis is None else jax.lax.psum(sums, self.axis)
        return weighted_sum / total_weight

    def squared_errors(self, reconstructions: Views) -> Views:
        """Compute the reconstruction error of some or all views.

        Args:
            reconstructions: `[rows, ...]` arrays by view name.

        Returns:
            A scalar for each of those views: the squared error, summed over the observed entries
            of a row and averaged over the global batch.
        """
        entry_errors = {}
        for name, reconstruction in reconstructions.items():
            mask = self.masks[name]
            entry_errors[name] = mask * jnp.where(mask, reconstruction - self.views[name], 0) ** 2
        return {
            name: self.mean(jnp.sum(errors.reshape(len(errors), -1), 1))
            for name, errors in entry_errors.items()
        }

    def keys(self, key: jax.Array) -> jax.Array:
        """Return `[rows]` random keys that do not depend on how the batch is sharded."""
        return derive_row_keys(key, self.rows)

    def sample_normal(self, key: jax.Array, *shape: int) -> jax.Array:
        """Draw standard normal values of shape `[rows, *shape]`."""
        flat_shape = (math.prod(shape),)
        flat = jax.vmap(lambda row_key: jax.random.normal(row_key, flat_shape))(self.keys(key))
        return flat.reshape(len(flat), *shape)

    def take_first_rows(self, count: int) -> Self:
        """Return the first `count` rows of the global batch, to evaluate an expensive loss term.

        Every shard keeps up to `count` rows, and gives weight 0 to those with a later global index.
        """
        head = jax.tree.map(lambda x: x[:count], self)
        return head.replace(weights=jnp.where(head.rows < count, head.weights, 0))

    def table(self) -> jax.Array:
        """Return the only view of a single-view batch, with its missing entries set to 0."""
        (view,) = self.get_masked_views().values()
        return view

    def get_domains(self) -> jax.Array:
        """Return the `[rows]` domain indices, which are all 0 if the batch has no domains."""
        return jnp.zeros(len(self.weights), int) if self.domain is None else self.domain
