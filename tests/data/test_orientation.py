import pytest
from support import make_linear_views

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views
from gdrl_jax.data.orientation import suggest_transpose

VIEWS = make_linear_views({"a+b": 2, "a": 1}, 80, width=30)[0]
A, B = VIEWS["a"], VIEWS["b"]


@pytest.mark.parametrize(
    ("views", "suggested_views"),
    [
        ({"a": A.T, "b": B.T}, "a,b"),
        ({"a": A.set_axis([*map(str, range(80))]), "b": B.set_axis(range(80)).T}, "b"),
    ],
)
def test_fit_suggests_transpose_if_orientation_is_ambiguous(views, suggested_views):
    message = f"No ids in common.*in columns, pass --transposed {suggested_views} "
    with pytest.raises(InputError, match=message):
        gdrl_jax.fit(views, verbose=False)


def test_collect_notes_suggests_transpose_if_headers_overlap_more_than_ids():
    views = {"a": A.T[:25], "b": A.T[15:]}
    assert "--transposed a,b" in align_views(views, allow_missing=True).collect_notes()[1]


def test_suggest_transpose_is_empty_if_headers_match_nothing():
    assert suggest_transpose(align_views(VIEWS).tables) == ""
