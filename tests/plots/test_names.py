from gdrl_jax.plots.names import shorten_structure_names, truncate_name


def test_truncate_name_removes_middle_and_control_characters():
    assert truncate_name("a\nb") == "a b"
    assert truncate_name("abcdefghijk", 6) == "abc…jk"


def test_shorten_structure_names_numbers_long_shared_blocks():
    long_block = "+".join(letter * 12 for letter in "abc")
    assert shorten_structure_names({"a": 1, long_block: 1}) == {
        "a": "a",
        "a:1": "a:1",
        long_block: "block 2 (3 views)",
        f"{long_block}:1": "block 2 (3 views):1",
    }
