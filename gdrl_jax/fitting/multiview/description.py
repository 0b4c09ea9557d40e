"""The summary of a generative model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gdrl_jax.fitting import summary
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.multiview.held_out import HeldOutRun
from gdrl_jax.fitting.multiview.leakage import compute_predictability
from gdrl_jax.fitting.multiview.stability import BlockFactors, compute_stability
from gdrl_jax.fitting.preprocessing.variance_explained import (
    HeldOutScores,
    MaskedMatrix,
    compute_held_out_r2,
)
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.linalg.ridge import solve_ridge
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.nn.factor_networks import apply_decoder
from gdrl_jax.stats.agreement import AssociationTestResult, run_association_test
from gdrl_jax.stats.eigenvalues import count_significant_eigenvalues
from gdrl_jax.structure import Structure, by_block, get_block_views, list_factor_names

type Columns = Mapping[str, MaskedMatrix]


def _fit_alignment(run: HeldOutRun, factors: np.ndarray) -> np.ndarray:
    """Return the linear map from the factors of `run` to `factors`, from its training rows."""
    x = run.factors[~run.is_held]
    return solve_ridge(x.T @ x, x.T @ factors[~run.is_held], 1e-3)


def _test_shared_blocks(
    structure: Structure,
    features: ViewFeatures,
    runs: Sequence[HeldOutRun],
    alignments: Sequence[np.ndarray],
) -> dict[str, dict[str, AssociationTestResult]]:
    """Test, on held-out rows, each view's estimate of a block against that of its other views."""
    is_held = np.any([run.is_held for run in runs], 0)
    present = {name: view.columns.present & is_held for name, view in features.views.items()}
    estimates = {}
    for view in features.views:
        estimate = np.zeros((len(is_held), sum(structure.values())))
        for run, alignment in zip(runs, alignments, strict=True):
            estimate[run.is_held] = run.from_view[view] @ alignment
        estimates[view] = by_block(estimate * present[view][:, None], structure)
    tests: dict[str, dict[str, AssociationTestResult]] = {}
    for block in structure.keys() - features.views.keys():
        for view in get_block_views(block):
            others = [other for other in get_block_views(block) if other != view]
            rows = present[view] & np.any([present[other] for other in others], 0)
            combined = np.sum([estimates[other][block][rows] for other in others], 0)
            tests.setdefault(block, {})[view] = run_association_test(
                estimates[view][block][rows], combined, features.groups[rows], len(runs) > 1
            )
    return tests


def describe_blocks(
    model: GenerativeModel,
    factors: np.ndarray,
    features: ViewFeatures,
    runs: Sequence[HeldOutRun],
    alternatives: Sequence[BlockFactors],
) -> list[dict[str, Any]]:
    """Return the section `blocks` of the summary.

    Args:
        model: The selected model.
        factors: Its `[sample rows, factors]` posterior means.
        features: The standardized views of the sample.
        runs: Models that hold out disjoint rows.
        alternatives: The factors of other restarts or folds, to measure stability by.
    """
    structure, views = model.structure, features.views
    columns = {name: view.columns for name, view in views.items()}
    alignments = [_fit_alignment(run, factors) for run in runs]
    splits = [
        HeldOutScores(run.factors @ x, run.is_held) for run, x in zip(runs, alignments, strict=True)
    ]
    tests = _test_shared_blocks(structure, features, runs, alignments)
    stability = compute_stability(BlockFactors(structure, factors), alternatives)
    blocks = summary.describe_blocks(structure, factors, columns)
    blocks = summary.add_block_tests(blocks, columns, splits, tests, stability)

    for (block, x), block_summary in zip(by_block(factors, structure).items(), blocks, strict=True):
        if block in views:
            predictability = compute_predictability(features, block, x)
            names = list_factor_names({block: structure[block]})
            block_summary["predictability"] = dict(zip(names, predictability.tolist(), strict=True))
    return blocks


def describe_views(
    model: GenerativeModel, data: FitData, columns: Columns, runs: Sequence[HeldOutRun]
) -> dict[str, Any]:
    """Return the section `views` of the summary. Its `predicted_r2` is that of the decoder."""
    view_summaries = {}
    decoded = [apply_decoder(run.model.layer.decoder, run.factors) for run in runs]
    for index, (view, table) in enumerate(data.aligned.tables.items()):
        width = max(x.shape[2] for x in decoded)
        explained, predicted = [], []
        for run, scores in zip(runs, decoded, strict=True):
            padding = (0, 0), (0, width - scores.shape[2])
            from_others = apply_decoder(run.model.layer.decoder, run.from_others[view])[index]
            explained.append(HeldOutScores(np.pad(scores[index], padding), run.is_held))
            predicted.append(explained[-1]._replace(held_scores=np.pad(from_others, padding)))
        held_out_r2, predicted_r2 = (
            compute_held_out_r2(columns[view], splits, [np.arange(width)]).item()
            for splits in (explained, predicted)
        )
        measurement, row_indices = model.measurements[view], data.aligned.row_indices[view]
        missing_counts = table.count_missing()[row_indices[row_indices >= 0]]
        names = np.array(table.get_column_names(), object)
        view_summaries[view] = {
            "rows": len(missing_counts),
            "columns": len(measurement.bias),
            "empty_cells": int(missing_counts.sum()),
            "likelihood": measurement.likelihood.name,
            "treatment": measurement.treatment,
            "softened_columns": list(
                names[measurement.column_mask & (measurement.treatment == "tails")]
            ),
            "ignored_columns": list(names[~measurement.column_mask]),
            "held_out_r2": held_out_r2,
            "predicted_r2": predicted_r2,
        }
    return view_summaries


def list_uncorrelated_view_notes(columns: Columns) -> list[str]:
    """Return a note for each view whose columns are no more correlated than independent ones."""
    notes = []
    for view, matrix in columns.items():
        x = matrix.values[:, matrix.values.any(0)][matrix.present]
        row_count, column_count = x.shape
        if 1 < column_count < row_count and not count_significant_eigenvalues(
            row_count * compute_pca(x, 1).variances, row_count, column_count
        ):
            notes.append(
                f"View {view!r}: its columns are uncorrelated, as principal components are, so it "
                "can share factors with other views but can have no private ones."
            )
    return notes
