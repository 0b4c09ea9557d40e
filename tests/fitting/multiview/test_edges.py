"""The rotation to sparse edges, and the test of private factors against the other views."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group
from support.generative import LINK_STRUCTURE, draw_uncorrelated_link, fit_generative

from gdrl_jax.fitting.multiview.edges import compute_diagonals, fit_sparse_rotation

EDGES = np.array([[1, 1, 0, 1, 0, 0], [1, 1, 1, 0, 1, 0], [1, 0, 1, 0, 0, 1]])


@given(st.integers(0, 1000))
def test_sparse_rotation_recovers_edges(seed):
    axes = ortho_group.rvs(6, random_state=seed)
    reliability = 0.9 * (axes * EDGES[:, None]) @ axes.T
    diagonals = compute_diagonals(reliability, fit_sparse_rotation(reliability))
    assert sorted((diagonals / 0.9).round(2).T.tolist()) == sorted(EDGES.T.tolist())


def test_sparse_rotation_does_not_mix_strong_and_weak_factors():
    axes = ortho_group.rvs(3, random_state=0)
    information = (axes * np.array([[100, 10, 2], [50, 5, 3]])[:, None]) @ axes.T
    cosines = abs(axes.T @ fit_sparse_rotation(information, 1))
    np.testing.assert_allclose(cosines.max(0), 1, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_linear_model_shares_factors_that_other_view_predicts_nonlinearly(seed):
    """It needs one factor for z and one for z squared, and only the second is predictable."""
    model = fit_generative(draw_uncorrelated_link(seed)[0], {"linear": True})
    assert model.summary["linear"] and model.blocks == LINK_STRUCTURE | {"a": 2}
    for block in model.summary["blocks"][1:]:
        assert max(block["predictability"].values()) < 0.1
