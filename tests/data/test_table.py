import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import build_frame

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views


def build_numeric_table(view):
    return align_views({"v": view}, allow_missing=True).tables["v"]


@given(st.integers(0, 2**16))
def test_sparse_table_matches_dense_table(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice([0, 0, 0, 1.5, np.nan], (6, 4))
    dense_table = build_numeric_table(x)
    sparse_table = build_numeric_table(sparse.coo_matrix(x))
    rows = rng.permutation(6)[:4]
    columns = ["2", "absent", "0"]
    np.testing.assert_array_equal(sparse_table.count_missing(), dense_table.count_missing())
    np.testing.assert_array_equal(
        sparse_table.with_columns(columns).take(rows), dense_table.with_columns(columns).take(rows)
    )
    np.testing.assert_array_equal(sparse_table.transpose().take(np.arange(4)), x.T)
    x[rows[0], 3] = np.inf
    with pytest.raises(InputError, match=f"row '{rows[0]}', column '3' is infinite"):
        align_views({"v": sparse.csc_array(x)})


def test_get_digest_inputs_includes_names_and_sparsity_pattern():
    names = build_numeric_table(build_frame("x", np.eye(2))).get_digest_inputs().names
    assert names == ["x0", "x1", "s0", "s1"]
    arrays = build_numeric_table(sparse.csr_array([[0, 5.0], [7, 0]])).get_digest_inputs().arrays
    assert [array.tolist() for array in arrays] == [[5, 7], [1, 0], [0, 1, 2]]
