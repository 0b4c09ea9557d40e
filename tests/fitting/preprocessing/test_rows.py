import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_linear_views

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views
from gdrl_jax.fitting.preprocessing.rows import split_complete_rows


@given(st.integers(0, 100))
def test_training_and_held_out_groups_are_disjoint(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 9, 60)
    views = dict(zip("ab", rng.normal(size=(2, 60, 2)), strict=True))
    rows, held_out_count = split_complete_rows(align_views(views), seed, 0.2, groups)
    training_rows = rows[held_out_count:]
    assert len(training_rows) <= 48
    assert not set(groups[training_rows]) & set(np.delete(groups, training_rows))


def test_split_never_holds_out_majority_group():
    aligned = align_views(make_linear_views({"a+b": 1}, 100, 3)[0])
    groups = np.minimum(np.arange(100), 20)
    assert {split_complete_rows(aligned, seed, 0.1, groups)[1] for seed in range(10)} == {10}


def test_split_rejects_too_few_groups():
    aligned = align_views(make_linear_views({"a+b": 1}, 100, 3)[0])
    with pytest.raises(InputError, match="only the groups"):
        split_complete_rows(aligned, 0, 0.1, np.arange(100) % 2)
