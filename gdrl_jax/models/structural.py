"""The structural layer: every view's scores as a function of the latent factors.

z ~ N(0, I),    scores_v = decoder_v(z) + N(0, diag(score_variance_v))
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.likelihoods.base import Array
from gdrl_jax.linalg.arrays import apply_matrices, get_namespace
from gdrl_jax.linalg.pca import compute_pseudoinverse
from gdrl_jax.models.measurement import Evidence
from gdrl_jax.nn.factor_networks import (
    NetworkParams,
    apply_decoder,
    apply_encoder,
    compute_decoder_jacobian,
)

_GAUSS_NEWTON_STEP_COUNT = 4  # saved models depend on it
_EDGE_TOLERANCE = 1e-5


class LaplacePosterior(NamedTuple):
    """The Gaussian approximation of each row's posterior."""

    mean: Array  # [rows, factors]
    covariance: Array  # [rows or 1, factors, factors]

    @property
    def std(self) -> Array:
        """The `[rows, factors]` standard deviations."""
        return self.covariance.diagonal(0, 1, 2) ** 0.5 + 0 * self.mean


class StructuralLayer(NamedTuple):
    """The networks between the factors and the stacked scores."""

    decoder: NetworkParams
    encoder: NetworkParams
    score_variance: Array  # [views, components], the variance that the factors leave unexplained
    subset_encoder: NetworkParams  # for rows that lack a view
    mode_weight: Array  # in such rows, the weight of the posterior mode against that encoder
    # Added there to the prior's precision: a view can bound a factor where its Jacobian is 0.
    extra_precision: Array

    @property
    def is_linear(self) -> bool:
        """Whether the decoder has no hidden units."""
        return not self.decoder["hidden"]["kernel"].size

    def transform_latents(self, matrix: Array, edges: Array | None = None) -> StructuralLayer:
        """Change to the latents `z @ matrix`, and apply `edges`.

        Args:
            matrix: `[latents, new latents]`. A column of zeros gives an unused latent.
            edges: `[views, new latents]`, false where a view is to ignore a latent.
        """
        projection = compute_pseudoinverse(matrix) @ self.decoder["projection"]
        projection = projection if edges is None else projection * edges[..., None]
        encoder, subset_encoder = (
            x | {"readout": (x["readout"] @ matrix).astype("float32")}
            for x in (self.encoder, self.subset_encoder)
        )
        decoder = self.decoder | {"projection": projection.astype("float32")}
        return self._replace(decoder=decoder, encoder=encoder, subset_encoder=subset_encoder)

    def center_latents(self, mean: Array) -> StructuralLayer:
        """Change to the latents `z - mean`, by moving the biases."""
        decoder = dict(self.decoder)
        shift = mean[None] @ decoder["projection"]
        for name, source in [
            ("residual_in", "residual_in"),
            ("hidden", "hidden"),
            ("output", "linear"),
        ]:
            bias = decoder[name]["bias"] + shift @ decoder[source]["kernel"]
            decoder[name] = decoder[name] | {"bias": bias.astype("float32")}
        encoder, subset_encoder = dict(self.encoder), dict(self.subset_encoder)
        for params in encoder, subset_encoder:
            bias = params["last"]["bias"] - mean @ compute_pseudoinverse(params["readout"])
            params["last"] = params["last"] | {"bias": bias.astype("float32")}
        return self._replace(decoder=decoder, encoder=encoder, subset_encoder=subset_encoder)

    def add_score_noise(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """Convert each view's evidence about its scores to evidence about the decoder's output."""
        return [
            view.add_noise(variance[: view.information.shape[1]])
            for view, variance in zip(evidence, self.score_variance, strict=True)
        ]

    def predict_scores(
        self, posterior: LaplacePosterior, index: int, evidence: Evidence
    ) -> tuple[Array, Array]:
        """Return the posterior mean and covariance of the scores of the view at `index`.

        Args:
            posterior: The posterior of the latents.
            index: The view's index.
            evidence: The view's own evidence, which also tells of its scores' noise.
        """
        xp, size = get_namespace(self, posterior), evidence.information.shape[1]
        scores = center = apply_decoder(self.decoder, posterior.mean)[index, :, :size]
        if not self.is_linear:  # second differences along each axis correct the mean for curvature
            for step in xp.linalg.cholesky(3 * posterior.covariance).transpose(2, 0, 1):
                above, below = (
                    apply_decoder(self.decoder, posterior.mean + x)[index, :, :size]
                    for x in (step, -step)
                )
                scores = scores + (above + below - 2 * center) / 6
        jacobian = compute_decoder_jacobian(self.decoder, posterior.mean)[index, ..., :size]
        variance = self.score_variance[index, :size]
        noisy = evidence.add_noise(variance)
        noise_covariance = xp.diag(variance) - variance[:, None] * noisy.precision * variance
        covariance = jacobian.mT @ posterior.covariance @ jacobian + noise_covariance
        return scores + variance * noisy.compute_gradient(scores), covariance

    def infer(self, evidence: Sequence[Evidence]) -> LaplacePosterior:
        """Refine the encoder's estimate by Gauss-Newton steps. One is exact in a linear model.

        Args:
            evidence: For each view, the evidence about its scores, which is 0 if it is absent.
        """
        xp = get_namespace(self, evidence)
        scores, is_present = stack_scores(evidence, self.score_variance.shape[1])
        evidence = self.add_score_noise(evidence)
        # A factor that acts on no observed view keeps its prior.
        has_edge = abs(self.decoder["projection"]).sum(-1) > _EDGE_TOLERANCE
        is_complete = is_present.all(0)
        is_informed = is_present[..., 0].T @ has_edge > 0
        estimate = (
            xp.where(
                is_complete,
                apply_encoder(self.encoder, scores, is_present),
                apply_encoder(self.subset_encoder, scores, is_present),
            )
            * is_informed
        )
        first = self._take_step(evidence, estimate)
        if self.is_linear:
            return first
        mode = self._find_mode(evidence, estimate, first)
        # Without some view the posterior can be skewed, and its mode far from its mean. It is then
        # taken as a mixture of Gaussians at the encoder's estimate and at the mode.
        weight, offset = self.mode_weight, mode.mean - estimate
        between = weight * (1 - weight) * offset[..., None] * offset[:, None]
        shrinkage = self.extra_precision * first.covariance * is_informed[:, None]
        within = xp.linalg.solve(xp.eye(offset.shape[1]) + shrinkage, first.covariance)
        return LaplacePosterior(
            xp.where(is_complete, mode.mean, estimate + weight * offset),
            xp.where(is_complete[..., None], mode.covariance, within + between),
        )

    def _find_mode(
        self, evidence: Sequence[Evidence], latents: Array, step: LaplacePosterior
    ) -> LaplacePosterior:
        """Each row halves its step length after a step that does not lower its objective."""
        xp = get_namespace(self, evidence)
        objective, step_size = (
            self._compute_objective(evidence, latents),
            xp.ones((len(latents), 1), "float32"),
        )
        for _ in range(_GAUSS_NEWTON_STEP_COUNT):
            proposal = latents + step_size * (step.mean - latents)
            proposed_objective = self._compute_objective(evidence, proposal)
            is_better = proposed_objective < objective
            latents = xp.where(is_better, proposal, latents)
            objective = xp.where(is_better, proposed_objective, objective)
            step_size = xp.where(is_better, step_size, step_size / 2)
            step = self._take_step(evidence, latents)
        return step._replace(mean=latents)

    def _compute_objective(self, evidence: Sequence[Evidence], latents: Array) -> Array:
        """Return twice the negative log-posterior, `[rows, 1]`, up to a constant."""
        objective = (latents**2).sum(1, keepdims=True)
        for view, outputs in zip(
            evidence, apply_decoder(self.decoder, latents.astype("float32")), strict=True
        ):
            scores = outputs[:, : view.information.shape[1]]
            terms = scores * (view.information + view.compute_gradient(scores))
            objective = objective - terms.sum(1, keepdims=True)
        return objective

    def _take_step(self, evidence: Sequence[Evidence], latents: Array) -> LaplacePosterior:
        xp = get_namespace(self, evidence, latents)
        outputs = apply_decoder(self.decoder, latents.astype("float32"))
        jacobians = compute_decoder_jacobian(self.decoder, latents.astype("float32"))
        gradient, precision = -latents, xp.eye(latents.shape[1])[None]
        for view, scores, jacobian in zip(evidence, outputs, jacobians, strict=True):
            width = view.information.shape[1]
            jacobian = jacobian[..., :width]
            gradient = gradient + apply_matrices(jacobian, view.compute_gradient(scores[:, :width]))
            precision = precision + jacobian @ view.precision @ jacobian.mT
        covariance = xp.linalg.inv(precision)
        return LaplacePosterior(latents + apply_matrices(covariance, gradient), covariance)


def build_layer(
    decoder: NetworkParams, encoder: NetworkParams, score_variance: Array
) -> StructuralLayer:
    """Return a layer whose posterior is at the mode in every row."""
    one, zero = np.ones((), np.float32), np.zeros((), np.float32)
    return StructuralLayer(decoder, encoder, score_variance, encoder, one, zero)


def stack_padded(arrays: Sequence[Array], width: int) -> Array:
    """Stack `[..., components]` arrays on a new first axis, padded with zeros to `width`."""
    xp = get_namespace(arrays)
    return xp.stack(
        [xp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, width - x.shape[-1])]) for x in arrays]
    )


def stack_scores(evidence: Sequence[Evidence], width: int) -> tuple[Array, Array]:
    """Return the encoder's inputs: each view's own estimate of its scores, and if it is present."""
    scores = stack_padded([view.estimate_scores() for view in evidence], width)
    return scores, (scores != 0).any(-1, keepdims=True).astype(scores.dtype)
