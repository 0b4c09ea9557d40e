import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.intersections.plan import Intersection, build_plan, run_plan
from gdrl_jax.structure import by_block, collect_views

ALL_BLOCKS = [
    "+".join(views) for size in range(1, 6) for views in itertools.combinations("abcde", size)
]


@pytest.mark.parametrize(("views", "expected_step_count"), [("ab", 1), ("abc", 5), ("abcd", 14)])
def test_build_plan_step_count_for_powerset(views, expected_step_count):
    structure = {block: 1 for block in ALL_BLOCKS if set(block) <= {"+", *views}}
    assert len(build_plan(structure)) == expected_step_count


@given(st.dictionaries(st.sampled_from(ALL_BLOCKS), st.integers(1, 3), min_size=2))
def test_run_plan_recovers_every_block_with_exact_basis_model(structure):
    # Each variable is the set of its factors' indices, so set operations are an exact basis model.
    true_factors = by_block(np.arange(sum(structure.values())), structure)
    views = {
        view: np.hstack([true_factors[block] for block in structure if view in block])
        for view in collect_views(structure)
    }
    call_count = 0

    def split_sets(x, y, dims):
        nonlocal call_count
        call_count += 1
        parts = Intersection(np.setdiff1d(x, y), np.intersect1d(x, y), np.setdiff1d(y, x))
        assert tuple(map(len, parts)) == dims
        return parts

    parts = run_plan(views, structure, split_sets)
    for block, expected in true_factors.items():
        np.testing.assert_array_equal(parts[(block,)], expected)
    assert call_count <= len(views) + 2 * len(structure)
