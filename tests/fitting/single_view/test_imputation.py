import numpy as np
import pytest
from support import make_linear_views
from support.fitting import mask_entries

from gdrl_jax.fitting.single_view import imputation
from gdrl_jax.fitting.single_view.imputation import fit_imputation, fit_low_rank_gaussian


@pytest.mark.parametrize(("width", "row_count"), [(6, 3000), (80, 300)])
def test_fit_imputation_preserves_correlations(width, row_count):
    x = make_linear_views({"a": 3}, row_count, width)[0]["a"]
    imputed = fit_imputation(mask_entries(x, 0.4).to_numpy())[1]
    expected, actual = (np.linalg.eigvalsh(np.corrcoef(y.T))[-3:] for y in (x.to_numpy(), imputed))
    np.testing.assert_allclose(actual, expected, rtol=0.07)


def test_fit_low_rank_gaussian_accepts_constant_columns():
    gaussian = fit_low_rank_gaussian(np.full((10, 3), 2.0))
    np.testing.assert_array_equal(gaussian.impute(np.array([[2, np.nan, 2]])).values, [[2, 2, 2]])


def test_fit_imputation_fills_only_missing_entries_at_minimum_iteration_count(monkeypatch):
    monkeypatch.setattr(imputation, "_WORK", 0)
    x = mask_entries(make_linear_views({"a": 2}, 100, 10)[0]["a"], 0.2).to_numpy()
    _, imputed = fit_imputation(x)
    assert np.isfinite(imputed).all()
    np.testing.assert_array_equal(imputed[~np.isnan(x)], x[~np.isnan(x)])
