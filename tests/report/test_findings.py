from types import SimpleNamespace

import pytest
from support.plots import copy_model, load_saved_study

from gdrl_jax.report import findings


def make_multiview_model(structure, views, held_out_r2=0.2):
    """Return a stand-in for a model with a given structure, in which the last block is unstable."""
    blocks = [
        {
            "views": name.split("+"),
            "dim": dimension,
            "evidence": {view: {"held_out_r2": held_out_r2} for view in name.split("+")},
            "stability": {
                "stable": name != list(structure)[-1],
                "factors": {f"{name}:1": {"stable": name != list(structure)[-1]}},
            },
        }
        for name, dimension in structure.items()
    ]
    summary = {"blocks": blocks, "linear": False, "settings": {"structure": structure}}
    return SimpleNamespace(
        blocks=structure, views=list(views), summary=summary, require_full_format=lambda _: None
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [("", ""), ("a", "a"), ("abc", "a, b and c"), ("abcdefg", "a, b, c, d, e and 2 more")],
)
def test_format_list(names, expected):
    assert findings.format_list(list(names)) == expected


@pytest.mark.parametrize(
    ("fraction", "expected"), [(-0.01, "under 0.1%"), (0.094, "9.4%"), (0.096, "10%")]
)
def test_format_percentage(fraction, expected):
    assert findings.format_percentage(fraction) == expected


@pytest.mark.parametrize(
    ("structure", "views", "expected"),
    [
        ({"a+b": 1}, "ab", "These 2 tables share 1 latent factor."),
        (
            {"a+b": 2, "c": 1},
            "abc",
            "2 latent factors are shared by two or more of these 3 tables. "
            "Another 1 factor is private to one table.",
        ),
        (
            {"a": 2},
            "ab",
            "These 2 tables share no detectable factor. 2 factors are private to one table.",
        ),
    ],
)
def test_build_headline_counts_shared_and_private_factors(structure, views, expected):
    assert findings.build_headline(make_multiview_model(structure, views)) == expected


def test_list_findings_reports_omitted_blocks_isolated_views_and_instability():
    structure = dict.fromkeys(["a+b", "a+c", "a+d", "b+c", "b+d"], 1)
    sentences = findings.list_findings(make_multiview_model(structure, "abcde"), {}, {})
    assert sentences[0].endswith("share 1 factor. It explains 20% of each table's variance.")
    assert sentences[4] == "Weaker factors are shared by 1 other set of tables."
    assert sentences[5] == "No detectable factor is shared with e."
    assert sentences[6].startswith("These blocks were given")
    assert "across random restarts: 4 of 5." in sentences[7] and "In 1 of 5 blocks" in sentences[7]


def test_list_findings_reports_block_of_all_views():
    sentences = findings.list_findings(make_multiview_model({"a+b+c": 2}, "abc"), {}, {})
    assert sentences[0].startswith("All 3 tables share 2 factors. They explain")


def test_list_findings_reports_noise_only_and_unsupported_factors():
    model = copy_model(load_saved_study("format5/table").model)
    model.summary["blocks"][0]["effects"] = {
        "a:1": {"means": {}, "noise": {"a0": 0.5}, "supported": True},
        "a:2": {"means": {"a1": 0.1}, "noise": {}, "supported": False},
    }
    best_factors = {"age": {"factor": "a:1", "r2": 0.01, "clear": False, "column_of": None}}
    assert findings.list_findings(model, best_factors, {})[1:] == [
        "Only the noise scale depends on a:1.",
        "Kept as requested, but hard to distinguish from noise: a:2.",
        "No label is clearly associated with any factor.",
    ]
