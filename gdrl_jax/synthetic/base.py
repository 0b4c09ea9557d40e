"""The interface of a synthetic data generator."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gdrl_jax.batch import Views, derive_row_keys
from gdrl_jax.structure import Structure

GeneratorParams = Any  # a pytree of arrays, or None


class Sample(NamedTuple):
    """The observed views by name, and the true factors by block."""

    views: Views
    factors: Views


class DomainSample(NamedTuple):
    """A `Sample` with the domain index of each row."""

    views: Views
    factors: Views
    domain: jax.Array


class Generator(NamedTuple):
    """A data-generating process.

    Attributes:
        structure: The dimension of each block of true factors.
        init: `key -> params`, which draws the mixing functions.
        sample_row: `(params, key) -> sample`, which draws one row. With domains it is a
            `DomainSample`.
    """

    structure: Structure
    init: Callable[[jax.Array], GeneratorParams]
    sample_row: Callable[[GeneratorParams, jax.Array], Sample]

    def sample(self, params: GeneratorParams, key: jax.Array, rows: int) -> Sample:
        """Draw independent rows.

        Args:
            params: The result of `init`.
            key: The random key. For one key, a smaller sample is a prefix of a larger one.
            rows: The number of rows.

        Returns:
            A sample whose arrays have the shape `[rows, ...]`.
        """
        return jax.vmap(self.sample_row, (None, 0))(params, derive_row_keys(key, jnp.arange(rows)))
