"""Properties that every likelihood must have."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from gdrl_jax.likelihoods import LIKELIHOODS

ONES = np.ones(3)
GAUSSIAN_PARAMS = {
    "warp_center": 0 * ONES,
    "warp_scale": np.array([0.0, 0.0, 2.0]),
    "location": np.array([1.0, -2.0, 1.5]),
    "std": np.array([2.0, 1.0, 0.5]),
    "noise_variance": np.array([0.5, 0.2, 0.3]),
    "lower_bound": -np.inf * ONES,
    "upper_bound": np.inf * ONES,
}
PARAMS = {
    "gaussian": GAUSSIAN_PARAMS,
    "mixed": GAUSSIAN_PARAMS | {"is_binary": np.array([True, False, False])},
    "negative_binomial": {"column_mean": ONES, "dispersion": np.array([0.01, 0.3, 1.0])},
    "bernoulli": {},
    "categorical": {},
}
OUTPUT = np.array([[0.4, -0.7, 1.1]], np.float32)


@pytest.fixture(scope="module", params=LIKELIHOODS)
def case(request):
    """A likelihood, its parameters, and 40,000 rows drawn at `OUTPUT`."""
    likelihood, params = LIKELIHOODS[request.param], PARAMS[request.param]
    x = likelihood.sample(params, jnp.repeat(OUTPUT, 40_000, 0), 1.0, jax.random.key(0))
    return likelihood, params, np.asarray(x)


def test_mean_matches_samples(case):
    likelihood, params, x = case
    errors = x.mean(0) - likelihood.mean(params, OUTPUT, 1.0)
    assert (abs(errors) < 4 * x.std(0) / np.sqrt(len(x))).all()


def test_score_is_gradient_of_log_prob(case):
    likelihood, params, x = case
    x, output = x[:500], jnp.repeat(OUTPUT, 500, 0)
    gradient = jax.grad(lambda y: likelihood.log_prob(params, y, x, 1.0).sum())(output)
    score, _ = likelihood.linearize(params, np.asarray(output), likelihood.normalize(params, x))
    np.testing.assert_allclose(score, gradient, atol=1e-3)


def test_score_has_mean_zero_and_variance_fisher(case):
    likelihood, params, x = case
    output = np.repeat(OUTPUT, len(x), 0)
    score, fisher = likelihood.linearize(params, output, likelihood.normalize(params, x))
    np.testing.assert_allclose(score.mean(0) / np.sqrt(fisher[0]), 0, atol=0.02)
    np.testing.assert_allclose(score.var(0), fisher[0], rtol=0.05)


def test_normalize_keeps_missing_entries(case):
    likelihood, params, _ = case
    assert np.isnan(likelihood.normalize(params, np.full((2, 3), np.nan))).all()


def test_gaussian_density_integrates_to_one():
    grid = np.sinh(np.linspace(-7, 7, 20_001))
    log_density = LIKELIHOODS["gaussian"].log_prob(GAUSSIAN_PARAMS, OUTPUT, grid[:, None], 1.0)
    np.testing.assert_allclose(integrate.trapezoid(np.exp(log_density), grid, axis=0), 1, atol=1e-3)


def test_negative_binomial_matches_scipy():
    params, x = PARAMS["negative_binomial"], np.arange(20.0)[:, None]
    shape, mean = 1 / params["dispersion"], 2.5 * np.exp(OUTPUT)
    expected = stats.nbinom.logpmf(x, shape, shape / (shape + mean))
    actual = LIKELIHOODS["negative_binomial"].log_prob(params, OUTPUT, x, 2.5)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_negative_binomial_dispersion_is_bounded():
    likelihood = LIKELIHOODS["negative_binomial"]
    params = {"column_mean": np.ones(3), "dispersion": np.ones(3)}
    rescaled = likelihood.rescale_variance(params, np.array([0, 2, 1e30]))
    np.testing.assert_allclose(rescaled["dispersion"], [1e-3, 3, 1e3])
