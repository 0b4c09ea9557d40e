"""What the linear model says about networks: whether to train any, and of which sizes."""

from typing import NamedTuple

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.multiview.dimension import compute_column_variances
from gdrl_jax.fitting.multiview.factor_analysis import (
    Curvature,
    LinearFit,
    center_loadings,
    compute_curvatures,
    sample_latent_errors,
)
from gdrl_jax.fitting.preprocessing.rows import count_held_out_rows
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.linalg.pca import PrincipalComponents, decompose_covariance
from gdrl_jax.stats.eigenvalues import SIGNIFICANCE_LEVEL
from gdrl_jax.stats.intrinsic_dimension import estimate_intrinsic_dimension
from gdrl_jax.stats.normality import compute_normality_p_value


class NetworkPlan(NamedTuple):
    """What the networks start from."""

    latent_count: int
    score_count: int  # the maximum that a view takes from its loadings
    signal_fraction: float  # of the variance of a view, on average


def count_validation_rows(groups: np.ndarray, held_out: float) -> int:
    """Return how many of the first rows compare the networks, given every row's group."""
    count = np.clip(held_out * len(groups), *constants.VALIDATION_ROW_COUNT_RANGE)
    return count_held_out_rows(groups, count / len(groups))


def _decompose_signal(fit: LinearFit, curvatures: list[Curvature]) -> PrincipalComponents:
    """Return directions of the latents by the fraction of variance explained, summed over views."""
    fractions = np.zeros_like(fit.covariance)
    for measurement, curvature in zip(fit.measurements, curvatures, strict=True):
        loadings = center_loadings(measurement, curvature.column_weights)
        variances = compute_column_variances(measurement, curvature.column_weights)
        fractions += (loadings / variances) @ loadings.T / measurement.column_mask.sum()
    return decompose_covariance(fractions)


def plan_networks(fit: LinearFit, data: FitData, settings: Settings) -> NetworkPlan | str:
    """Return the sizes of the networks, or the reason why none need to be trained."""
    if settings.linear:
        return "the settings allow no networks"
    if not fit.latents.shape[1]:
        return "no view has a factor"
    curvatures = compute_curvatures(fit, data.views)
    fractions, axes = _decompose_signal(fit, curvatures)
    strong_count = int((fractions > constants.STRONG_VARIANCE_FRACTION).sum())
    group_count = len(np.unique(data.groups))
    if (
        len(data.rows) < max(strong_count**2, constants.MIN_NETWORK_ROW_COUNT)
        or settings.held_out * group_count < constants.MIN_VALIDATION_GROUP_COUNT
    ):
        return "the rows or groups are too few to train and validate networks"
    # If the linear model holds, a draw from each row's posterior has the Gaussian prior.
    errors = sample_latent_errors(fit, data.views, curvatures, np.random.default_rng(0))
    if compute_normality_p_value(fit.latents + errors) > SIGNIFICANCE_LEVEL:
        return "its factors show no sign of nonlinear dependence"
    # With many spare latents or scores, the decoders would not learn a strongly curved manifold.
    # Twice its dimension embeds it. A high dimension is underestimated, so it gets more.
    dimension = round(estimate_intrinsic_dimension(fit.latents @ axes * np.sqrt(fractions.clip(0))))
    size = max(round(2 * dimension * max(dimension / constants.LOW_DIMENSION, 1) ** 2), 1)
    limit = constants.INITIAL_LATENT_LIMIT
    return NetworkPlan(min(size, limit), min(size, 2 * limit), fractions.sum() / len(data.views))
