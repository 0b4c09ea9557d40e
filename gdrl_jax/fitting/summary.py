"""The sections of `Model.summary`. Their keys are a documented output: `summary.json`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gdrl_jax.fitting.preprocessing.variance_explained import (
    HeldOutScores,
    MaskedMatrix,
    compute_held_out_r2,
)
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.runtime.versions import get_versions
from gdrl_jax.stats.agreement import AssociationTestResult
from gdrl_jax.structure import (
    Structure,
    by_block,
    format_block_name,
    get_block_views,
    list_factor_names,
)

_DIVERGENCE_THRESHOLD = 1e29  # training replaces a NaN log-likelihood with -1e30


def describe_run(
    settings: Settings, seed: int, groups: Any, arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the sections `settings` and `versions`. `arguments` are further ones of `fit`."""
    effective_settings = {
        **dataclasses.asdict(settings),
        "seed": int(seed),
        "grouped": groups is not None,
        **arguments,
        "hyper": {**settings.defaults, **settings.hyper},
    }
    return {"settings": effective_settings, "versions": get_versions()}


def describe_training(
    metric_name: str, step_count: int, curves: Mapping[str, Any], selected_run: str
) -> dict[str, Any]:
    """Return the section `training`.

    Args:
        metric_name: The quantity that the curves show.
        step_count: The number of updates in a run.
        curves: For each run, the metric at evenly spaced steps. A diverged value becomes None.
        selected_run: The key in `curves` of the run that was kept.
    """
    rounded_curves = {
        run: [_round_metric(value) for value in curve] for run, curve in curves.items()
    }
    return {
        "measure": metric_name,
        "steps": step_count,
        "kept": selected_run,
        "curves": rounded_curves,
    }


def _round_metric(value: float) -> float | None:
    return float(f"{value:.6g}") if abs(value) < _DIVERGENCE_THRESHOLD else None


def describe_blocks(
    blocks: Structure, factors: np.ndarray, views: Mapping[str, MaskedMatrix]
) -> list[dict[str, Any]]:
    """Return the section `blocks`, with the variance that each factor explains linearly.

    Args:
        blocks: Each block's dimension.
        factors: `[rows, factors]`, each of variance 1.
        views: Each view's standardized columns, in the same rows.
    """
    fractions = {view: matrix.compute_variance_fractions(factors) for view, matrix in views.items()}
    factor_indices = {factor: index for index, factor in enumerate(list_factor_names(blocks))}
    block_summaries = []
    for block, dimension in blocks.items():
        block_views = get_block_views(block)
        variance_explained = {
            factor: {view: float(fractions[view][factor_indices[factor]]) for view in block_views}
            for factor in list_factor_names({block: dimension})
        }
        block_summaries.append(
            {"views": block_views, "dim": dimension, "variance_explained": variance_explained}
        )
    return block_summaries


def add_block_tests(
    block_summaries: list[dict[str, Any]],
    views: Mapping[str, MaskedMatrix],
    splits: Sequence[HeldOutScores],
    association_tests: Mapping[str, Mapping[str, AssociationTestResult]],
    stability: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """Return the section `blocks` with held-out R2, association tests and stability added.

    Args:
        block_summaries: The result of `describe_blocks`.
        views: Each view's standardized columns.
        splits: The factors of all rows, for each held-out split.
        association_tests: The test of each view of each shared block.
        stability: The agreement with other runs, by block name and by factor name.
    """
    blocks = {format_block_name(summary["views"]): summary["dim"] for summary in block_summaries}
    r2 = {view: _compute_r2_by_name(matrix, splits, blocks) for view, matrix in views.items()}
    extended_summaries = []
    for block, block_summary in zip(blocks, block_summaries, strict=True):
        factors = list(block_summary["variance_explained"])
        view_tests = {view: {"held_out_r2": r2[view][block]} for view in block_summary["views"]}
        for view, test in association_tests.get(block, {}).items():
            view_tests[view] |= test._asdict()
        factor_r2 = {factor: {view: r2[view][factor] for view in views} for factor in factors}
        factor_stability = {factor: stability[factor] for factor in factors}
        extended_summaries.append(
            {
                **block_summary,
                "held_out_variance_explained": factor_r2,
                "evidence": view_tests,
                "stability": stability[block] | {"factors": factor_stability},
            }
        )
    return extended_summaries


def _compute_r2_by_name(
    view: MaskedMatrix, splits: Sequence[HeldOutScores], blocks: Structure
) -> dict[str, float]:
    """Return the held-out R2 of `view` from each single factor, and from each block."""
    factor_names = list_factor_names(blocks)
    indices = np.arange(len(factor_names))
    index_sets = dict(zip(factor_names, indices[:, None], strict=True)) | by_block(indices, blocks)
    r2 = compute_held_out_r2(view, splits, list(index_sets.values()))
    return dict(zip(index_sets, r2.tolist(), strict=True))
