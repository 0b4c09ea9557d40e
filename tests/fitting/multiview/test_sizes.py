"""The search for the number of latents, on candidates with given costs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdrl_jax.fitting.multiview import sizes
from gdrl_jax.fitting.multiview.rounds import Start
from gdrl_jax.fitting.multiview.validation import Candidate, select_candidate

GROUPS = np.arange(100)


def build_candidate(rates, row_costs):
    covariance = np.diag(np.exp(-2 * np.array(rates)))
    return Candidate({}, len(rates), row_costs + 0.0 * GROUPS, covariance, None, None)


def run_search(rates, compute_cost):
    """Return the selected size and all sizes tried. `compute_cost` takes a size and a round."""
    counts = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizes, "select_strongest_axes", lambda _, count: Start({}, count))
        patch.setattr(sizes, "add_latent", lambda _, count: Start({}, count + 1))
        search = sizes.search_size(build_candidate(rates, compute_cost(len(rates), 0)), GROUPS)
        trial = next(search)
        while not trial.result:
            counts.append(count := trial.start.latent_count)
            trial = search.send(build_candidate(rates[:count], compute_cost(count, len(counts))))
    return trial.result.latent_count, counts


def test_search_removes_weak_directions_at_once():
    result = run_search([3, 3, 3, 0.2, 0.1, 0.1], lambda count, _: 10 * abs(count - 3))
    assert result == (3, [3, 2, 4])


def test_search_doubles_its_step_while_removals_succeed():
    assert run_search([1] * 15, lambda count, _: 10 * abs(count - 2))[1][:5] == [14, 13, 11, 7, 1]


def test_search_recovers_factor_that_early_rounds_underfit():
    def compute_cost(count, round_index):
        return abs(count - (3 if round_index < 3 else 4)) - 0.1 * round_index

    assert run_search([3, 3, 3, 1, 0.1, 0.1], compute_cost)[0] == 4


def test_search_recovers_weak_factor_although_the_others_are_decisive():
    def compute_cost(count, round_index):
        return 10 * abs(count - 3) if round_index < 3 else 5 * abs(count - 4) - 5

    assert run_search([3, 3, 3, 0.2, 0.1, 0.1], compute_cost)[0] == 4


def test_search_adds_no_factor_whose_gain_is_insignificant():
    noise = np.random.default_rng(0).normal(size=100)

    def compute_cost(count, _):  # a fourth latent gains about two standard errors
        return noise - noise.mean() - 0.2 if count == 4 else 10.0 * abs(count - 3)

    assert run_search([3, 3, 3, 0.2, 0.1, 0.1], compute_cost) == (3, [3, 2, 4])


def test_search_does_not_mistake_longer_training_for_a_factor():
    def compute_cost(count, round_index):
        return 2 * max(3 - count, 0) + 0.3 * count - 0.5 * round_index

    assert run_search([3, 3, 3, 0.2, 0.1, 0.1], compute_cost) == (3, [3, 2, 4, 3])


@given(st.lists(st.floats(0.1, 4), min_size=1, max_size=15), st.data())
def test_search_finds_minimum_of_convex_cost(rates, data):
    expected = data.draw(st.integers(1, len(rates)))
    rates = sorted(rates, reverse=True)
    selected, _ = run_search(rates, lambda count, _: 20 * max(expected - count, 0) + count)
    assert selected == expected


@pytest.mark.parametrize(("gain", "expected"), [(0.05, 1), (0.2, 2), (np.inf, 2)])
def test_select_candidate_requires_gain_of_one_standard_error(gain, expected):
    noise = np.random.default_rng(0).normal(size=100)
    candidates = [build_candidate([1], noise - noise.mean() + gain), build_candidate([1, 1], 0)]
    assert select_candidate(candidates, GROUPS).latent_count == expected
