"""Data and fits for the tests of the generative model."""

import numpy as np

import gdrl_jax
from support import build_frame

STRUCTURE = {"a+b": 2, "a": 1, "b": 1}
LINK_STRUCTURE = {"a+b": 1, "a": 1, "b": 1}


def fit_generative(views, settings=None, **options):
    """Fit the generative model without progress output."""
    settings = gdrl_jax.Settings(**settings or {})
    return gdrl_jax.fit(views, settings=settings, verbose=False, **options)


def _mix_factors(inputs, seed, column_count, noise):
    """The loadings do not depend on the number of rows, so more rows give the population."""
    views = {}
    for index, (view, z) in enumerate(inputs.items()):
        rng = np.random.default_rng([seed, index, 1])
        signal = z @ rng.normal(size=(z.shape[1], column_count))
        # Reversed, so that the user's column order differs from the model's.
        views[view] = build_frame(view, signal + noise * rng.normal(size=signal.shape)).iloc[
            :, ::-1
        ]
    return views


def draw_linear_views(seed=0, row_count=250):
    """Return two linear views with `STRUCTURE`, and their `[rows, 4]` factors in its order."""
    z = np.random.default_rng(seed).normal(size=(row_count, 4))
    return _mix_factors({"a": z[:, :3], "b": z[:, [0, 1, 3]]}, seed, 30, 0.7), z


def draw_uncorrelated_link(seed=0, row_count=600, link=np.square):
    """Return views with `LINK_STRUCTURE`, of which `b` sees an even function of the shared one."""
    z = np.random.default_rng(seed).normal(size=(row_count, 3))
    inputs = {"a": z[:, :2], "b": np.column_stack([link(z[:, 0]), z[:, 2]])}
    return _mix_factors(inputs, seed, 16, 0.3), z
