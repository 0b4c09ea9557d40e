from gdrl_jax.experiments.results import build_results_table
from gdrl_jax.report.text import describe_fit, describe_methods, format_table

VIEW_SUMMARY = {
    "held_out_r2": 0.9,
    "predicted_r2": -0.001,
    "treatment": "counts",
    "rows": 80,
    "empty_cells": 3,
}


def build_block_summary(views, is_stable):
    return {
        "views": views,
        "dim": 1,
        "evidence": {view: {"held_out_r2": 0.5} for view in views},
        "stability": {"stable": is_stable, "factors": {"factor": {"stable": is_stable}}},
    }


def build_multiview_summary(*blocks):
    return {"views": dict.fromkeys("ab", VIEW_SUMMARY), "blocks": blocks, "linear": False}


def test_format_table_aligns_columns():
    rows = [["a", "b", "c"], ["long", 100, "last"]]
    assert format_table(rows, left_aligned=(0, 2)) == "a       b  c\nlong  100  last"


def test_describe_fit_tabulates_blocks_and_lists_notes():
    summary = build_multiview_summary(
        build_block_summary(["a", "b"], is_stable=True), build_block_summary(["a"], is_stable=False)
    )
    summary |= {
        "linear": True,
        "why_linear": "too few rows",
        "unusual_rows": 2,
    }
    headline, table, notes = describe_fit(summary).split("\n\n")
    assert headline.startswith("Factors found: 2, of which views share 1.")
    assert table.splitlines() == [
        "block           factors  stable       a       b",
        "a+b                   1       1     50%     50%",
        "a                     1     0 *     50%       .",
        "by all factors                      90%     90%",
        "by other views                       0%      0%",
        "normalization                    counts  counts",
        "rows                                 80      80",
        "missing values                        3       3",
    ]
    fragments = ["linear: too few rows", "Not stable", "outliers: 2"]
    for note, fragment in zip(notes.splitlines(), fragments, strict=True):
        assert fragment in note


def test_describe_fit_without_shared_block_or_stability():
    summary = build_multiview_summary(build_block_summary(["a"], is_stable=None))
    headline, table = describe_fit(summary).split("\n\n")
    assert "share nothing" in headline
    assert table.splitlines()[1].split() == ["a", "1", "-", "50%", "."]


def test_describe_fit_lists_effects_of_single_view():
    block = {
        "dim": 1,
        "variance_explained": {"x:1": {"x": 0.25}},
        "effects": {"x:1": {"means": {"age": 0.5}, "noise": {}, "supported": False}},
    }
    summary = {"views": {"x": VIEW_SUMMARY}, "blocks": [block]}
    headline, table, normalization, note = describe_fit(summary).split("\n\n")
    assert (headline, normalization) == ("Factors found: 1.", "Normalization: counts.")
    assert table.splitlines()[1].split() == ["x:1", "25%", "'age'", "-"]
    assert note.endswith("from noise: x:1.")
    assert describe_fit(summary | {"blocks": []}).startswith("No factor found")


def test_describe_methods_averages_scores_and_counts_divergence():
    scores = [
        *[("ours", "mcc", 0.5), ("ours", "mcc", 0.7), ("ours", "diverged", 0)],
        *[("other", "diverged", 1), ("other", "diverged", 1)],
    ]
    rows = build_results_table(
        {"setting": "small", "method": method, "metric": metric, "value": value}
        for method, metric, value in scores
    )
    assert describe_methods(rows).splitlines() == [
        "setting  method             MCC  diverged",
        "small    ours    0.600 +- 0.141    0 of 1",
        "small    other                -    2 of 2",
    ]
