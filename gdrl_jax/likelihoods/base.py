"""The contract between a likelihood and the rest of the model."""

from typing import Any, NamedTuple, Protocol

import jax

# A NumPy array on the host, or a JAX array under the caller's transformations.
type Array = Any
type LikelihoodParams = dict[str, Array]  # each value is [columns]


class Linearization(NamedTuple):
    """The derivatives of each entry's log-likelihood with respect to its decoder output."""

    score: Array
    fisher: Array  # the expected information, in a shape that broadcasts to `score`


class ResidualMoments(NamedTuple):
    """Each column's residuals, with every entry weighted by its Fisher information."""

    variance_ratio: Array  # of the observed to the expected variance
    mean_fisher: Array
    degrees_of_freedom: Array  # the effective number of entries, less that of the coefficients


class Likelihood(Protocol):
    """The distribution of one view's `[rows, columns]` entries, given the decoder's output.

    An implementation holds no state. `x` is in the user's units, and `values` is `normalize(x)`.
    Size factors are `[rows, 1]`, and their logarithm is added to the output.
    """

    @property
    def name(self) -> str:
        """The name under which users request this likelihood."""

    def normalize(self, params: LikelihoodParams, x: Array) -> Array:
        """Map entries to the scale on which they are modeled. NaN stays NaN."""

    def initialize_output(self, params: LikelihoodParams, values: Array) -> Array:
        """Return a finite output that fits each entry closely, to start Fisher scoring from."""

    def linearize(self, params: LikelihoodParams, output: Array, values: Array) -> Linearization:
        """Return the score and the Fisher information at `output`."""

    def rescale_variance(self, params: LikelihoodParams, ratio: Array) -> LikelihoodParams:
        """Multiply each column's conditional variance by about `ratio`, if it has a free one."""

    def update_variance(
        self, params: LikelihoodParams, moments: ResidualMoments
    ) -> LikelihoodParams:
        """Take one step toward the estimate of each column's variance, if it has a free one."""

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        """Return the log-density or log-probability of each entry of `x`."""

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        """Return the expected value of each entry, in the user's units."""

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        """Draw each entry, in the user's units."""
