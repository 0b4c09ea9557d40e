"""A negative binomial likelihood with a log link. It also accepts fractional counts."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from gdrl_jax.likelihoods.base import Array, LikelihoodParams, Linearization, ResidualMoments
from gdrl_jax.likelihoods.gaussian import MIN_NOISE_VARIANCE
from gdrl_jax.linalg.arrays import get_namespace

_MAX_ABS_OUTPUT = 40.0  # only prevents overflow
# The weight of the common dispersion in each column's, and the most that one step changes it.
_PRIOR_DEGREES_OF_FREEDOM = 4.0
_MAX_STEP_RATIO = 4.0


@dataclass(frozen=True)
class NegativeBinomial:
    """Counts with mean `mu = size_factor * exp(output)` and variance `mu + dispersion * mu**2`.

    `column_mean` is each column's mean in the training data.
    """

    name = "negative_binomial"

    def normalize(self, params: LikelihoodParams, x: Array) -> Array:
        return x

    def initialize_output(self, params: LikelihoodParams, values: Array) -> Array:
        pseudocount = params["column_mean"].clip(None, 1).astype(values.dtype)
        return get_namespace(params, values).log(values + pseudocount)

    def linearize(self, params: LikelihoodParams, output: Array, values: Array) -> Linearization:
        mean = get_namespace(output).exp(output.clip(-_MAX_ABS_OUTPUT, _MAX_ABS_OUTPUT))
        # In place on NumPy arrays, since this is the most expensive function in a fit of counts.
        score, overdispersion = values - mean, params["dispersion"].astype(output.dtype) * mean
        overdispersion += 1
        score /= overdispersion
        mean /= overdispersion
        return Linearization(score, mean)

    def rescale_variance(self, params: LikelihoodParams, ratio: Array) -> LikelihoodParams:
        poisson_term = 1 / params["column_mean"]
        dispersion = (params["dispersion"] + poisson_term) * ratio - poisson_term
        return _set_dispersion(params, dispersion)

    def update_variance(
        self, params: LikelihoodParams, moments: ResidualMoments
    ) -> LikelihoodParams:
        """Take a Fisher scoring step, moderated toward the view's common dispersion.

        The loadings can fit the few nonzero counts of a rare column exactly. Its own estimate is
        then 0, which would give those counts the most weight of all.
        """
        xp, dispersion = get_namespace(params), params["dispersion"]
        estimate = dispersion + (moments.variance_ratio - 1) / moments.mean_fisher
        estimate = estimate.clip(dispersion / _MAX_STEP_RATIO, dispersion * _MAX_STEP_RATIO)
        information = moments.degrees_of_freedom * (dispersion * moments.mean_fisher) ** 2 + 1e-20
        weights = information / (information + _PRIOR_DEGREES_OF_FREEDOM)
        common = xp.exp(xp.average(xp.log(estimate), weights=weights))
        return _set_dispersion(params, common + weights * (estimate - common))

    def log_prob(
        self, params: LikelihoodParams, output: Array, x: Array, size_factors: Array
    ) -> Array:
        shape = 1 / params["dispersion"]
        logit = output + jnp.log(size_factors * params["dispersion"])
        log_coefficient = gammaln(x + shape) - gammaln(shape) - gammaln(x + 1)
        return log_coefficient + x * logit - (x + shape) * jax.nn.softplus(logit)

    def mean(self, params: LikelihoodParams, output: Array, size_factors: Array) -> Array:
        return size_factors * get_namespace(output).exp(output.clip(None, _MAX_ABS_OUTPUT))

    def sample(
        self, params: LikelihoodParams, output: Array, size_factors: Array, key: jax.Array
    ) -> Array:
        gamma_key, poisson_key = jax.random.split(key)
        dispersion = params["dispersion"]
        gain = dispersion * jax.random.gamma(gamma_key, 1 / dispersion, output.shape)
        rate = gain * self.mean(params, output, size_factors)
        return jax.random.poisson(poisson_key, rate).astype(float)


def _set_dispersion(params: LikelihoodParams, dispersion: Array) -> LikelihoodParams:
    return params | {"dispersion": dispersion.clip(MIN_NOISE_VARIANCE, 1 / MIN_NOISE_VARIANCE)}
