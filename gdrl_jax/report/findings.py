"""The sentences that summarize a fit at the top of the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from gdrl_jax.model import Model
from gdrl_jax.plots import summary_tables

_MAX_BLOCK_COUNT = 4
_MAX_LABEL_COUNT = 3
_MAX_LIST_LENGTH = 6
_MIN_PRINTED_FRACTION = 0.001


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: `1 factor`, `2 factors`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str]) -> str:
    """Return `a, b and c`. A long list ends with the number of omitted names."""
    if len(names) > _MAX_LIST_LENGTH:
        shown_count = _MAX_LIST_LENGTH - 1
        names = [*names[:shown_count], f"{len(names) - shown_count} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_percentage(fraction: float) -> str:
    """Format a fraction of variance explained, which can be slightly negative on held-out rows."""
    if fraction < _MIN_PRINTED_FRACTION:
        return "under 0.1%"
    return f"{fraction:.1%}" if fraction < 0.095 else f"{fraction:.0%}"


def _format_percentage_range(fractions: Sequence[float]) -> str:
    low, high = format_percentage(min(fractions)), format_percentage(max(fractions))
    if low == high:
        return low
    return f"up to {high}" if min(fractions) < _MIN_PRINTED_FRACTION else f"{low} to {high}"


def build_headline(model: Model) -> str:
    """State the numbers of shared and private factors in one or two sentences."""
    factor_count, view_count = sum(model.blocks.values()), len(model.views)
    if view_count == 1:
        if not factor_count:
            return "No factor was found: this table is indistinguishable from independent noise."
        return f"This table has {format_count(factor_count, 'latent factor')}."

    blocks = summary_tables.get_block_summaries(model).values()
    shared_count = sum(block["dim"] for block in blocks if len(block["views"]) > 1)
    private_count = factor_count - shared_count
    private_verb = "is" if private_count == 1 else "are"
    private = f"{format_count(private_count, 'factor')} {private_verb} private to one table."
    if not shared_count:
        second_sentence = private if private_count else "No table has a private factor."
        return f"These {view_count} tables share no detectable factor. {second_sentence}"

    shared = format_count(shared_count, "latent factor")
    if view_count == 2:
        headline = f"These 2 tables share {shared}."
    else:
        shared_verb = "is" if shared_count == 1 else "are"
        headline = f"{shared} {shared_verb} shared by two or more of these {view_count} tables."
    return f"{headline} Another {private}" if private_count else headline


def list_findings(
    model: Model, best_factors: Mapping[str, Any], short_names: Mapping[str, str]
) -> list[str]:
    """List the main results of a fit, one or two sentences each.

    Args:
        model: A fitted model.
        best_factors: For each label, its most associated factor, from `find_best_factors`.
        short_names: The display name of each factor.
    """
    if len(model.views) == 1:
        model_findings = _describe_single_view(model)
    else:
        model_findings = [*_describe_shared_blocks(model), *_describe_stability(model)]
    return [*model_findings, *_describe_labels(best_factors, short_names)]


def _describe_shared_blocks(model: Model) -> list[str]:
    blocks = summary_tables.get_block_summaries(model)
    held_out_r2 = summary_tables.build_evidence_table(model, "held_out_r2")
    shared_r2 = held_out_r2[held_out_r2.count(axis=1) > 1]
    findings = []
    for name in shared_r2.sum(axis=1).nlargest(_MAX_BLOCK_COUNT).index:
        dimension, views = blocks[name]["dim"], blocks[name]["views"]
        if len(views) == len(model.views) and len(views) > 2:
            tables = f"All {len(views)} tables"
        else:
            tables = f"The tables {format_list(views)}"
        subject_and_verb = "It explains" if dimension == 1 else "They explain"
        r2_range = _format_percentage_range(list(shared_r2.loc[name].dropna()))
        findings.append(
            f"{tables} share {format_count(dimension, 'factor')}. "
            f"{subject_and_verb} {r2_range} of each table's variance."
        )
    if (omitted_count := len(shared_r2) - _MAX_BLOCK_COUNT) > 0:
        other_sets = format_count(omitted_count, "other set")
        findings.append(f"Weaker factors are shared by {other_sets} of tables.")
    isolated_views = list(shared_r2.columns[shared_r2.count() == 0])
    if len(shared_r2) and isolated_views:
        findings.append(f"No detectable factor is shared with {format_list(isolated_views)}.")
    if model.summary["settings"]["structure"]:
        findings.append(
            "These blocks were given, not estimated. The association tests show how well the data "
            "support them."
        )
    return findings


def _describe_stability(model: Model) -> list[str]:
    stability = summary_tables.build_stability_table(model)
    if stability.empty:
        return []
    if model.summary["linear"]:
        condition = "when a fifth of the samples is left out"
    else:
        condition = "across random restarts"
    stable_count, factor_count = int(stability["stable"].sum()), len(stability)
    if stable_count == factor_count:
        finding = f"Every factor is stable: it is reproduced {condition}."
    else:
        finding = (
            f"Stable factors, which are reproduced {condition}: {stable_count} of {factor_count}. "
            "Interpret the others with caution."
        )
    blocks = summary_tables.get_block_summaries(model).values()
    if unstable_block_count := sum(not block["stability"]["stable"] for block in blocks):
        finding += (
            f" In {unstable_block_count} of {format_count(len(model.blocks), 'block')}, the number "
            "of factors or the set of tables is uncertain."
        )
    return [finding]


def _describe_single_view(model: Model) -> list[str]:
    blocks = summary_tables.get_block_summaries(model)
    if not blocks:
        return []
    (block,) = blocks.values()
    (view,) = model.summary["views"].values()
    findings = [
        f"The factors explain {view['held_out_r2']:z.0%} of its variance in held-out samples."
    ]
    effects = block["effects"].items()
    if noise_only := [name for name, effect in effects if effect["noise"] and not effect["means"]]:
        findings.append(f"Only the noise scale depends on {format_list(noise_only)}.")
    if unsupported := [name for name, effect in effects if not effect["supported"]]:
        findings.append(
            f"Kept as requested, but hard to distinguish from noise: {format_list(unsupported)}."
        )
    return findings


def _describe_labels(best_factors: Mapping[str, Any], short_names: Mapping[str, str]) -> list[str]:
    associated_labels = [label for label, best in best_factors.items() if best["clear"]]
    if best_factors and not associated_labels:
        return ["No label is clearly associated with any factor."]
    associated_labels.sort(key=lambda label: -best_factors[label]["r2"])
    findings = []
    for label in associated_labels[:_MAX_LABEL_COUNT]:
        best = best_factors[label]
        finding = (
            f"The label {label} is associated with the factor {short_names[best['factor']]}, "
            f"and explains {best['r2']:.0%} of its variance."
        )
        if source := best["column_of"]:
            finding += (
                f" It is itself a column of {source['view']}, so this is not independent evidence."
            )
        findings.append(finding)
    return findings
