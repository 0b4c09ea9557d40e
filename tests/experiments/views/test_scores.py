import numpy as np
import pytest

from gdrl_jax.experiments.results import build_results_table
from gdrl_jax.experiments.views.scores import score_blocks

SHARED, PRIVATE = np.random.default_rng(0).normal(size=(2, 20_000, 2))
TRUE_FACTORS = {"a+b": SHARED, "a": PRIVATE}


def compute_scores(estimated):
    rows = build_results_table(score_blocks(estimated, TRUE_FACTORS))
    return rows.set_index(["metric", "block"]).value


def test_private_block_rotated_by_shared_block_is_only_conditionally_equivalent():
    complex_private = PRIVATE @ [1, 1j]
    rotated = (complex_private * np.exp(0.7j * SHARED[:, 0]))[:, None].view(float)
    scores = compute_scores({"a+b": SHARED, "a": rotated})
    assert scores["equivalence", "a"] == pytest.approx(np.exp(-(0.7**2)), abs=0.04)
    assert scores["equivalence_given_above", "a"] > 0.97
    assert scores["independence", "a"] > 0.98


def test_missing_block_scores_zero():
    scores = compute_scores({"a+b": SHARED})
    assert scores["exact", ""] == scores["found_dim", "a"] == 0
    assert scores["equivalence", "a"] == scores["equivalence_given_above", "a"] == 0
    assert scores["equivalence", ""] == pytest.approx(0.5, abs=0.01)
    assert "independence" not in scores.index.get_level_values("metric")
