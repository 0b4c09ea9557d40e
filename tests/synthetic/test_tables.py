import jax
import numpy as np
import pytest
from support.methods import KEY, compile_quickly

from gdrl_jax import metrics, synthetic


def sample_unmixed(generator, row_count):
    """Return the parameters, a sample, and its columns before the mixing and the arcsinh."""

    @compile_quickly
    def sample_with_params(key):
        params = generator.init(key)
        return params, generator.sample(params, jax.random.fold_in(key, 1), row_count)

    params, sample = jax.device_get(sample_with_params(KEY))
    return params, sample, np.sinh(sample.views["x"]) @ np.linalg.inv(params["crosstalk"])


def test_mechanisms_cycle_over_columns_and_posterior_mean_has_known_score():
    params, (views, factors), unmixed = sample_unmixed(synthetic.mechanisms(4), 30_000)
    z = factors["x"]
    is_resolvable = (z > 0.05).all(1)  # closer to 0, rounding error exceeds the noise
    np.testing.assert_allclose(unmixed[:, 1], np.tanh(z[:, 1]) / (1 + np.exp(z[:, 1])), atol=1e-5)
    normal_noise = (unmixed / (z * np.sinh(z)))[is_resolvable]
    np.testing.assert_allclose(normal_noise.std(0)[[0, 3]], 1, atol=0.03)
    assert np.abs(unmixed / z**3)[is_resolvable, 2].mean() == pytest.approx(1, abs=0.04)
    posterior_mean = jax.jit(synthetic.mechanisms_posterior_mean)(params, views["x"])
    _, scores = metrics.matched_correlations(posterior_mean, z)
    np.testing.assert_allclose(scores, [0.815, 0.994, 0.853, 0.815], atol=0.015)


def test_mechanisms_factors_have_moments_of_their_domain():
    params, (_, factors, domain), _ = sample_unmixed(synthetic.mechanisms(domains=5), 10_000)
    for index in range(5):
        z = factors["x"][domain == index]
        np.testing.assert_allclose(z.mean(0), params["mean"][index], atol=0.08)
        np.testing.assert_allclose(z.std(0), params["sd"][index], rtol=0.06)


def test_volatile_scale_factors_affect_only_noise():
    params, (_, factors), unmixed = sample_unmixed(synthetic.volatile(4), 20_000)
    z = factors["x"]
    affects_mean = np.abs(np.corrcoef(z.T, unmixed.T)[:4, 4:]) > 0.1
    assert not affects_mean[2:].any()
    np.testing.assert_array_equal(affects_mean.sum(0), np.where(np.arange(32) % 3, 1, 2))
    has_large_scale = z[:, 2 + np.arange(32) % 2] * params["slopes"] > 0
    assert ((unmixed**2 * has_large_scale).sum(0) > (unmixed**2 * ~has_large_scale).sum(0)).all()
