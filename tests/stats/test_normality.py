"""Mardia's test."""

import numpy as np

from gdrl_jax.stats.normality import compute_normality_p_value


def test_p_value_is_calibrated_on_gaussian_rows():
    samples = np.random.default_rng(0).normal(size=(1000, 400, 4))
    assert 0.025 < np.mean([compute_normality_p_value(x) < 0.05 for x in samples]) < 0.07


def test_p_value_detects_dependence_without_correlation():
    z, noise = np.random.default_rng(0).normal(size=(2, 300))
    assert compute_normality_p_value(np.column_stack([z, z**2 + 2 * noise])) < 1e-6
