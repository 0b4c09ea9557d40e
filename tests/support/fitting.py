"""Helper functions for the tests of the estimators and the fitted models."""

import numpy as np
import pandas as pd

import gdrl_jax
from support import compute_linear_r2


def assert_save_preserves_posterior(model, views, directory, domain=None):
    """Check that a saved and reloaded `model` has the same summary and the same posterior."""
    model.save(directory / "model")
    loaded = gdrl_jax.load(directory / "model")
    assert loaded.blocks == model.blocks and loaded.summary == model.summary
    actual, expected = loaded.posterior(views, domain), model.posterior(views, domain)
    pd.testing.assert_frame_equal(actual.factors, expected.factors, check_exact=True)
    pd.testing.assert_frame_equal(actual.uncertainty, expected.uncertainty, check_exact=True)


def assert_recovers_factors(model, views, true_factors, min_r2):
    """Check that each estimated block linearly predicts its true factors."""
    for block, estimated in model.transform(views).items():
        assert compute_linear_r2(estimated, true_factors[block]) > min_r2, block


def mask_entries(frame, fraction, seed=0):
    """Return `frame` with a random `fraction` of its entries replaced by NaN."""
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < fraction)


def compute_conditional(covariance, x):
    """Return a zero-mean Gaussian's mean and covariance, given the entries of `x` but its NaNs."""
    is_observed = ~np.isnan(x)
    observed_covariance = covariance[np.ix_(is_observed, is_observed)]
    gain = covariance[:, is_observed] @ np.linalg.inv(observed_covariance)
    return gain @ x[is_observed], covariance - gain @ covariance[is_observed]
