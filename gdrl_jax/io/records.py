"""The stored names of the records that models are made of. They are part of the file format."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gdrl_jax.data.scaling import Scaling
from gdrl_jax.io.parameter_names import NameTable
from gdrl_jax.models.cross_view import ColumnStatistics, CrossViewPredictor
from gdrl_jax.models.imputation import Imputer
from gdrl_jax.models.low_rank_gaussian import LowRankGaussian
from gdrl_jax.models.normalization import Normalization
from gdrl_jax.models.prediction import FeatureMap, Predictor, ViewRegression

# Each table maps a stored name to a record's field.
SCALING = {"mean": "mean", "projection": "projection"}
GAUSSIAN = {"mean": "mean", "spread": "std", "loadings": "loadings", "noise": "noise_variance"}
NORMALIZATION = {
    "centre": "center",
    "scale": "scale",
    "level": "mean_level",
    "low": "lower_bound",
    "high": "upper_bound",
}
_FEATURE_MAP = {
    "projection": "projection",
    "centres": "centers",
    "mixing": "mixing",
    "offset": "offset",
}
_REGRESSION = {"weights": "weights", "loadings": "loadings", "ridge": "penalty"}
_COLUMN_STATISTICS = {"raw_mean": "raw_mean", "mean": "mean", "std": "std"}
# A single view's normalization is stored as its index here.
_NORMALIZATION_CODES = ("plain", "binary", "tails", "log", "counts", "proportions")


def pack_fields(record: object, fields: NameTable) -> dict[str, Any]:
    """Return the `fields` of `record` under their stored names."""
    return {stored_name: getattr(record, field) for stored_name, field in fields.items()}


def unpack_fields(stored: Mapping[str, Any], fields: NameTable) -> dict[str, Any]:
    """Return the stored values under the names of their `fields`."""
    return {field: stored[stored_name] for stored_name, field in fields.items()}


def unpack_gaussian(stored: Mapping[str, Any]) -> LowRankGaussian:
    """Read a low-rank Gaussian."""
    return LowRankGaussian(**unpack_fields(stored, GAUSSIAN))


def unpack_normalization(stored: Mapping[str, Any], kind: str) -> Normalization:
    """Read a normalization of the given `kind`."""
    return Normalization(kind=kind, **unpack_fields(stored, NORMALIZATION))


def unpack_scaling(stored: Mapping[str, Any], columns: Sequence[str]) -> Scaling:
    """Read the scaling of `columns`."""
    return Scaling(columns=tuple(columns), **unpack_fields(stored, SCALING))


def pack_imputer(imputer: Imputer) -> dict[str, Any]:
    """Return a single view's imputer under its stored names."""
    return {
        "treatment": pack_fields(imputer.normalization, NORMALIZATION),
        "kind": np.array(_NORMALIZATION_CODES.index(imputer.normalization.kind)),
        "basis": pack_fields(imputer.gaussian, GAUSSIAN),
        "limit": imputer.outlier_threshold,
    }


def unpack_imputer(stored: Mapping[str, Any]) -> Imputer:
    """Invert `pack_imputer`."""
    kind = _NORMALIZATION_CODES[int(stored["kind"])]
    return Imputer(
        normalization=unpack_normalization(stored["treatment"], kind),
        gaussian=unpack_gaussian(stored["basis"]),
        outlier_threshold=stored["limit"],
    )


def pack_view_predictor(predictor: Predictor, view: str) -> dict[str, Any]:
    """Return one view's feature map and any regression under their stored names."""
    stored = {"features": pack_fields(predictor.feature_maps[view], _FEATURE_MAP)}
    if regression := predictor.regressions.get(view):
        errors = pack_fields(regression.residual_model, GAUSSIAN)
        stored["regression"] = pack_fields(regression, _REGRESSION) | {"errors": errors}
    return stored


def unpack_predictor(stored: Mapping[str, Any], views: Sequence[str]) -> Predictor:
    """Read what `pack_view_predictor` gave for each view."""
    feature_maps, regressions = {}, {}
    for index, view in enumerate(views):
        fields = stored[str(index)]
        feature_maps[view] = FeatureMap(**unpack_fields(fields["features"], _FEATURE_MAP))
        if "regression" in fields:
            regressions[view] = ViewRegression(
                **unpack_fields(fields["regression"], _REGRESSION),
                residual_model=unpack_gaussian(fields["regression"]["errors"]),
            )
    return Predictor(feature_maps, regressions, covariance=stored["covariance"])


def pack_cross_view(model: CrossViewPredictor) -> dict[str, Any]:
    """Return a cross-view predictor under its stored names."""
    stored: dict[str, Any] = {"covariance": model.predictor.covariance}
    for index, (view, statistics) in enumerate(model.statistics.items()):
        stored[str(index)] = pack_fields(statistics, _COLUMN_STATISTICS) | pack_view_predictor(
            model.predictor, view
        )
    return stored


def unpack_cross_view(stored: Mapping[str, Any], views: Sequence[str]) -> CrossViewPredictor:
    """Invert `pack_cross_view`."""
    statistics = {
        view: ColumnStatistics(**unpack_fields(stored[str(index)], _COLUMN_STATISTICS))
        for index, view in enumerate(views)
    }
    return CrossViewPredictor(statistics, unpack_predictor(stored, views))
