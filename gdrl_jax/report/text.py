"""Plain-text summaries of a fit and of an experiment's results."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from gdrl_jax.errors import format_names
from gdrl_jax.structure import format_block_name, sort_blocks

# Values of the column `setting`, which state the block dimensions that a method was given.
NO_DIMS = "no dims"
TRUE_DIMS = "true dims"

# Column headers by metric.
MCC_LABELS = {"mcc": "MCC", "mcc_spearman": "Spearman", "mcc_within_domains": "MCC within domains"}
_CLASSIFIER_LABELS = {
    "top1": "top-1",
    "log_loss": "log-loss",
    "validation_top1": "validation top-1",
}
_COUNT_LABELS = {"exact": "exact factor count", "diverged": "diverged"}
_R2_LABELS = {
    "equivalence": "equivalence R2",
    "equivalence_given_above": "given supersets",
    "independence": "independence R2",
}

# The last rows of a multi-view table: the label, the key in a view's summary, and the format.
_VIEW_STATISTICS = (
    ("by all factors", "held_out_r2", "z.0%"),
    ("by other views", "predicted_r2", "z.0%"),
    ("likelihood", "likelihood", ""),
    ("normalization", "treatment", ""),
    ("rows", "rows", ""),
    ("missing values", "empty_cells", ""),
)


def format_table(rows: Sequence[Sequence[object]], left_aligned: Collection[int] = (0,)) -> str:
    """Format `rows` as a table. Columns are right-aligned, except at the indices `left_aligned`."""
    entries = [[str(entry) for entry in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*entries, strict=True)]
    format_specs = [
        f"<{width}" if index in left_aligned else f">{width}" for index, width in enumerate(widths)
    ]
    lines = ("  ".join(map(format, row, format_specs, strict=True)) for row in entries)
    return "\n".join(line.rstrip() for line in lines)


def _describe_single_view_fit(summary: Mapping[str, Any]) -> str:
    (view,) = summary["views"]
    if not summary["blocks"]:
        return f"No factor found: nothing in {view!r} is distinguishable from independent noise."
    (block,) = summary["blocks"]

    rows = [["factor", "variance", "affects the mean of", "affects the noise of"]]
    for factor, effects in block["effects"].items():
        variance_explained = f"{block['variance_explained'][factor][view]:.0%}"
        mean_columns = format_names(effects["means"]) or "-"
        noise_columns = format_names(effects["noise"]) or "-"
        rows.append([factor, variance_explained, mean_columns, noise_columns])
    paragraphs = [f"Factors found: {block['dim']}.", format_table(rows, left_aligned=(0, 2, 3))]

    normalization = summary["views"][view]["treatment"]
    if normalization != "plain":
        paragraphs.append(f"Normalization: {normalization}.")
    weak = [factor for factor, effects in block["effects"].items() if not effects["supported"]]
    if weak:
        paragraphs.append(
            f"Kept as requested, but not distinguishable from noise: {', '.join(weak)}."
        )
    return "\n\n".join(paragraphs)


def _format_stable_count(block: Mapping[str, Any]) -> str:
    """Format the number of stable factors, with an asterisk if the block itself is unstable."""
    stability = block["stability"]
    is_stable = [factor["stable"] for factor in stability["factors"].values()]
    if None in is_stable:
        return "-"
    return f"{sum(is_stable)}" if stability["stable"] else f"{sum(is_stable)} *"


def _format_block_table(summary: Mapping[str, Any]) -> str:
    views = summary["views"]
    rows = [["block", "factors", "stable", *views]]
    for block in summary["blocks"]:
        held_out_r2 = [
            f"{block['evidence'][view]['held_out_r2']:z.0%}" if view in block["views"] else "."
            for view in views
        ]
        name = format_block_name(block["views"])
        rows.append([name, block["dim"], _format_stable_count(block), *held_out_r2])
    for label, key, format_spec in _VIEW_STATISTICS:
        if entries := [format(view[key], format_spec) for view in views.values() if key in view]:
            rows.append([label, "", "", *entries])
    return format_table(rows)


def _list_fit_notes(summary: Mapping[str, Any]) -> list[str]:
    notes = []
    if summary["linear"]:
        notes.append(f"The model is linear: {summary['why_linear']}.")
    if any(block["stability"]["stable"] is False for block in summary["blocks"]):
        notes.append("* Not stable: other runs often found this block smaller, or in other views.")
    if outlier_count := summary.get("unusual_rows"):
        notes.append(f"Rows marked as outliers: {outlier_count}.")
    return notes


def describe_fit(summary: Mapping[str, Any]) -> str:
    """Describe a fit from its `Model.summary`.

    For several views, list each block with the held-out variance that it explains in each view.
    For a single view, list each factor with the columns that it affects.
    """
    if len(summary["views"]) == 1:
        return _describe_single_view_fit(summary)
    factor_count = sum(block["dim"] for block in summary["blocks"])
    shared_count = sum(block["dim"] for block in summary["blocks"] if len(block["views"]) > 1)
    if shared_count:
        headline = f"Factors found: {factor_count}, of which views share {shared_count}."
    else:
        headline = (
            "These views share nothing that the rows can show. "
            f"Private factors found: {factor_count}."
        )
    paragraphs = [f"{headline} Held-out variance explained:", _format_block_table(summary)]
    if notes := _list_fit_notes(summary):
        paragraphs.append("\n".join(notes))
    return "\n\n".join(paragraphs)


def select_final_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a results table that have no `step`, and so score a finished run."""
    return results[pd.to_numeric(results["step"]).isna()]


def _select_values(results: pd.DataFrame, metric: str, block: str = "") -> pd.Series:
    """Return the values of `metric` by seed. The default `block` selects those of entire runs."""
    rows = results[(results["metric"] == metric) & (results["block"] == block)]
    return rows.set_index("seed")["value"]


def _format_mean_and_std(values: pd.Series) -> str:
    if values.empty:
        return "-"
    if len(values) == 1:
        return f"{values.mean():.3f}"
    return f"{values.mean():.3f} +- {values.std():.3f}"


def _format_r2_scores(results: pd.DataFrame, block: str = "") -> list[str]:
    return [_format_mean_and_std(_select_values(results, metric, block)) for metric in _R2_LABELS]


def describe_recovery(results: pd.DataFrame, is_structure_given: bool = False) -> str:
    """Tabulate the true and the estimated dimension of each block, with its scores.

    Args:
        results: The results table of one method on one data set.
        is_structure_given: Whether the method was given the true dimensions.
    """
    diverged = _select_values(results, "diverged")
    exact = _select_values(results, "exact")  # only for the seeds that did not diverge
    dims_header = "given, by seed" if is_structure_given else "found, by seed"
    rows = [["block", "true dim", dims_header, *_R2_LABELS.values()]]
    for block in sort_blocks(set(results["block"]) - {""}):
        true_dim = _select_values(results, "true_dim", block).max()
        dims = _select_values(results, "found_dim", block).reindex(exact.index, fill_value=0)
        dims_text = " ".join(
            f"{dims[seed]:.0f}" if seed in dims else "-" for seed in diverged.index
        )
        rows.append([block, f"{true_dim:.0f}", dims_text, *_format_r2_scores(results, block)])
    rows.append(["mean", "", "", *_format_r2_scores(results)])
    if is_structure_given:
        conclusion = f"The structure was given to all {len(diverged)} seeds"
    else:
        conclusion = f"Exact structure in {exact.sum():.0f} of {len(diverged)} seeds"
    return f"{format_table(rows)}\n\n{conclusion}; {diverged.sum():.0f} diverged."


def _describe_scorer_agreement(results: pd.DataFrame) -> str:
    """Compare the paper's MLP scorer with the default scorer, on the runs that have both."""
    keys = ["dataset", "method", "setting", "seed", "block"]
    scores = results.pivot_table("value", keys, "metric")
    differences = (scores["equivalence_mlp"] - scores["equivalence"]).dropna().abs()
    is_run_mean = differences.index.get_level_values("block") == ""
    return (
        f"Runs also scored with the paper's MLP scorer: {is_run_mean.sum()}. It differs from the "
        f"default scorer by at most {differences[is_run_mean].max():.4f} on a run, and "
        f"{differences[~is_run_mean].max():.4f} on a single block."
    )


def _format_trial_scores(trial_rows: pd.DataFrame, blocks: Sequence[str]) -> list[str]:
    """Format the scores of one method and setting."""
    block_means = [_select_values(trial_rows, "equivalence", block).mean() for block in blocks]
    diverged = _select_values(trial_rows, "diverged")
    exact_count = _select_values(trial_rows, "exact").sum()
    is_structure_estimated = trial_rows["setting"].iloc[0] == NO_DIMS
    return [
        *("-" if pd.isna(mean) else f"{mean:.3f}" for mean in block_means),
        *_format_r2_scores(trial_rows),
        f"{exact_count:.0f} of {len(diverged)}" if is_structure_estimated else "",
        f"{diverged.sum():.0f} of {len(diverged)}",
    ]


def describe_comparison(results: pd.DataFrame) -> str:
    """Tabulate multi-view results: a table per data set, with a row per method and setting."""
    final_rows = select_final_rows(results)
    paragraphs = []
    for dataset, dataset_rows in final_rows.groupby("dataset", sort=False):
        equivalence_rows = dataset_rows[dataset_rows["metric"] == "equivalence"]
        blocks = sort_blocks(set(equivalence_rows["block"]) - {""})
        rows = [[dataset, "", *blocks, *_R2_LABELS.values(), "exact", "diverged"]]
        trials = dataset_rows.groupby(["method", "setting"], sort=False)
        for (method, setting), trial_rows in trials:
            rows.append([str(method), str(setting), *_format_trial_scores(trial_rows, blocks)])
        paragraphs.append(format_table(rows, left_aligned=(0, 1)))
    if (final_rows["metric"] == "equivalence_mlp").any():
        paragraphs.append(_describe_scorer_agreement(final_rows))
    return "\n\n".join(paragraphs)


def _format_metric(results: pd.DataFrame, metric: str) -> str:
    values = results["value"][results["metric"] == metric]
    if metric in _COUNT_LABELS and not values.empty:
        return f"{values.sum():.0f} of {len(values)}"
    return _format_mean_and_std(values)


def describe_methods(results: pd.DataFrame) -> str:
    """Tabulate single-view or classification results, with a row per setting and method."""
    labels = MCC_LABELS | _CLASSIFIER_LABELS | _COUNT_LABELS
    metrics = [metric for metric in labels if metric in set(results["metric"])]
    rows = [["setting", "method", *(labels[metric] for metric in metrics)]]
    for (setting, method), method_rows in results.groupby(["setting", "method"], sort=False):
        entries = [_format_metric(method_rows, metric) for metric in metrics]
        rows.append([str(setting), str(method), *entries])
    return format_table(rows, left_aligned=(0, 1))
