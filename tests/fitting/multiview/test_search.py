"""The search for the networks' structure."""

import numpy as np
import pytest
from support import SMALL_STRUCTURE, build_frame, compute_linear_r2, draw_sample
from support.generative import LINK_STRUCTURE, draw_uncorrelated_link, fit_generative

import gdrl_jax
from gdrl_jax import synthetic
from gdrl_jax.fitting.multiview.search import Restart, select_restart
from gdrl_jax.fitting.multiview.validation import Candidate


@pytest.mark.parametrize(("sparse_cost", "expected_index"), [(0.2, 1), (0.4, 0), (np.inf, 0)])
def test_select_restart_charges_for_edges(sparse_cost, expected_index):
    restarts = [
        Restart(Candidate({}, 2, np.full(10, cost), None, None, None), np.array(edges))
        for cost, edges in [(0.0, [[1, 1], [0, 1]]), (sparse_cost, [[1, 0], [0, 1]])]
    ]
    assert select_restart(restarts, np.arange(10), unit_price=0.3) == expected_index


@pytest.mark.slow
@pytest.mark.parametrize("link", [np.square, np.abs])
def test_fit_finds_sharing_without_correlation(link):
    views, z = draw_uncorrelated_link(seed=100, row_count=1500, link=link)
    model = fit_generative(views)
    assert model.blocks == LINK_STRUCTURE
    assert compute_linear_r2(model.transform(views)["a+b"], z[:, :1]) > 0.9


@pytest.mark.slow
def test_fit_keeps_fixed_structure_with_missing_rows():
    views, z = draw_uncorrelated_link(seed=101, row_count=1500)
    views["b"] = views["b"].iloc[:1100]
    model = fit_generative(views, structure=LINK_STRUCTURE)
    assert model.blocks == LINK_STRUCTURE and not model.summary["linear"]
    assert compute_linear_r2(model.transform(views)["a+b"], z[:, :1]) > 0.9


@pytest.mark.slow
def test_latent_vector_widens_when_full():
    views, _ = draw_uncorrelated_link(seed=100, row_count=1500)
    assert fit_generative(views, {"units": 2}).blocks == LINK_STRUCTURE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "row_shift", "expected_blocks"),
    [(200, 0, SMALL_STRUCTURE), (200, 1, {"protein": 3, "rna": 4}), (500, 0, SMALL_STRUCTURE)],
)
def test_fit_recovers_nonlinear_structure_from_few_rows(row_count, row_shift, expected_blocks):
    views, _ = draw_sample(synthetic.blocks(SMALL_STRUCTURE, width=200, noise=0.3), row_count)
    views["rna"] = np.roll(views["rna"], row_shift, axis=0)
    assert gdrl_jax.fit(views, verbose=False).blocks == expected_blocks


@pytest.mark.slow
def test_view_of_noise_gets_no_factor_beside_nonlinear_views():
    views, _ = draw_uncorrelated_link(seed=100, row_count=700)
    views["c"] = build_frame("c", np.random.default_rng(0).normal(size=(700, 100)))
    assert fit_generative(views).blocks == LINK_STRUCTURE
