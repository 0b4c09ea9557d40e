import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import build_frame

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views, check_finite_factors, check_row_count

FRAME = build_frame("x", np.random.default_rng(0).normal(size=(80, 3)))
ID_LISTS = st.lists(st.integers(0, 20), min_size=1, unique=True)


def replace_with_missing(key):
    frame = FRAME.astype(object)
    frame.loc[key] = None
    return frame


@given(ID_LISTS, ID_LISTS)
def test_align_views_joins_rows_by_id(a_ids, b_ids):
    views = {"a": pd.DataFrame({"x": a_ids}, a_ids), "b": pd.DataFrame({"x": b_ids}, b_ids)}
    aligned = align_views(views)
    assert sorted(aligned.ids) == sorted({*a_ids, *b_ids})
    assert set(aligned.ids[aligned.find_complete_rows()]) == set(a_ids) & set(b_ids)
    for view, indices in aligned.row_indices.items():
        values = aligned.tables[view].values[indices[indices >= 0], 0]
        np.testing.assert_array_equal(values, aligned.ids[indices >= 0])


def test_align_views_treats_empty_row_as_absent():
    incomplete = FRAME.copy()
    incomplete.loc["s2"] = np.nan
    aligned = align_views({"a": FRAME, "b": incomplete})
    assert aligned.row_indices["b"][:4].tolist() == [0, 1, -1, 3]


def test_align_views_rejects_row_without_any_view():
    with pytest.raises(InputError, match="Rows 's2' have no value in View 'a'"):
        align_views({"a": replace_with_missing("s2")})


@pytest.mark.parametrize(
    "view",
    [replace_with_missing(("s4", "x1")), np.ma.masked_equal(FRAME.to_numpy(), FRAME.x1.s4)],
)
def test_align_views_accepts_missing_value_only_if_allowed(view):
    values = align_views({"b": view}, allow_missing=True).tables["b"].values
    assert np.argwhere(np.isnan(values)).tolist() == [[4, 1]]
    with pytest.raises(InputError, match=r"row 's?4', column 'x?1' is missing"):
        align_views({"b": view})


def test_align_views_rejects_view_unknown_to_model():
    with pytest.raises(InputError, match=r"no view 'b', only 'a'\. On the command line"):
        align_views({"b": FRAME}, {"a": tuple(FRAME)})


def test_take_view_rows_skips_rows_without_view():
    aligned = align_views({"a": FRAME, "b": FRAME[2:]})
    rows = np.array([3, 0, 2])
    is_present, values = aligned.take_view_rows("b", rows, 3)
    assert is_present.tolist() == [True, False, True]
    np.testing.assert_array_equal(values, FRAME.iloc[[3, 2]])
    is_present, values = aligned.take_view_rows("absent", rows, 5)
    assert not is_present.any()
    assert values.shape == (0, 5)


def test_collect_notes_counts_partly_overlapping_ids():
    aligned = align_views({"a": FRAME[:70], "b": FRAME[5:]}, allow_missing=True)
    assert aligned.collect_notes() == [
        "Of 80 ids, 65 are in every view: 'a' lacks 10, 'b' lacks 5."
    ]


def test_check_row_count_suggests_more_samples_if_ids_match():
    with pytest.raises(InputError, match=r"Too few rows.*Provide more samples"):
        check_row_count(align_views({"a": FRAME[:19]}), 19, "every view")


def test_check_finite_factors_names_overflowed_rows():
    with pytest.raises(InputError, match="Rows 'b' hold values too far outside"):
        check_finite_factors(np.array([[0, 1], [np.inf, 1]]), pd.Index(["a", "b"]))
