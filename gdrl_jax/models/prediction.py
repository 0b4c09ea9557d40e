"""Prediction of a view from the others, by ridge regression on linear and Nystrom features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.linalg.ridge import solve_ridge
from gdrl_jax.models.low_rank_gaussian import LowRankGaussian


def compute_squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the `[len(x), len(y)]` squared Euclidean distances between rows."""
    return np.maximum((x * x).sum(1)[:, None] - 2 * x @ y.T + (y * y).sum(1), 0)


class FeatureMap(NamedTuple):
    """A view's regressors: its principal components, followed by radial basis features."""

    projection: np.ndarray  # [columns, components], to a total variance of 1
    centers: np.ndarray  # [centers, components], each the mean of several training rows
    mixing: np.ndarray  # [centers, centers], the Nystrom normalization
    offset: np.ndarray  # [features], the training mean

    def __call__(self, standardized: np.ndarray) -> np.ndarray:
        """Map `[rows, columns]` to centered `[rows, features]`."""
        components = standardized.astype(np.float32) @ self.projection
        kernel = np.exp(-compute_squared_distances(components, self.centers) / 2)
        return np.hstack([components, kernel @ self.mixing]) - self.offset


class ViewRegression(NamedTuple):
    """The regression of one view on the features of all views. Its own features have weight 0."""

    weights: np.ndarray  # [features, components]
    loadings: np.ndarray  # [components, columns], in the units of the normalized view
    penalty: np.ndarray  # the ridge penalty, a scalar
    residual_model: LowRankGaussian  # of held-out residuals; its mean is the intercept


class Predictor(NamedTuple):
    """The regressions of every view on the others."""

    feature_maps: dict[str, FeatureMap]
    regressions: dict[str, ViewRegression]
    covariance: np.ndarray  # [features, features], over all views

    def __call__(
        self, view: str, standardized: Mapping[str, np.ndarray], present: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Predict a normalized view, without its intercept.

        The features of a missing view are regressed on the available ones, which is equivalent to
        a ridge regression on the available views alone.

        Args:
            view: The view to predict.
            standardized: For each view, the standardized values of the rows that have it.
            present: `[rows]` masks, true where a row has the view.

        Returns:
            `[rows, columns]`.
        """
        view_features = [
            scatter_rows(feature_map(standardized[name]), present[name])
            for name, feature_map in self.feature_maps.items()
        ]
        view_masks = np.column_stack([present[name] for name in self.feature_maps])
        patterns, row_patterns = np.unique(view_masks, return_inverse=True, axis=0)
        feature_masks = np.repeat(patterns, [x.shape[1] for x in view_features], 1)
        features, regression = np.hstack(view_features), self.regressions[view]
        is_used = regression.weights.any(1)
        components = np.zeros((len(features), len(regression.loadings)))
        for pattern, is_present in enumerate(feature_masks):
            available, missing = is_used & is_present, is_used & ~is_present
            weights = regression.weights[available]
            if missing.any():
                gram = self.covariance[np.ix_(available, available)]
                moments = self.covariance[np.ix_(available, missing)] @ regression.weights[missing]
                weights += solve_ridge(gram, moments, regression.penalty)
            rows = row_patterns == pattern
            components[rows] = features[np.ix_(rows, available)] @ weights
        return components @ regression.loadings
