import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from gdrl_jax.stats import ridge


@given(st.integers(0, 1000))
def test_errors_match_leave_one_group_out_refits(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(20, 3)).astype(np.float32), rng.normal(size=(20, 2))
    groups = np.sort(rng.integers(0, 8, 20))

    def compute_residuals(is_training):
        return y - Ridge(alpha=1).fit(x[is_training], y[is_training]).predict(x)

    design = ridge.build_ridge_design(x, groups)
    shrinkage = 1 / (design.variances + 1 / 20)
    actual = ridge._leave_groups_out(design, shrinkage, compute_residuals(groups >= 0))
    expected = [compute_residuals(groups != group)[row] for row, group in enumerate(groups)]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_fit_ridge_recovers_signal_and_shrinks_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 20)).astype(np.float32) / 20**0.5
    weights = rng.normal(size=(20, 1))
    design = ridge.build_ridge_design(x, np.arange(200))
    np.testing.assert_allclose(ridge.fit_ridge(design, x @ weights + 3).weights, weights, atol=0.01)
    noise = rng.normal(size=(200, 5))
    least_squares = np.linalg.lstsq(x, noise)[0]
    assert (
        np.linalg.norm(ridge.fit_ridge(design, noise).weights) < np.linalg.norm(least_squares) / 5
    )


def test_errors_are_finite_at_leverage_one():
    scores = np.float32([[1], [-1]])
    design = ridge.RidgeDesign(None, None, np.ones(1), scores, np.arange(2))
    errors = ridge._leave_groups_out(design, np.ones(1), np.full((2, 1), 1e-6))
    np.testing.assert_allclose(errors, 1)
