"""The components of a multi-view model other than its networks."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.models.legacy.linear_gaussian import ImputedScores, LinearGaussianModel
from gdrl_jax.models.legacy.preprocessing import (
    PreprocessedChunk,
    ViewPreprocessor,
    iter_preprocessed_chunks,
)
from gdrl_jax.models.prediction import Predictor


class LinearReadout(NamedTuple):
    """The affine map from components to factors: exact in a linear model, else least squares."""

    coefficients: dict[str, np.ndarray]  # by view, [components, factors]
    offset: np.ndarray  # [factors]
    variances: np.ndarray  # [factors], the posterior variances in a complete row

    def __call__(self, means: Mapping[str, np.ndarray]) -> np.ndarray:
        """Map each view's `[rows, components]` to `[rows, factors]`."""
        return sum((means[view] @ x for view, x in self.coefficients.items()), self.offset)


class MultiViewModel(NamedTuple):
    """The preprocessing, linear model, cross-view predictor and outlier thresholds."""

    preprocessors: dict[str, ViewPreprocessor]
    linear_model: LinearGaussianModel
    readout: LinearReadout
    predictor: Predictor
    outlier_thresholds: np.ndarray  # [views + 1]: within each view, then across views

    def iter_chunks(self, aligned: AlignedViews) -> Iterator[PreprocessedChunk]:
        """Validate the values of `aligned`, and preprocess all its rows in order."""
        for view, table in aligned.tables.items():
            self.preprocessors[view].normalization.check_new_rows(table)
        return iter_preprocessed_chunks(self.preprocessors, aligned, np.arange(len(aligned.ids)))

    def detect_outliers(self, chunk: PreprocessedChunk, imputed: ImputedScores) -> np.ndarray:
        """Return a `[rows]` mask of rows that are outliers within a view or across views."""
        present, distances = chunk.observed.present, []
        for view, preprocessor in self.preprocessors.items():
            observed_mask = ~np.isnan(chunk.raw[view])
            distance = preprocessor.gaussian.compute_distance(chunk.imputed[view], observed_mask)
            distances.append(scatter_rows(distance, present[view]))
        distances.append(self.linear_model.compute_distance(imputed.means, present))
        return np.asarray(~(np.column_stack(distances) <= self.outlier_thresholds).all(1))

    def predict(self, chunk: PreprocessedChunk, view: str) -> np.ndarray:
        """Return `[rows, columns]` of `view` in its units. Observed entries are kept and used."""
        present, (normalization, marginal, _) = chunk.observed.present, self.preprocessors[view]
        standardized = {
            name: preprocessor.gaussian.standardize(chunk.imputed[name])
            for name, preprocessor in self.preprocessors.items()
        }
        prediction = self.predictor(view, standardized, present)
        raw = scatter_rows(chunk.raw[view], present[view], np.nan)
        means, variances = np.empty((2, *raw.shape))
        has_other_view = np.any([mask for name, mask in present.items() if name != view], 0)
        residual_model = self.predictor.regressions[view].residual_model
        for rows, gaussian in ((has_other_view, residual_model), (~has_other_view, marginal)):
            offset = prediction[rows] * (gaussian is residual_model)
            means[rows] = gaussian.impute(normalization(raw[rows]) - offset).values + offset
            unexplained = np.where(present[view][rows, None], gaussian.noise_variance, 1)
            variances[rows] = gaussian.std**2 * unexplained
        return normalization.invert(means, variances, raw)
