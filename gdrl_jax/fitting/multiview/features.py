"""Each view's standardized columns and kernel features, for regressions between the views."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.data import FitData
from gdrl_jax.fitting.preprocessing.resampling import take_spaced_rows
from gdrl_jax.fitting.preprocessing.variance_explained import MaskedMatrix
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.models.cross_view import ColumnStatistics, build_regressors, transform_entries
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.prediction import FeatureMap, compute_squared_distances
from gdrl_jax.stats.ridge import RidgeDesign, build_ridge_design

_CENTER_ROW_COUNT = 5  # rows averaged in a kernel center, so that a saved model holds no row


class StandardizedView(NamedTuple):
    """One view of the sample, prepared for regression."""

    statistics: ColumnStatistics
    columns: MaskedMatrix  # it depends on no factor, so it is a fair target for held-out R2
    regressors: np.ndarray  # [rows that have the view, columns], with no missing entry
    feature_map: FeatureMap
    features: np.ndarray  # [sample rows, features], 0 where a row lacks the view


class ViewFeatures:
    """The features of all views of the sample. It caches their decompositions.

    Args:
        views: Each view's features.
        groups: `[sample rows]`.
        is_included: `[sample rows]`, false for the rows that no regression may use.
    """

    def __init__(
        self,
        views: Mapping[str, StandardizedView],
        groups: np.ndarray,
        is_included: np.ndarray | bool = True,
    ) -> None:
        self.views, self.groups = views, groups
        view_counts = np.sum([view.columns.present for view in views.values()], 0)
        self.is_included = np.broadcast_to(is_included, len(groups))
        self._is_paired = (view_counts > 1) & is_included
        self._designs: dict[tuple[str, frozenset[str]], RidgeDesign] = {}

    def get_columns(self, view: str) -> np.ndarray:
        """Return the standardized `[included rows, columns]` of `view`, with 0 where missing."""
        return self.views[view].columns.values[self.is_included]

    def get_groups(self) -> np.ndarray:
        """Return the group of each included row."""
        return self.groups[self.is_included]

    def get_rows(self, target: str) -> np.ndarray:
        """Return a mask of the rows that have the view `target` and another."""
        return np.asarray(self.views[target].columns.present & self._is_paired)

    def get_design(self, target: str, sources: Collection[str] | None = None) -> RidgeDesign:
        """Return the features of `sources`, by default all other views, in `get_rows(target)`."""
        key = target, frozenset(sources or self.views.keys() - {target})
        if key not in self._designs:
            rows = self.get_rows(target)
            x = np.hstack([x.features[rows] for name, x in self.views.items() if name in key[1]])
            self._designs[key] = build_ridge_design(x, self.groups[rows])
        return self._designs[key]


def fit_feature_map(standardized: np.ndarray, count: int) -> FeatureMap:
    """Return up to `count` principal components, and as many Nystrom features of an RBF kernel."""
    variances, axes = compute_pca(standardized, count)
    projection = (axes / np.sqrt(variances.sum())).astype(np.float32)
    x = standardized @ projection
    distances = compute_squared_distances(take_spaced_rows(x, min(count, len(x) // 2)), x)
    centers = x[np.argsort(distances)[:, :_CENTER_ROW_COUNT]].mean(1)
    kernel = np.exp(-compute_squared_distances(centers, centers).astype(float) / 2)
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    mixing = (eigenvectors / np.sqrt(eigenvalues.clip(0) + 1e-4)).astype(np.float32)
    feature_map = FeatureMap(projection, centers, mixing, np.zeros((), np.float32))
    return feature_map._replace(offset=feature_map(standardized).mean(0))


def _compute_observed_mean(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.nansum(x, 0, float) / (~np.isnan(x)).sum(0).clip(1))


def build_view_features(measurements: Mapping[str, Measurement], data: FitData) -> ViewFeatures:
    """Standardize each view of the sample, and compute its features."""
    views = {}
    feature_count = min(
        constants.MAX_FEATURE_COUNT, constants.MAX_TOTAL_FEATURE_COUNT // len(measurements)
    )
    for name, measurement in measurements.items():
        has_view, x = data.aligned.take_view_rows(
            name, data.rows[data.is_sampled], len(measurement.bias)
        )
        raw_mean = _compute_observed_mean(x)
        transformed = transform_entries(measurement, raw_mean, x)
        mean = _compute_observed_mean(transformed)
        std = np.sqrt(_compute_observed_mean((transformed - mean) ** 2))
        statistics = ColumnStatistics(raw_mean, mean, std * (std > np.finfo(np.float32).eps))
        is_observed = (~np.isnan(transformed)).astype(np.float32)
        columns = MaskedMatrix(
            scatter_rows(statistics.standardize(transformed), has_view),
            scatter_rows(is_observed, has_view),
        )
        regressors = build_regressors(measurement, statistics, x[is_observed.any(1)])
        feature_map = fit_feature_map(regressors, feature_count)
        features = scatter_rows(feature_map(regressors), columns.present)
        views[name] = StandardizedView(statistics, columns, regressors, feature_map, features)
    return ViewFeatures(views, data.groups[data.is_sampled])
