import numpy as np
import pytest
from scipy import integrate, stats
from support.methods import compile_quickly

from gdrl_jax.nn.priors import DomainPrior, GaussianPrior, SlowPrior


def test_gaussian_prior_matches_closed_form():
    kl = compile_quickly(GaussianPrior().apply)({}, np.array([[0.0, 2.0]]), np.array([1.0, 0.5]))
    np.testing.assert_allclose(kl, [[0, 0.5 * (4 + 0.25 - 1) + np.log(2)]], atol=1e-6)


def test_domain_prior_is_zero_at_moments_of_same_domain():
    params = {"params": {"moments": np.array([[[0.0], [2.0]], [[0.0], [np.log(3)]]])}}
    mean, std = np.full((2, 1), 2), np.full((2, 1), 3)
    kl = compile_quickly(DomainPrior(2).apply)(params, mean, std, np.arange(2))
    np.testing.assert_allclose(np.ravel(kl), [6 - np.log(3), 0], atol=1e-5)


def test_slow_prior_adds_kl_from_laplace_transition():
    @compile_quickly
    def compute_kl(weight, mean, std):
        return SlowPrior(weight, 6.0).apply({}, mean, std)[0, 0, 0]

    mean, std = np.array([[[0.3], [-0.2]]]), np.full((1, 2, 1), 0.7)
    transition_kl = float(compute_kl(1.0, mean, std)) - float(compute_kl(0.0, mean, std))
    posterior, prior = stats.norm(0.3, 0.7), stats.laplace(-0.2, 1 / 6)
    expected, _ = integrate.quad(
        lambda z: posterior.pdf(z) * (posterior.logpdf(z) - prior.logpdf(z)), -9, 9, points=[-0.2]
    )
    assert transition_kl == pytest.approx(expected, abs=1e-4)
