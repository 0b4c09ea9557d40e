import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.training import ROWS

from gdrl_jax import InputError
from gdrl_jax.training.result_cache import CacheEntry, ResultCache, compute_digest, run_cached_task


@given(arrays(st.sampled_from(["f4", "f8", "i8", "?"]), array_shapes(min_side=0)), st.floats())
def test_cache_entry_round_trip(array, number):
    value = {"b": [array, None, number], "a": {}}
    restored = CacheEntry.from_value(value).to_value()
    np.testing.assert_equal(restored, value)
    assert list(restored) == ["b", "a"]
    assert restored["b"][0].dtype == array.dtype


def test_compute_digest_depends_on_values_shape_and_names_but_not_memory_layout():
    assert compute_digest([ROWS]) == compute_digest([np.asfortranarray(ROWS)])
    digests = {
        compute_digest([ROWS]),
        compute_digest([ROWS.reshape(2, -1)]),
        compute_digest([ROWS], ["a"]),
        compute_digest([ROWS + (ROWS > 5.5)]),
    }
    assert len(digests) == 4


def test_run_cached_task_calls_function_outside_resumable():
    assert run_cached_task(sorted, [1, 2], reverse=True) == [2, 1]


def test_check_metadata_truncates_long_list_of_changes():
    cache = ResultCache("run", overwrite=False, on_entry=lambda: None)
    cache.check_metadata("settings", dict.fromkeys("abcdefgh", 1))
    cache.record("0", None)
    with pytest.raises(InputError, match=r"f was 1 and is absent; and 2 more\."):
        cache.check_metadata("settings", {})
