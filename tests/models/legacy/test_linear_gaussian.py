import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from support.fitting import compute_conditional

from gdrl_jax.models.legacy.linear_gaussian import LinearGaussianModel, ObservedScores


def label_views(arrays):
    return dict(zip("abc", arrays, strict=True))


@given(st.integers(0, 1000))
def test_impute_matches_exact_conditional_with_missing_views_and_entries(seed):
    rng = np.random.default_rng(seed)
    loadings, noise_roots = rng.normal(size=(3, 3, 2)), rng.normal(size=(3, 3, 4))
    noise = noise_roots @ noise_roots.mT
    linear_model = LinearGaussianModel(label_views(loadings), label_views(noise))
    covariance = np.vstack(loadings) @ np.vstack(loadings).T + block_diag(*noise)
    x, readout = rng.normal(size=(3, 9)), rng.normal(size=(9, 2))
    x[1:, 6:] = x[2, 1] = np.nan
    observed = ObservedScores(
        label_views(np.hsplit(np.nan_to_num(x), 3)),
        label_views(~np.isnan(x[:, ::3]).T),
        label_views(np.zeros((3, 0), int)),
        label_views(np.zeros((3, 0, 3, 3))),
    )
    observed.means["a"][2], missing_covariance = compute_conditional(covariance[:3, :3], x[2, :3])
    observed.incomplete_rows["a"] = np.array([2])
    observed.missing_covariances["a"] = missing_covariance[None]

    imputed = linear_model.impute(observed, label_views(np.vsplit(readout, 3)))
    means = np.hstack([*imputed.means.values()])
    for row, mean, variances in zip(x, means, imputed.variances, strict=True):
        expected_mean, expected_covariance = compute_conditional(covariance, row)
        expected_variances = np.diag(readout.T @ expected_covariance @ readout)
        np.testing.assert_allclose(mean, expected_mean, atol=1e-7)
        np.testing.assert_allclose(variances, expected_variances, atol=1e-7)
