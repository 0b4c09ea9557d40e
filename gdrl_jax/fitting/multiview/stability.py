"""Agreement of the selected factors with those of other restarts or folds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.structure import Structure, by_block, list_factor_names

_MIN_AGREEMENT = 0.8  # the correlation from which another run has reproduced a factor
_MIN_STABLE_FRACTION = 0.6  # of the other runs, which must reproduce it


class BlockFactors(NamedTuple):
    """The factors of one run."""

    blocks: Structure
    values: np.ndarray  # [rows, factors]


def _normalize_columns(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(0)
    return x / np.maximum(np.linalg.norm(x, axis=0), 1e-12)


def _compute_overlap(selected: np.ndarray, other: np.ndarray) -> float:
    """Return the mean canonical correlation, counting 0 for each dimension that `other` lacks."""
    left, right = (np.linalg.qr(_normalize_columns(x)).Q for x in (selected, other))
    return float(np.linalg.svdvals(left.T @ right).sum() / selected.shape[1])


def _summarize_agreements(agreements: Sequence[float]) -> dict[str, Any]:
    if not agreements:
        return {"found": None, "agreement": None, "stable": None}
    fraction = float(np.mean(np.greater_equal(agreements, _MIN_AGREEMENT)))
    return {
        "found": fraction,
        "agreement": min(float(np.mean(agreements)), 1),
        "stable": fraction >= _MIN_STABLE_FRACTION,
    }


def compute_stability(
    selected: BlockFactors, others: Sequence[BlockFactors]
) -> dict[str, dict[str, Any]]:
    """Return the summary of each block and each factor by name. A block must keep its views."""
    other_blocks, summaries = [by_block(run.values, run.blocks) for run in others], {}
    for block, x in by_block(selected.values, selected.blocks).items():
        overlaps = [_compute_overlap(x, run[block]) if block in run else 0 for run in other_blocks]
        summaries[block] = _summarize_agreements(overlaps)
    normalized = _normalize_columns(selected.values)
    best = [abs(normalized.T @ _normalize_columns(x.values)).max(1, initial=0) for x in others]
    for index, name in enumerate(list_factor_names(selected.blocks)):
        summaries[name] = _summarize_agreements([run[index] for run in best])
    return summaries
