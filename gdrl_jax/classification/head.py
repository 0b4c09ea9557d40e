"""The second phase, which all methods share: training a classification head on fixed latents."""

from typing import Any, NamedTuple

import jax
import numpy as np

from gdrl_jax.classification.latents import compute_mean_squares, normalize_latents
from gdrl_jax.classification.methods import IDENTITY_VIEW, INPUT_VIEW, build_head_method
from gdrl_jax.classification.networks import build_head
from gdrl_jax.classification.training import TrainingJob
from gdrl_jax.classification.validation import (
    LabeledRows,
    ValidationScore,
    score_latents,
    score_logits,
)
from gdrl_jax.runtime.chunking import apply_to_rows
from gdrl_jax.training import State


class TrainedHead(NamedTuple):
    """A head, with the `params` and `architecture` that `ClassifierState` describes."""

    params: dict[str, Any]
    architecture: dict[str, Any]
    choices: dict[str, Any]  # the jitter and the step that validation selected
    score: ValidationScore


class _Snapshot(NamedTuple):
    """The parameters of one run at one step."""

    score: ValidationScore
    variables: dict[str, Any]
    run_index: int
    step: int

    @classmethod
    def from_sequence(cls, values: Any) -> _Snapshot:
        """Restore the field names, since a checkpoint stores tuples as lists."""
        score, *other_fields = values
        return cls(ValidationScore(*score), *other_fields)


def _scale_logits(params: dict[str, Any], inverse_temperature: float) -> dict[str, Any]:
    last_layer = jax.tree.map(lambda x: x * np.float32(inverse_temperature), params["last"])
    return params | {"last": last_layer}


def train_head(latents: LabeledRows, job: TrainingJob) -> TrainedHead:
    """Train a head for each value of `settings.jitter`.

    Args:
        latents: Normalized in place, because those of the method "raw" are as large as the data.
        job: The settings and the seed.

    Returns:
        The head at the jitter and step of lowest validation loss, after temperature scaling.
    """
    settings = job.settings
    mean = latents.training.mean(0)
    root_mean_square = np.sqrt(compute_mean_squares(latents.training - mean).mean())
    scale = np.maximum(root_mean_square, np.float32(1e-9))
    unit_length = score_latents(latents).unit_length
    latents = latents.map(
        lambda z: normalize_latents(z, mean, scale, unit_length=unit_length, out=z)
    )
    # A supervised encoder leaves training rows closer to their centroids than new rows will be.
    centroids = latents.compute_centroids()
    within_identity_std = np.std(latents.validation - centroids[latents.validation_identities])
    head_arguments = (latents.identity_count, settings.classifier_hidden)
    network = build_head(*head_arguments)

    def update_best_snapshot(best: _Snapshot | None, state: State) -> _Snapshot | None:
        for run_index in state.finite.tolist():
            variables = state.params_of(run_index)
            logits = apply_to_rows(network, variables, latents.validation)
            score = score_logits(logits, latents.validation_identities)
            if best is None or score < _Snapshot.from_sequence(best).score:
                best = _Snapshot(score, variables, run_index, state.step)
        return best

    result = job.train_phase(
        "classifier",
        build_head_method,
        head_arguments,
        views={INPUT_VIEW: latents.training, IDENTITY_VIEW: latents.training_identities},
        steps=settings.count_steps(len(latents.training)),
        hyper=settings.hyper,
        sweep={"jitter": [factor * within_identity_std for factor in settings.jitter]},
        evaluate=update_best_snapshot,
    )
    best = _Snapshot.from_sequence(result.evaluation)
    head_params = _scale_logits(best.variables["params"], best.score.inverse_temperature)
    return TrainedHead(
        params={"mean": mean, "scale": scale, "head": head_params},
        architecture={"hidden": settings.classifier_hidden, "unit_length": unit_length},
        choices={"jitter": settings.jitter[best.run_index], "step": best.step},
        score=best.score,
    )
