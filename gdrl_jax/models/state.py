"""Everything that a saved model holds, as plain records."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.scaling import Scaling
from gdrl_jax.models.cross_view import CrossViewPredictor
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.imputation import Imputer
from gdrl_jax.models.posterior import PosteriorArrays
from gdrl_jax.structure import Structure


class LegacyEvaluator(Protocol):
    """Evaluates a model of several views that was fitted before the generative model existed."""

    def infer_posterior(self, state: ModelState, aligned: AlignedViews) -> PosteriorArrays:
        """Return the posterior of every row."""

    def predict(self, aligned: AlignedViews, view: str) -> np.ndarray:
        """Return the `[rows, columns]` of `view`, with its missing entries imputed."""


@dataclass(frozen=True, eq=False)
class ModelState:
    """The fitted parameters of a factor model.

    Attributes:
        blocks: Each block's dimension, such as `{"protein+rna": 3, "rna": 4}`.
        summary: The content of a run's `summary.json`.
        scalings: Each view's affine map from the columns that the model uses to its inputs.
        architecture: The constructor arguments of the networks. Empty for a linear model.
        params: `loadings`, of shape `[columns, factors]`. For one view, also `method` (the
            trained parameters) and `readout` (the map from latents to factors).
        domains: The names of the domains in the training data, if any.
        columns: Each view's columns in the order of the training data, unused ones included.
        legacy: For several views in formats 1 to 7, what evaluates the model.
        imputer: For one view, the model of missing values.
        generative: For several views, the model. `scalings` then only names the
            columns, and `params` also holds `outlier_thresholds`.
        cross_view: Regressions that predict some views better than `generative` does, if any.
    """

    blocks: Structure
    summary: dict[str, Any] = field(repr=False)
    scalings: dict[str, Scaling] = field(repr=False)
    architecture: dict[str, Any] = field(repr=False)
    params: dict[str, Any] = field(repr=False)
    domains: tuple[str, ...] = field(default=(), repr=False)
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    legacy: LegacyEvaluator | None = field(default=None, repr=False)
    imputer: Imputer | None = field(default=None, repr=False)
    generative: GenerativeModel | None = field(default=None, repr=False)
    cross_view: CrossViewPredictor | None = field(default=None, repr=False)

    @property
    def views(self) -> list[str]:
        """The names of the views, in alphabetical order."""
        return list(self.scalings)


@dataclass(frozen=True, eq=False)
class EncoderState:
    """A classifier's trained encoder, from scaled features to latents."""

    kind: str  # "linear", "MLP", "GRU", or "none" for the identity map
    architecture: dict[str, int]  # the Flax module's constructor arguments
    params: dict[str, Any]


@dataclass(frozen=True, eq=False)
class ClassifierState:
    """The fitted parameters of a classifier.

    Attributes:
        identities: The class labels.
        summary: The method, and the settings and scores from validation.
        extractor: For images, the image model's `name` and, as `probe`, its features of a fixed
            test image.
        scaling: The affine map from features to the encoder's inputs.
        encoder: The map from scaled features to latents.
        architecture: The head's `hidden` width, and whether its inputs have `unit_length`.
        params: The `mean` and `scale` of the training latents, and the `head`.
    """

    identities: tuple[Any, ...] = field(repr=False)
    summary: dict[str, Any]
    extractor: dict[str, Any] | None = field(repr=False)
    scaling: Scaling = field(repr=False)
    encoder: EncoderState = field(repr=False)
    architecture: dict[str, Any] = field(repr=False)
    params: dict[str, Any] = field(repr=False)
