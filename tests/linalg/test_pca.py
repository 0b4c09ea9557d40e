import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.linalg.pca import compute_pca, decompose_covariance


@given(st.integers(2, 12), st.integers(1, 12), st.integers(1, 12), st.integers(0, 100))
def test_compute_pca_matches_svd(row_count, column_count, max_count, seed):
    x = np.random.default_rng(seed).normal(size=(row_count, column_count))
    variances, axes = compute_pca(x, max_count)
    _, singular_values, expected_axes = np.linalg.svd(x, full_matrices=False)
    np.testing.assert_allclose(variances, singular_values[:max_count] ** 2 / row_count, atol=1e-12)
    np.testing.assert_allclose(
        abs(expected_axes[:max_count] @ axes), np.eye(len(variances)), atol=1e-7
    )
    assert ((axes**3).sum(0) >= 0).all()


def test_compute_pca_drops_null_components():
    x = np.random.default_rng(0).normal(size=(50, 2))
    assert compute_pca(np.hstack([x, x]), 4).axes.shape == (4, 2)


def test_compute_pca_accumulates_chunks_in_wider_dtype():
    x = np.random.default_rng(0).normal(size=(9000, 3)).astype(np.float32)
    expected = compute_pca(x.astype(float), 3)
    np.testing.assert_allclose(compute_pca(x, 3, float).variances, expected.variances, rtol=1e-12)


@pytest.mark.parametrize("size", [3, 501])
def test_decompose_covariance_sorts_by_descending_variance(size):
    diagonal = np.arange(1, size + 1, dtype=np.float32)
    variances, axes = decompose_covariance(np.diag(diagonal))
    np.testing.assert_allclose(variances, diagonal[::-1], rtol=1e-6)
    np.testing.assert_allclose(abs(axes), np.eye(size)[:, ::-1], atol=1e-6)
