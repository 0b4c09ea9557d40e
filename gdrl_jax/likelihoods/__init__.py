"""The distribution of a view's entries given the decoder's output."""

from gdrl_jax.likelihoods.base import Likelihood, LikelihoodParams
from gdrl_jax.likelihoods.discrete import Bernoulli, Categorical, Mixed
from gdrl_jax.likelihoods.gaussian import Gaussian
from gdrl_jax.likelihoods.negative_binomial import NegativeBinomial

# Saved models store these names.
LIKELIHOODS: dict[str, Likelihood] = {
    likelihood.name: likelihood
    for likelihood in (Gaussian(), NegativeBinomial(), Bernoulli(), Categorical(), Mixed())
}

__all__ = ["LIKELIHOODS", "Likelihood", "LikelihoodParams"]
