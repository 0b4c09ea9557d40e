"""The split of each identity's rows into training, validation and test sets."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.classification.split import split_into_chunks, split_rows


def test_split_rows_is_platform_independent():
    split = split_rows([f"a/{index}.png" for index in range(10)], np.zeros(10, int), seed=0)
    assert [indices.tolist() for indices in split] == [[6, 3, 4, 7, 8, 2], [9, 0], [5, 1]]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 99))
def test_split_rows_is_stratified_and_independent_of_row_order(row_counts, seed):
    labels = np.repeat(np.arange(len(row_counts)), row_counts)
    ids = np.arange(len(labels))
    order = np.random.default_rng(seed).permutation(len(labels))
    split = split_rows(ids, labels, seed)
    shuffled_split = split_rows(ids[order], labels[order], seed)
    assert sorted(np.concatenate(split)) == ids.tolist()
    for indices, shuffled_indices in zip(split, shuffled_split, strict=True):
        np.testing.assert_array_equal(indices, order[shuffled_indices])
    limited_split = split_rows(ids, labels, seed, max_training_count=2)
    np.testing.assert_array_equal(limited_split.validation, split.validation)
    for label, row_count in enumerate(row_counts):
        held_out_count = round(row_count / 5)
        regular_counts = [row_count - 2 * held_out_count, held_out_count, held_out_count]
        expected = {1: [1, 0, 0], 2: [1, 0, 1]}.get(row_count, regular_counts)
        assert [np.sum(labels[indices] == label) for indices in split] == expected
        assert np.sum(labels[limited_split.training] == label) == min(expected[0], 2)


def test_split_into_chunks_preserves_order():
    chunks = split_into_chunks(np.arange(8193))
    assert [len(chunk) for chunk in chunks] == [4096, 4096, 1]
    np.testing.assert_array_equal(np.concatenate(chunks), np.arange(8193))
