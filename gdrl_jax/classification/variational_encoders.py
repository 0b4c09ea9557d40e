"""The first phase of the dependent-noise paper and of its baselines. Training is unsupervised."""

from functools import partial
from typing import Any

from gdrl_jax.classification.latents import encode_features
from gdrl_jax.classification.methods import INPUT_VIEW
from gdrl_jax.classification.settings import ClassifierSettings
from gdrl_jax.classification.training import EncoderCandidate, TrainingJob
from gdrl_jax.classification.validation import LabeledRows, NearestCentroidResult, score_latents
from gdrl_jax.methods import VARIANTS, Method, dependent_noise
from gdrl_jax.methods.optimizers import build_cosine_optimizers
from gdrl_jax.models.state import EncoderState
from gdrl_jax.nn.flows import ConditionalFlow
from gdrl_jax.nn.variational import GRUEncoder, WideColumnDecoder

VARIATIONAL_METHODS = ("published", "GRU", "IndVAE", "MCRL")
_LAYER_COUNT = 2
_GRU_CHUNK_COUNT = 8


def build_variational_method(
    name: str, column_count: int, factor_count: int, hidden: int, jacobian_rows: int
) -> Method:
    """Build a variational autoencoder of the view `INPUT_VIEW`.

    Args:
        name: One of `VARIATIONAL_METHODS`.
        column_count: The number of features.
        factor_count: The latent dimension.
        hidden, jacobian_rows: As in `ClassifierSettings`.
    """
    overrides: dict[str, Any] = {}
    if name == "GRU":
        encoder = GRUEncoder(factor_count, hidden, _GRU_CHUNK_COUNT)
        overrides = {"encoder": encoder, "noise_encoder": encoder}
    elif name == "IndVAE":
        # A network and a spline for each of 1,280 columns would take days to train, so the columns
        # share one decoder and the flow is affine.
        overrides = {
            "noise": column_count,
            "decoder": WideColumnDecoder(hidden, _LAYER_COUNT),
            "noise_prior": ConditionalFlow(bins=0, hidden=hidden),
        }
    build_method = VARIANTS[name] if name == "MCRL" else dependent_noise
    method = build_method(
        column_count,
        factor_count,
        view=INPUT_VIEW,
        hidden=hidden,
        layers=_LAYER_COUNT,
        jacobian_rows=jacobian_rows,
        **overrides,
    )
    return method._replace(optimisers=build_cosine_optimizers)


def extract_encoder(
    name: str, settings: ClassifierSettings, method_params: dict[str, Any]
) -> EncoderState:
    """Return the encoder of the factors from one run's parameters of the method `name`."""
    params = method_params["encoder"]["params"]
    architecture = {"units": settings.factors, "hidden": settings.hidden}
    if name == "GRU":
        return EncoderState("GRU", {"chunks": _GRU_CHUNK_COUNT} | architecture, params)
    return EncoderState("MLP", {"layers": _LAYER_COUNT} | architecture, params)


def fit_variational_encoders(
    name: str, rows: LabeledRows, job: TrainingJob
) -> list[EncoderCandidate]:
    """Train the method `name` on `rows` once for each weight in `settings.jacobian`.

    Returns:
        One candidate: the final encoder with the best nearest-centroid score on validation.
    """
    settings = job.settings
    row_count, column_count = rows.training.shape
    state = job.train_phase(
        "first phase",
        build_variational_method,
        (name, column_count, settings.factors, settings.hidden, settings.jacobian_rows),
        views={INPUT_VIEW: rows.training},
        steps=settings.count_steps(row_count),
        hyper={**settings.defaults, **settings.hyper},
        sweep={"jacobian": settings.jacobian},
    ).state
    candidates = [
        EncoderCandidate(
            extract_encoder(name, settings, state.params_of(run_index)),
            choices={"jacobian": settings.jacobian[run_index]},
        )
        for run_index in state.finite
    ]

    def score_candidate(candidate: EncoderCandidate) -> NearestCentroidResult:
        return score_latents(rows.map(partial(encode_features, candidate.encoder)))

    return [min(candidates, key=score_candidate)]
