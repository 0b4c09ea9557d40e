"""A trained classifier. Loading and evaluating one imports no training code."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.classification import inputs
from gdrl_jax.classification.extractor import FeatureExtractor, restore_extractor
from gdrl_jax.classification.latents import check_finite_norms, encode_features, normalize_latents
from gdrl_jax.classification.networks import build_head
from gdrl_jax.classification.split import split_into_chunks
from gdrl_jax.data.alignment import align_views
from gdrl_jax.errors import check_integer
from gdrl_jax.io.model_format import read_classifier, write_classifier
from gdrl_jax.io.serialization import PathLike
from gdrl_jax.models.state import ClassifierState
from gdrl_jax.runtime.chunking import apply_to_rows

FEATURES_VIEW = "features"  # how error messages name the input table


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier(ClassifierState):
    """The result of `gdrl_jax.fit_classifier`. `ClassifierState` lists the attributes."""

    _extractor_cache: dict[str | None, FeatureExtractor] = dataclasses.field(
        default_factory=dict, init=False, repr=False
    )

    def probabilities(self, data: Any, model: str | None = None) -> pd.DataFrame:
        """Predict the probability of every identity.

        Args:
            data: Features, as a `[rows, columns]` array or DataFrame or the path of a table or
                `.npy` file; or images, as the path of a file or directory or a list of such paths.
            model: The name or directory of the image model used in training, if it has moved.

        Returns:
            `[rows, identities]`, indexed by row id or image path. Each row sums to 1.
        """
        chunks = [
            pd.DataFrame(probabilities, ids, self.identities)
            for ids, probabilities in self._predict_chunks(data, model)
        ]
        return pd.concat(chunks)

    def label(self, data: Any, top: int = 1, model: str | None = None) -> pd.DataFrame:
        """Predict the most probable identities.

        Args:
            data, model: As for `probabilities`.
            top: The maximum number of identities to return for each row.

        Returns:
            The columns `identity` and `probability`, then `identity_2`, `probability_2` and so on,
            indexed by row id or image path.
        """
        check_integer("top", top)
        identities = pd.Index(self.identities)
        chunks = [
            pd.DataFrame(_rank_identities(probabilities, identities, top), ids)
            for ids, probabilities in self._predict_chunks(data, model)
        ]
        return pd.concat(chunks)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write to the directory `path`, replacing a saved model only if `overwrite` is set."""
        write_classifier(path, self, overwrite)

    def _get_extractor(self, model: str | None) -> FeatureExtractor:
        """Load the image model once, since a caller may label images one at a time."""
        if model not in self._extractor_cache:
            self._extractor_cache[model] = restore_extractor(self.extractor, model)
        return self._extractor_cache[model]

    def _predict_chunks(
        self, data: Any, model: str | None
    ) -> Iterator[tuple[pd.Index, np.ndarray]]:
        """Yield the ids and the `[rows, identities]` probabilities of each chunk of rows."""
        features = inputs.load_features(data, lambda: self._get_extractor(model))
        aligned = align_views({FEATURES_VIEW: features}, {FEATURES_VIEW: self.scaling.columns})
        table = aligned.tables[FEATURES_VIEW]
        head = build_head(len(self.identities), self.architecture["hidden"])
        for row_indices in split_into_chunks(np.arange(len(aligned.ids))):
            ids = aligned.ids[row_indices]
            latents = encode_features(self.encoder, self.scaling(table.take(row_indices)))
            check_finite_norms(latents, ids)
            latents = normalize_latents(
                latents,
                self.params["mean"],
                self.params["scale"],
                unit_length=self.architecture["unit_length"],
            )
            logits = apply_to_rows(head, {"params": self.params["head"]}, latents)
            unnormalized = np.exp(logits - logits.max(1, keepdims=True))
            yield ids, unnormalized / unnormalized.sum(1, keepdims=True)


def _rank_identities(
    probabilities: np.ndarray, identities: pd.Index, top: int
) -> dict[str, pd.Index | np.ndarray]:
    """Return the columns of `Classifier.label`. This overwrites `probabilities`."""
    columns: dict[str, pd.Index | np.ndarray] = {}
    row_indices = np.arange(len(probabilities))
    for rank in range(1, min(top, len(identities)) + 1):
        suffix = f"_{rank}" if rank > 1 else ""
        best_indices = probabilities.argmax(1)
        columns[f"identity{suffix}"] = identities[best_indices]
        columns[f"probability{suffix}"] = probabilities[row_indices, best_indices]
        probabilities[row_indices, best_indices] = -1
    return columns


def load_classifier(path: PathLike) -> Classifier:
    """Load a classifier from the directory of `Classifier.save`, or from a run directory."""
    return Classifier(**vars(read_classifier(path)))
