"""The first phase of the default method and of the controls "lda", "pca" and "raw".

The default assumes that an identity determines both the mean of the features and the scale of
their noise. LDA finds the axes of the mean. Maximum likelihood finds the noise axes whose scale
depends on the identity, and the absolute projections onto them become additional features.
"""

from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.linalg import block_diag

from gdrl_jax.batch import Batch
from gdrl_jax.classification.discriminant import Discriminant, fit_discriminant
from gdrl_jax.classification.latents import encode_features
from gdrl_jax.classification.methods import IDENTITY_VIEW, INPUT_VIEW, build_noise_axes_method
from gdrl_jax.classification.training import EncoderCandidate, TrainingJob
from gdrl_jax.classification.validation import LabeledRows
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.models.state import EncoderState


def _build_linear_encoder(
    axes: np.ndarray,
    noise_axis_count: int = 0,
    kernel: np.ndarray | None = None,
    bias: np.ndarray | None = None,
) -> EncoderState:
    """Build the state of a `LinearEncoder`. Without `kernel` and `bias` it only projects."""
    kernel = np.eye(axes.shape[1]) if kernel is None else kernel
    bias = np.zeros(kernel.shape[1]) if bias is None else bias
    params = {"axes": {"kernel": axes}, "mixing": {"kernel": kernel, "bias": bias}}
    architecture = {"axes": axes.shape[1], "folded": noise_axis_count, "units": len(bias)}
    return EncoderState("linear", architecture, jax.tree.map(np.float32, params))


def _fit_mean_discriminant(rows: LabeledRows) -> tuple[Discriminant, dict[str, Any]]:
    """Fit LDA with and without standardization, and return the better with its choices."""
    # An image model's columns share a unit, and standardizing amplifies its rarely active ones.
    # A table's columns often differ in their units.
    unscaled = fit_discriminant(rows)
    standardized = fit_discriminant(rows, standardize=True)
    best = standardized if standardized.score < unscaled.score else unscaled
    return best, {"standardised": best is standardized, "shrinkage": best.shrinkage}


def _rotate_noise_axes(rows: LabeledRows, noise_axes: np.ndarray, job: TrainingJob) -> np.ndarray:
    """Rotate whitening axes, `[columns, axes]`, to those whose scale depends on the identity."""
    projected = rows.map(lambda x: x @ noise_axes)
    identities = rows.training_identities
    residuals = projected.training - projected.compute_centroids()[identities]
    # The residual of an identity's only row is always zero.
    is_informative = np.bincount(identities)[identities] > 1
    method_arguments = (rows.identity_count, int(is_informative.sum()))
    result = job.train_phase(
        "noise axes",
        build_noise_axes_method,
        method_arguments,
        views={INPUT_VIEW: residuals[is_informative], IDENTITY_VIEW: identities[is_informative]},
        steps=max(4 * job.settings.least_steps, job.settings.count_steps(len(residuals)) // 8),
    )
    method = build_noise_axes_method(*method_arguments)
    return np.asarray(method.encode(result.state.params_of(0), Batch.of({INPUT_VIEW: noise_axes})))


def _add_principal_components(
    encoder: EncoderState, rows: LabeledRows, max_component_count: int
) -> EncoderState:
    """Add the leading principal components, at a mean variance of 1, before the latents."""
    variances, components = compute_pca(rows.training, max_component_count, float)
    scaled_components = components / np.sqrt(variances.mean())
    mixing = encoder.params["mixing"]
    return _build_linear_encoder(
        axes=np.hstack([scaled_components, encoder.params["axes"]["kernel"]]),
        noise_axis_count=encoder.architecture["folded"],
        kernel=block_diag(np.eye(len(variances)), mixing["kernel"]),
        bias=np.pad(mixing["bias"], (len(variances), 0)),
    )


def _fit_mean_and_scale_encoder(
    rows: LabeledRows, mean_discriminant: Discriminant, job: TrainingJob
) -> EncoderState:
    """Fit LDA again with the absolute noise projections added, and keep it if validation gains."""
    mean_encoder = _build_linear_encoder(mean_discriminant.axes)
    degrees_of_freedom = len(rows.training) - rows.identity_count
    noise_axes = mean_discriminant.noise_axes[:, : degrees_of_freedom // 2]
    noise_axis_count = noise_axes.shape[1]
    if noise_axis_count <= 1:
        return mean_encoder
    axes = np.hstack([mean_discriminant.axes, _rotate_noise_axes(rows, noise_axes, job)])
    projections = rows.map(partial(encode_features, _build_linear_encoder(axes, noise_axis_count)))
    mean = projections.training.mean(0)
    combined = fit_discriminant(projections.map(lambda x: x - mean))
    if combined.score < mean_discriminant.score:
        return _build_linear_encoder(axes, noise_axis_count, combined.axes, -mean @ combined.axes)
    return mean_encoder


def fit_default_encoders(rows: LabeledRows, job: TrainingJob) -> list[EncoderCandidate]:
    """Fit the encoder of the method "default" to centered `rows`.

    Returns:
        One candidate. With at most `settings.factors` identities, also a second one that adds the
        principal components.
    """
    discriminant, choices = _fit_mean_discriminant(rows)
    encoder = _fit_mean_and_scale_encoder(rows, discriminant, job)
    choices |= {"noise_axes": encoder.architecture["folded"]}
    candidates = [EncoderCandidate(encoder, choices | {"components": False})]
    # A few centroids span too few axes to separate identities that have several modes.
    if rows.identity_count <= job.settings.factors:
        extended = _add_principal_components(encoder, rows, job.settings.factors)
        candidates.append(EncoderCandidate(extended, choices | {"components": True}))
    return candidates


def fit_lda_encoders(rows: LabeledRows, job: TrainingJob) -> list[EncoderCandidate]:
    """Fit the control "lda": the default's first step, which ignores the scale of the noise."""
    discriminant, choices = _fit_mean_discriminant(rows)
    return [EncoderCandidate(_build_linear_encoder(discriminant.axes), choices)]


def fit_pca_encoders(rows: LabeledRows, job: TrainingJob) -> list[EncoderCandidate]:
    """Fit the control "pca": the `settings.factors` leading principal components."""
    components = compute_pca(rows.training, job.settings.factors, float)
    return [EncoderCandidate(_build_linear_encoder(components.axes), choices={})]


def build_raw_encoders(rows: LabeledRows, job: TrainingJob) -> list[EncoderCandidate]:
    """Return the control "raw", whose latents are the scaled features."""
    return [EncoderCandidate(EncoderState("none", architecture={}, params={}), choices={})]
