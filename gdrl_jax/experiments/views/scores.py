"""Scores of estimated blocks against the true blocks, as records for `results.csv`.

The arguments `estimated` and `true` map block names to `[rows, dim]` factors. A record whose
`block` is empty holds the mean over blocks.
"""

from collections.abc import Iterator, Mapping
from typing import SupportsFloat

import numpy as np

from gdrl_jax import metrics
from gdrl_jax.batch import Views
from gdrl_jax.experiments.results import Record
from gdrl_jax.intersections.plan import Part
from gdrl_jax.metrics.regression import Scorer
from gdrl_jax.structure import find_superset_blocks, sort_blocks


def _build_records(metric: str, block_scores: Mapping[str, SupportsFloat]) -> list[Record]:
    """Return a record for each block, then one for their mean."""
    values = {block: float(score) for block, score in block_scores.items()}
    if values:
        values[""] = float(np.mean(list(values.values())))
    return [{"block": block, "metric": metric, "value": value} for block, value in values.items()]


def score_equivalence(
    estimated: Views, true: Views, metric: str = "equivalence", scorer: Scorer = metrics.r2
) -> list[Record]:
    """Score each true block against its estimate. A block that was not estimated scores 0."""
    block_scores: dict[str, SupportsFloat] = dict.fromkeys(true, 0.0)
    for block in true:
        if block in estimated:
            block_scores[block] = metrics.equivalence(estimated[block], true[block], scorer=scorer)
    return _build_records(metric, block_scores)


def score_independence(estimated: Views) -> list[Record]:
    """Score the independence of each estimated block from all the others."""
    block_scores = {}
    for block, factors in estimated.items():
        other_factors = [estimated[other] for other in estimated if other != block]
        if other_factors:
            block_scores[block] = metrics.independence(factors, np.hstack(other_factors))
    return _build_records("independence", block_scores)


def _score_conditional_equivalence(estimated: Views, true: Views) -> list[Record]:
    """Score equivalence given the true blocks whose views are a strict superset of the block's."""
    block_scores: dict[str, SupportsFloat] = {}
    for block in true:
        superset_blocks = find_superset_blocks(block, true)
        if superset_blocks and block in estimated:
            condition = np.hstack([true[superset] for superset in superset_blocks])
            block_scores[block] = metrics.equivalence(estimated[block], true[block], condition)
        elif superset_blocks:
            block_scores[block] = 0.0
    return _build_records("equivalence_given_above", block_scores)


def score_blocks(estimated: Views | None, true: Views) -> Iterator[Record]:
    """Yield every score of a finished run. `estimated` is None if the run diverged."""
    yield {"metric": "diverged", "value": float(estimated is None)}
    if estimated is None:
        return
    true_dims = {block: factors.shape[1] for block, factors in true.items()}
    estimated_dims = {block: factors.shape[1] for block, factors in estimated.items()}
    yield {"metric": "exact", "value": float(estimated_dims == true_dims)}
    for block in sort_blocks({*true, *estimated}):
        yield {"block": block, "metric": "true_dim", "value": true_dims.get(block, 0)}
        yield {"block": block, "metric": "found_dim", "value": estimated_dims.get(block, 0)}
    yield from score_equivalence(estimated, true)
    yield from score_independence(estimated)
    yield from _score_conditional_equivalence(estimated, true)


def score_parts(parts: Mapping[Part, np.ndarray], true: Views) -> Iterator[Record]:
    """Score the iterative algorithm's parts. Each is named by its blocks, joined by spaces."""
    for part, factors in parts.items():
        score = metrics.equivalence(factors, np.hstack([true[block] for block in part]))
        yield {"block": " ".join(part), "metric": "part_equivalence", "value": float(score)}
