"""Likelihoods of 0/1 columns: independent ones, one-hot ones, and those among continuous ones."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from gdrl_jax.likelihoods.base import Array, LikelihoodParams, Linearization, ResidualMoments
from gdrl_jax.likelihoods.gaussian import Gaussian
from gdrl_jax.linalg.arrays import apply_sigmoid, get_namespace

_MIN_FISHER = 1e-7  # only prevents division by 0


@dataclass(frozen=True)
class Bernoulli:
    """Each entry is 1 with probability `sigmoid(output)`. It has no parameters."""

    name = "bernoulli"

    def normalize(self, params: LikelihoodParams, x: Array) -> Array:
        return x

    def initialize_output(self, params: LikelihoodParams, values: Array) -> Array:
        return 2 * values - 1

    def linearize(self, params: LikelihoodParams, output: Array, values: Array) -> Linearization:
        probability = self.mean(params, output, None)
        fisher = (probability * (1 - probability)).clip(_MIN_FISHER)
        return Linearization(values - probability, fisher)

    def rescale_variance(self, params: LikelihoodParams, ratio: Array) -> LikelihoodParams:
        return params

    def update_variance(
        self, params: LikelihoodParams, moments: ResidualMoments
    ) -> LikelihoodParams:
        return params

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        return x * output - jax.nn.softplus(output)

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        return apply_sigmoid(output)

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        return jax.random.bernoulli(key, apply_sigmoid(output)).astype(float)


@dataclass(frozen=True)
class Categorical(Bernoulli):
    """The columns are a one-hot code of one variable, with probabilities `softmax(output)`.

    `linearize` gives the diagonal of the Fisher information.
    """

    name = "categorical"

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        return x * jax.nn.log_softmax(output)

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        weights = get_namespace(output).exp(output - output.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        return jax.nn.one_hot(jax.random.categorical(key, output), output.shape[-1])


@dataclass(frozen=True)
class Mixed(Gaussian):
    """`Bernoulli` in the columns where `is_binary` is true, and `Gaussian` in the others."""

    name = "mixed"

    def normalize(self, params: LikelihoodParams, x: Array) -> Array:
        return _select_columns(params, x, super().normalize(params, x))

    def initialize_output(self, params: LikelihoodParams, values: Array) -> Array:
        binary = Bernoulli().initialize_output(params, values)
        return _select_columns(params, binary, super().initialize_output(params, values))

    def linearize(self, params: LikelihoodParams, output: Array, values: Array) -> Linearization:
        binary = Bernoulli().linearize(params, output, values)
        continuous = super().linearize(params, output, values)
        return Linearization(
            _select_columns(params, binary.score, continuous.score),
            _select_columns(params, binary.fisher, continuous.fisher),
        )

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        binary = Bernoulli().log_prob(params, output, x, size_factors)
        return jnp.where(
            params["is_binary"], binary, super().log_prob(params, output, x, size_factors)
        )

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        continuous = super().mean(params, output, size_factors)
        return _select_columns(params, apply_sigmoid(output), continuous)

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        binary_key, continuous_key = jax.random.split(key)
        binary = Bernoulli().sample(params, output, size_factors, binary_key)
        continuous = super().sample(params, output, size_factors, continuous_key)
        return _select_columns(params, binary, continuous)


def _select_columns(params: LikelihoodParams, binary: Array, continuous: Array) -> Array:
    return get_namespace(params, binary, continuous).where(params["is_binary"], binary, continuous)
