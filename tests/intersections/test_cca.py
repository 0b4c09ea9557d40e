from functools import partial

import numpy as np
from support import build_frame

import gdrl_jax
from gdrl_jax import metrics, synthetic
from gdrl_jax.intersections.cca import fit_cca_intersection
from gdrl_jax.structure import by_block, parse_structure


def test_cca_basis_model_identifies_linear_views_aligned_by_id():
    rng = np.random.default_rng(0)
    structure = parse_structure(synthetic.views.POWERSET_STRUCTURE)
    true_factors = by_block(rng.normal(size=(3000, 14)), structure)
    views = {}
    for view in "abc":
        latents = np.hstack([true_factors[block] for block in structure if view in block])
        views[view] = build_frame(view, latents @ rng.normal(size=(8, 9)))
    basis = partial(fit_cca_intersection, training_row_count=3000)
    estimated = gdrl_jax.identify(views | {"b": views["b"][::-1]}, structure, basis)
    assert list(estimated["a+c"]) == ["a+c:1", "a+c:2"]
    for block, true in true_factors.items():
        assert metrics.equivalence(estimated[block].loc[views["a"].index].to_numpy(), true) > 0.98


def test_cca_pads_part_wider_than_view_with_zeros():
    x, y = np.random.default_rng(0).normal(size=(2, 50, 3))
    parts = fit_cca_intersection(x, y, (5, 1, 0), training_row_count=40)
    assert [part.shape for part in parts] == [(50, 5), (50, 1), (50, 0)]
    assert not parts.only_x[:, 3:].any()
