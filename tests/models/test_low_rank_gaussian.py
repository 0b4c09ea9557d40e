import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.fitting import compute_conditional

from gdrl_jax.models.low_rank_gaussian import LowRankGaussian


@given(st.integers(0, 1000))
def test_impute_matches_exact_conditional(seed):
    rng = np.random.default_rng(seed)
    gaussian = LowRankGaussian(
        rng.normal(size=6), 1 + rng.random(6), rng.normal(size=(2, 6)), 0.1 + rng.random(6)
    )
    correlation = gaussian.loadings.T @ gaussian.loadings + np.diag(gaussian.noise_variance)
    covariance = correlation * np.outer(gaussian.std, gaussian.std)
    x, projection = rng.normal(size=(1, 6)), rng.normal(size=(6, 3))
    x[0, rng.permutation(6)[: rng.integers(1, 6)]] = np.nan
    expected_mean, expected_covariance = compute_conditional(covariance, x[0] - gaussian.mean)

    imputed, (projected_covariance,) = gaussian.impute(x, projection)
    np.testing.assert_allclose(imputed[0], expected_mean + gaussian.mean)
    np.testing.assert_allclose(
        projected_covariance, projection.T @ expected_covariance @ projection, atol=1e-9
    )
    deviations = gaussian.sample_missing(x, np.eye(8)[:, None])[:, 0] - imputed
    np.testing.assert_allclose(deviations.T @ deviations, expected_covariance, atol=1e-9)
    observed_mask = np.isfinite(x)
    squared_distance = expected_mean @ np.linalg.solve(covariance, expected_mean)
    np.testing.assert_allclose(
        gaussian.compute_distance(imputed, observed_mask), squared_distance / observed_mask.sum()
    )
