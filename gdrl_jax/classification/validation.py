"""Model selection. Every choice minimizes the validation log loss after temperature scaling."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, sparse

from gdrl_jax.classification.latents import normalize_latents
from gdrl_jax.runtime.compilation import compile_function


class LabeledRows(NamedTuple):
    """Features or latents with their class indices. Every identity has a training row."""

    training: np.ndarray  # [training rows, columns]
    training_identities: np.ndarray  # [training rows]
    validation: np.ndarray  # [validation rows, columns]
    validation_identities: np.ndarray  # [validation rows]

    @property
    def identity_count(self) -> int:
        """The number of classes."""
        return int(self.training_identities.max()) + 1

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> LabeledRows:
        """Return a copy with `function` applied to `training` and to `validation`."""
        return self._replace(training=function(self.training), validation=function(self.validation))

    def compute_centroids(self) -> np.ndarray:
        """Return each identity's mean training row, `[identities, columns]`."""
        identities = self.training_identities
        row_weights = (1 / np.bincount(identities))[identities].astype(self.training.dtype)
        averaging = sparse.csr_array((row_weights, (identities, np.arange(len(identities)))))
        return averaging @ self.training


class ValidationScore(NamedTuple):
    """The quality of some logits. Scores compare as tuples, so the lower `loss` is the smaller."""

    loss: float  # the log loss of the logits times `inverse_temperature`, in nats
    inverse_temperature: float
    top1: float  # the accuracy


class NearestCentroidResult(NamedTuple):
    """The better of the Euclidean and the cosine nearest-centroid classifier."""

    score: ValidationScore
    unit_length: bool  # whether that is the cosine one


@functools.cache
def _compile_mean_log_normalizer() -> Callable[[jax.Array, float], jax.Array]:
    def compute_mean_log_normalizer(logits: jax.Array, inverse_temperature: float) -> jax.Array:
        return jnp.mean(jax.nn.logsumexp(inverse_temperature * logits, 1))

    return compile_function(compute_mean_log_normalizer)


def score_logits(logits: np.ndarray, identities: np.ndarray) -> ValidationScore:
    """Minimize the log loss over the temperature.

    The labels are smoothed by about one row's weight. Otherwise a validation set with no errors
    would drive every probability to 0 or 1.

    Args:
        logits: `[rows, identities]`.
        identities: `[rows]`, the true class indices.
    """
    row_count = len(logits)
    smoothing = 1 / (row_count + 2)
    row_means = logits.mean(1)
    mean_true_logit = logits[np.arange(row_count), identities].mean(dtype=float)
    target_logit = (1 - smoothing) * mean_true_logit + smoothing * row_means.mean(dtype=float)
    # The search is relative to the typical margin, so that its bounds suit logits of any scale.
    inverse_margin = 1 / max(float(np.mean(logits.max(1) - row_means)), 1e-12)
    device_logits = jax.device_put(logits)
    compute_mean_log_normalizer = _compile_mean_log_normalizer()

    def to_inverse_temperature(log_multiplier: float) -> float:
        return float(inverse_margin * np.exp(log_multiplier))

    def compute_loss(log_multiplier: float) -> float:
        inverse_temperature = to_inverse_temperature(log_multiplier)
        log_normalizer = float(compute_mean_log_normalizer(device_logits, inverse_temperature))
        return log_normalizer - inverse_temperature * target_logit

    optimum = optimize.minimize_scalar(compute_loss, bounds=(-5, 8), options={"xatol": 0.02})
    top1 = np.mean(logits.argmax(1) == identities)
    return ValidationScore(float(optimum.fun), to_inverse_temperature(optimum.x), float(top1))


def score_nearest_centroid(
    centroids: np.ndarray, latents: np.ndarray, identities: np.ndarray
) -> NearestCentroidResult:
    """Measure how well centered latents separate the identities, without training a head.

    Args:
        centroids: `[identities, latent_dim]`.
        latents: `[rows, latent_dim]`.
        identities: `[rows]`, the true class indices.
    """
    centroids = centroids.astype(np.float32)
    latents = latents.astype(np.float32)
    euclidean_logits = latents @ centroids.T - (centroids**2).sum(1) / 2
    unit_centroids = normalize_latents(centroids, unit_length=True)
    cosine_logits = normalize_latents(latents, unit_length=True) @ unit_centroids.T
    return min(
        NearestCentroidResult(score_logits(euclidean_logits, identities), unit_length=False),
        NearestCentroidResult(score_logits(cosine_logits, identities), unit_length=True),
    )


def score_latents(latents: LabeledRows) -> NearestCentroidResult:
    """Center `latents`, and apply `score_nearest_centroid` to their validation rows."""
    mean = latents.training.mean(0)
    return score_nearest_centroid(
        latents.compute_centroids() - mean, latents.validation - mean, latents.validation_identities
    )
