import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.fitting.preprocessing.resampling import build_folds


@given(st.lists(st.integers(1, 4), min_size=5, max_size=12))
def test_folds_keep_groups_together(group_sizes):
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    fold_masks = build_folds(groups, 4)
    assert (np.sum(fold_masks, 0) == 1).all()
    assert not any(set(groups[mask]) & set(groups[~mask]) for mask in fold_masks)
