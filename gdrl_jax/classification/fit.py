"""Fitting a `Classifier` to labeled features or images."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.classification import inputs, linear_encoders
from gdrl_jax.classification.classifier import FEATURES_VIEW, Classifier
from gdrl_jax.classification.head import train_head
from gdrl_jax.classification.latents import check_finite_norms, encode_features
from gdrl_jax.classification.settings import ClassifierSettings
from gdrl_jax.classification.split import RowSplit, split_into_chunks, split_rows
from gdrl_jax.classification.training import EncoderCandidate, TrainingJob
from gdrl_jax.classification.validation import LabeledRows
from gdrl_jax.classification.variational_encoders import (
    VARIATIONAL_METHODS,
    fit_variational_encoders,
)
from gdrl_jax.data.alignment import align_views
from gdrl_jax.data.domains import align_categories
from gdrl_jax.data.scaling import Scaling
from gdrl_jax.data.table import Table
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.runtime.versions import get_versions
from gdrl_jax.training.devices import Devices

_MAX_VALIDATION_ROW_COUNT = 4096  # each validation row is scored many times

# Each method's first phase. It returns candidate encoders, and a head is trained on each.
METHODS: dict[str, Callable[[LabeledRows, TrainingJob], list[EncoderCandidate]]] = {
    "default": linear_encoders.fit_default_encoders,
    **{name: partial(fit_variational_encoders, name) for name in VARIATIONAL_METHODS},
    "lda": linear_encoders.fit_lda_encoders,
    "pca": linear_encoders.fit_pca_encoders,
    "raw": linear_encoders.build_raw_encoders,
}


class LabeledFeatures(NamedTuple):
    """Validated features, aligned with their labels."""

    table: Table  # [rows, columns]
    ids: pd.Index  # [rows]
    identities: np.ndarray  # [rows], indices into `identity_names`
    identity_names: tuple[Any, ...]  # sorted
    extractor_metadata: dict[str, Any] | None  # None unless the features come from images


def check_method(method: str) -> None:
    """Raise an `InputError` unless `method` is a key of `METHODS`."""
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose from {format_names(METHODS, 20)}.")


def align_features_and_labels(
    features: Any, labels: Any, extractor_metadata: dict[str, Any] | None = None
) -> LabeledFeatures:
    """Validate and align features and labels: by id if both have ids, and otherwise by position.

    Args:
        features: `[rows, columns]`, an array or a DataFrame.
        labels: `[rows]`. Integers stay integers, and all other labels become strings.
        extractor_metadata: Stored in the result.
    """
    aligned = align_views({FEATURES_VIEW: features})
    source_name, row_labels = align_categories(labels, aligned, "label")
    if np.asarray(labels).dtype.kind in "iu":
        row_labels = row_labels.map(int)
    identities, identity_names = pd.factorize(row_labels, sort=True)
    if len(identity_names) == 1:
        raise InputError(
            f"{source_name} assigns every row the label {str(identity_names[0])!r}. A classifier "
            "requires at least 2 distinct labels."
        )
    return LabeledFeatures(
        table=aligned.tables[FEATURES_VIEW],
        ids=aligned.ids,
        identities=identities.astype(np.int32),
        identity_names=tuple(identity_names.tolist()),
        extractor_metadata=extractor_metadata,
    )


def _fit_scaling(table: Table, training_indices: np.ndarray) -> Scaling:
    """Center the columns, drop constant ones and give the rest one common scale.

    The table is read in chunks, so that it is never copied.
    """
    chunks = split_into_chunks(training_indices)
    row_count = len(training_indices)
    first_row = table.take(training_indices[:1])[0].astype(float)
    mean = first_row + sum((table.take(chunk) - first_row).sum(0) for chunk in chunks) / row_count
    sums_of_squares: Any = sum(((table.take(chunk) - mean) ** 2).sum(0) for chunk in chunks)
    variances = sums_of_squares / row_count
    is_varying = np.sqrt(variances) > 1e-14 * np.abs(mean)
    if not is_varying.any():
        raise InputError(f"{table.source_name} has the same values in every training row.")
    common_std = np.sqrt(variances[is_varying].mean())
    return Scaling(table.get_column_names(), mean, is_varying / common_std)


def _scale_rows(data: LabeledFeatures, scaling: Scaling, row_indices: np.ndarray) -> np.ndarray:
    scaled = np.empty((len(row_indices), np.count_nonzero(scaling.projection)), np.float32)
    for chunk in split_into_chunks(np.arange(len(row_indices))):
        scaled[chunk] = scaling(data.table.take(row_indices[chunk]))
    check_finite_norms(scaled, data.ids[row_indices])
    return scaled


def fit_on_split(
    data: LabeledFeatures, split: RowSplit, method: str, job: TrainingJob
) -> Classifier:
    """Fit the encoders of `method` and a head for each, and return the best pair on validation.

    The rows of `split.test` are never read.
    """
    if not len(split.validation):
        raise InputError(
            f"{len(data.ids)} rows of {len(data.identity_names)} identities leave no validation "
            "rows. Add more rows or images of each identity, preferably 5 or more."
        )
    scaling = _fit_scaling(data.table, split.training)
    validation_indices = split.validation[:_MAX_VALIDATION_ROW_COUNT]
    rows = LabeledRows(
        training=_scale_rows(data, scaling, split.training),
        training_identities=data.identities[split.training],
        validation=_scale_rows(data, scaling, validation_indices),
        validation_identities=data.identities[validation_indices],
    )
    candidates = METHODS[method](rows, job)
    heads = [
        train_head(rows.map(partial(encode_features, candidate.encoder)), job)
        for candidate in candidates
    ]
    head, candidate = min(zip(heads, candidates, strict=True), key=lambda pair: pair[0].score)
    summary = {
        "method": method,
        "seed": job.seed,
        "rows": {"training": len(split.training), "validation": len(validation_indices)},
        "factors": len(head.params["mean"]),
        "chosen": candidate.choices | head.choices,
        "validation_top1": head.score.top1,
        "settings": dataclasses.asdict(job.settings),
        "devices": Devices.select().get_names(),
        "versions": get_versions(),
    }
    return Classifier(
        identities=data.identity_names,
        summary=summary,
        extractor=data.extractor_metadata,
        scaling=scaling,
        encoder=candidate.encoder,
        architecture=head.architecture,
        params=head.params,
    )


def fit_classifier(
    data: Any,
    labels: Any = None,
    *,
    method: str = "default",
    model: str | None = None,
    seed: int = 0,
    settings: ClassifierSettings | None = None,
    verbose: bool = True,
) -> Classifier:
    """Train a classifier of identities. A fifth of each identity's rows is used for validation.

    Args:
        data: Features, as a `[rows, columns]` array or DataFrame; or the path of a data set of
            images or features.
        labels: `[rows]`, each row's identity as a string or an integer. Omit it for a data set
            directory, which contains its labels.
        method: "default", "published", "GRU", "IndVAE", "MCRL", "lda", "pca" or "raw".
        model: For images, the feature extractor: a Hugging Face model name or a directory.
        seed: Determines the split and the training.
        settings: Network sizes and hyperparameters. By default, `ClassifierSettings()`.
        verbose: Whether to print progress to standard error.

    Returns:
        The trained classifier.

    Raises:
        InputError: The data, the labels or an argument is invalid.
        DivergedError: Every run of a training phase diverged.
    """
    check_method(method)
    check_integer("seed", seed, minimum=0)
    features = align_features_and_labels(
        *inputs.load_labeled_features(data, labels, model, verbose=verbose)
    )
    split = split_rows(features.ids, features.identities, seed, include_test=False)
    if verbose:
        log_progress(f"Training on {', '.join(Devices.select().get_names())}.")
    job = TrainingJob(settings or ClassifierSettings(), seed, method if verbose else None)
    return fit_on_split(features, split, method, job)
