import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from gdrl_jax.metrics import matched_correlations, mcc

FACTORS, NOISE = np.random.default_rng(0).normal(size=(2, 4000, 3))


@pytest.mark.parametrize(
    ("estimated", "expected"),
    [
        pytest.param(5 - 1e-3 * FACTORS[:, ::-1], 1, id="scaled"),
        pytest.param(np.hstack([NOISE, FACTORS]), 1, id="extra_columns"),
        pytest.param(FACTORS[:, [0, 0, 0]], 1 / 3, id="duplicated"),
        pytest.param(FACTORS[:, 1:], 2 / 3, id="missing_column"),
        pytest.param(FACTORS * [1, 1, 0] + 0.1, 2 / 3, id="constant_column"),
        pytest.param(FACTORS[:, :0], 0, id="no_columns"),
        pytest.param(FACTORS + NOISE, 0.5**0.5, id="noisy"),
        pytest.param(np.abs(FACTORS), 0, id="absolute_value"),
    ],
)
def test_mcc_matches_known_value(estimated, expected):
    assert mcc(estimated, FACTORS) == pytest.approx(expected, abs=0.03)


def test_mcc_is_not_inflated_by_extra_columns():
    estimated = np.random.default_rng(1).normal(size=(400, 500))
    assert mcc(estimated, FACTORS[:400]) < 0.12  # the in-sample maximum over 500 is about 0.22


def test_mcc_with_ranks_ignores_monotone_map_and_averages_ties():
    assert mcc(np.exp(2 * FACTORS), FACTORS, ranks=True) == pytest.approx(1)
    assert mcc(np.exp(2 * FACTORS), FACTORS) < 0.6
    rounded = FACTORS[:, :1].round()
    expected = spearmanr(rounded[2000:], FACTORS[2000:, 0]).statistic
    assert mcc(rounded, FACTORS[:, :1], ranks=True) == pytest.approx(expected, abs=1e-3)


def test_mcc_within_domains_ignores_domain_means():
    domain = 7 * (np.arange(4000) % 5)
    domain_means = np.sin(domain[:, None] * [1, 2, 3]) * 9
    assert mcc(domain_means, FACTORS + domain_means) > 0.9
    assert mcc(domain_means, FACTORS + domain_means, domain=domain) == 0
    assert mcc(FACTORS, FACTORS + domain_means, domain=domain) == pytest.approx(1, abs=1e-5)


@given(st.integers(0, 10_000))
def test_matched_correlations_matches_on_first_half_and_scores_on_second(seed):
    true, estimated = np.hsplit(np.random.default_rng(seed).normal(size=(40, 7)), [3])
    first_half, second_half = (
        np.abs(np.corrcoef(true[rows].T, estimated[rows].T)[:3, 3:]) for rows in np.s_[:20, 20:]
    )
    assignments = itertools.permutations(range(4), 3)
    expected_indices = max(assignments, key=lambda columns: first_half[range(3), columns].sum())
    indices, correlations = jax.device_get(matched_correlations(estimated, true))
    assert tuple(indices) == expected_indices
    np.testing.assert_allclose(correlations, second_half[range(3), expected_indices], atol=1e-5)


def test_mcc_supports_vmap():
    scores = jax.vmap(mcc, (0, None))(np.stack([FACTORS, NOISE]), FACTORS)
    np.testing.assert_allclose(scores, [1, 0], atol=0.04)
