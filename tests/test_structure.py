import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax import InputError
from gdrl_jax.structure import (
    build_edges,
    by_block,
    find_superset_blocks,
    format_block_name,
    format_structure,
    group_latents_by_block,
    list_factor_names,
    parse_structure,
)

VIEWS = list("abcdefgh")
STRUCTURES = st.dictionaries(
    st.frozensets(st.sampled_from(VIEWS), min_size=1).map(format_block_name),
    st.integers(1, 4),
    min_size=1,
)


def test_parse_structure_returns_canonical_form():
    structure = parse_structure("b=1, RNA+protein=3,a=0")
    assert list(structure.items()) == [("protein+RNA", 3), ("b", 1)]
    assert format_structure(structure) == "protein+RNA=3,b=1"
    assert list_factor_names(structure) == [*(f"protein+RNA:{number}" for number in "123"), "b:1"]


@given(STRUCTURES)
def test_structure_round_trips_through_edges_and_text(structure):
    latents = group_latents_by_block(build_edges(structure, VIEWS), VIEWS)
    assert {block: len(indices) for block, indices in latents.items()} == structure
    assert parse_structure(format_structure(structure)) == structure


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("a+b", "Write it as"),
        ("a=1.5", "Write it as"),
        ("a+b=1,b+a=2", "twice"),
        ("a+a=1", "once"),
        ("a+=1", "once"),
        ({"a": -1}, "must be an integer"),
        ({"a": 0}, "no factor"),
    ],
)
def test_parse_structure_rejects_invalid_input(structure, message):
    with pytest.raises(InputError, match=message):
        parse_structure(structure)


def test_by_block_splits_last_axis():
    blocks = by_block(np.arange(6).reshape(2, 3), {"a+b": 2, "a": 1})
    assert blocks["a+b"].tolist() == [[0, 1], [3, 4]]
    assert blocks["a"].tolist() == [[2], [5]]


def test_find_superset_blocks_excludes_equal_and_overlapping_blocks():
    assert find_superset_blocks("a+b", ["a+b+c", "a+b", "a+c", "a"]) == ["a+b+c"]
