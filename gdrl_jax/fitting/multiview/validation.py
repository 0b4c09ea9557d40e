"""Evaluation of a structural layer on validation rows, with exact posterior covariances."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.edges import compute_reliability
from gdrl_jax.linalg.arrays import apply_matrices
from gdrl_jax.methods import structural
from gdrl_jax.methods.base import Params
from gdrl_jax.nn.factor_networks import apply_decoder, compute_decoder_jacobian
from gdrl_jax.stats.eigenvalues import SIGNIFICANCE_LEVEL

CRITICAL_Z_SCORE = float(-ndtri(SIGNIFICANCE_LEVEL))


class ValidationSet(NamedTuple):
    """The rows on which candidates are compared."""

    batch: Batch
    groups: np.ndarray  # [rows]
    is_noise_known: np.ndarray  # [views], as in `ScoreSpace`


class Candidate(NamedTuple):
    """Trained parameters whose first `latent_count` latents are in use, and their evaluation."""

    params: Params
    latent_count: int
    row_costs: np.ndarray  # [validation rows], with the penalties of model selection
    covariance: np.ndarray  # [latent_count, latent_count], the mean posterior covariance
    reliability: np.ndarray  # [views, latent_count, latent_count], each view's reliability
    others: np.ndarray  # the same for all other views together

    @property
    def cost(self) -> float:
        """The mean of `row_costs`, which is infinite after divergence."""
        return float(np.fmin(self.row_costs.mean(), np.inf))


def is_better(
    candidate: Candidate, baseline: Candidate, groups: np.ndarray, critical_value: float
) -> bool:
    """Apply a one-sided paired z-test to the validation rows' costs, summed within `groups`."""
    if np.isinf(candidate.cost + baseline.cost):
        return candidate.cost < baseline.cost
    gains = np.bincount(groups, baseline.row_costs - candidate.row_costs)
    return bool(gains.mean() > critical_value * gains.std() / np.sqrt(len(gains)))


def select_candidate(
    candidates: Iterable[Candidate], groups: np.ndarray, critical_value: float = 1.0
) -> Candidate:
    """Return the smallest model within `critical_value` standard errors of the lowest cost."""
    ranked = sorted(candidates, key=lambda x: x.cost)
    adequate = [x for x in ranked if not is_better(ranked[0], x, groups, critical_value)]
    return min(adequate, key=lambda x: x.latent_count)


class _Posterior(NamedTuple):
    """The Laplace approximation of every validation row's posterior."""

    latents: np.ndarray  # [rows, all latents], the means
    covariances: np.ndarray  # [rows, latents in use, latents in use]
    jacobians: np.ndarray  # [views, rows, latents in use, components]
    weights: np.ndarray  # [views, rows, components], the inverse standard deviations of the noise


def _take_step(params: Params, batch: Batch, latents: np.ndarray, count: int) -> _Posterior:
    """Take a damped Gauss-Newton step in the first `count` latents."""
    scores, precision = structural.get_scores(batch)
    variance = structural.compute_score_variance(params)[:, None]
    weights = np.sqrt(precision / (1 + precision * variance))
    residuals = (scores - apply_decoder(params["decoder"], latents)) * weights
    jacobians = compute_decoder_jacobian(params["decoder"], latents)[:, :, :count]
    weighted = jacobians * weights[:, :, None]
    damping = structural.compute_damping(residuals, precision)[..., None]
    identity = np.eye(count, dtype=np.float32)
    covariances = np.linalg.inv((weighted @ weighted.mT).sum(0) + damping * identity)
    gradient = (weighted @ residuals[..., None]).sum(0)[..., 0] - latents[:, :count]
    latents = latents.copy()
    latents[:, :count] += apply_matrices(covariances, gradient)
    return _Posterior(latents, covariances, jacobians, weights)


def _rescale_noise(params: Params, batch: Batch, posterior: _Posterior) -> Params:
    """Take MacKay's fixed-point step in each view's noise level, which training underestimates."""
    scores, precision = structural.get_scores(batch)
    latents, covariances, jacobians, weights = posterior
    squared_residuals = ((scores - apply_decoder(params["decoder"], latents)) * weights) ** 2
    leverages = (jacobians * (covariances @ jacobians)).sum(2) * weights**2
    residual_counts = ((precision > 0) - leverages).sum((0, 2))
    row_weights = (structural.DEGREES_OF_FREEDOM + residual_counts) / (
        structural.DEGREES_OF_FREEDOM + squared_residuals.sum((0, 2))
    )
    fractions = weights**2 * structural.compute_score_variance(params)[:, None]
    observed, expected = (
        1 + (fractions * x).sum((1, 2))[:, None]
        for x in (squared_residuals * row_weights[:, None], 1 - leverages)
    )
    log_ratio = np.log(observed / expected, dtype=np.float32)
    return params | {"view_log_variance": params["view_log_variance"] + log_ratio}


def _compute_reliabilities(
    params: Params, batch: Batch, jacobians: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `Candidate.reliability` and `Candidate.others`."""
    _, precision = structural.get_scores(batch)
    variance = structural.compute_score_variance(params, structural.EDGE_NOISE_VARIANCE)
    coarse_precision = precision / (1 + precision * variance[:, None])
    information = (jacobians * coarse_precision[:, :, None]) @ jacobians.mT
    is_present = precision.any(-1)
    is_present |= ~is_present.any(1, keepdims=True)
    single = [compute_reliability(x[rows]) for x, rows in zip(information, is_present, strict=True)]
    others = [compute_reliability(x) for x in information.sum(0) - information]
    return np.stack(single), np.stack(others)


def evaluate_params(
    params: Params, latent_count: int, validation: ValidationSet, unit_price: float
) -> Candidate:
    """Calibrate the noise, then evaluate each row's negative evidence lower bound."""
    batch = validation.batch
    scores, precision = structural.get_scores(batch)
    # Where the noise is known, what training leaves is structure, which factors should represent.
    information = np.log1p(precision * structural.compute_score_variance(params)[:, None]) / 2
    penalties = validation.is_noise_known @ information.sum(2) + unit_price * latent_count
    latents = structural.encode_scores(params, scores, precision)
    posterior = _take_step(params, batch, latents, latent_count)
    for _ in range(constants.CALIBRATION_STEP_COUNT):
        params = _rescale_noise(params, batch, posterior)
        posterior = _take_step(params, batch, posterior.latents, latent_count)
    latents, covariances, jacobians, _ = posterior

    roots = np.linalg.cholesky(covariances)
    # The same draws for every candidate, so that the differences between costs are precise.
    errors = np.random.default_rng(0).standard_normal(latents.shape, np.float32)
    errors[:, :latent_count] = apply_matrices(roots, errors[:, :latent_count])
    variance = structural.compute_score_variance(params)[:, None]
    costs = structural.compute_row_costs(params, batch, variance, latents, errors)
    costs += ((covariances.diagonal(0, 1, 2) - 1) / 2 - np.log(roots.diagonal(0, 1, 2))).sum(1)
    return Candidate(
        params,
        latent_count,
        costs + penalties,
        covariances.mean(0),
        *_compute_reliabilities(params, batch, jacobians),
    )
