"""Prediction of a missing view by kernel ridge regression on the other views' columns.

Much of what is predictable in real data is too weak to be a factor, so this can beat the decoder.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.prediction import Predictor


class ColumnStatistics(NamedTuple):
    """The `[columns]` statistics that standardize a view."""

    raw_mean: np.ndarray  # in the user's units
    mean: np.ndarray  # this and `std` are of `transform_entries`
    std: np.ndarray  # 0 for a constant column

    def standardize(self, transformed: np.ndarray) -> np.ndarray:
        """Return float32 values of mean 0 and variance 1, with 0 for NaN and constant columns."""
        standardized = (transformed - self.mean) / np.where(self.std > 0, self.std, np.inf)
        return np.where(np.isnan(standardized), 0, standardized).astype(np.float32)


def transform_entries(measurement: Measurement, raw_mean: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Map `[rows, columns]` to the scale of the likelihood's output, without using any factor."""
    if measurement.has_size_factor:
        totals, expected_totals = np.nansum(x, 1), ~np.isnan(x) @ raw_mean
        x = x * np.divide(expected_totals, totals, out=np.ones(len(x)), where=totals > 0)[:, None]
    values = measurement.normalize(x)
    return np.asarray(
        measurement.likelihood.initialize_output(measurement.likelihood_params, values)
    )


def build_regressors(
    measurement: Measurement, statistics: ColumnStatistics, x: np.ndarray
) -> np.ndarray:
    """Standardize rows that have the view, with missing entries imputed from this view alone."""
    if (is_incomplete := np.isnan(x).any(1)).any():
        x, values = x.copy(), measurement.normalize(x[is_incomplete])
        scores = measurement.compute_evidence(values).estimate_scores()
        covariance = np.zeros((1, scores.shape[1], scores.shape[1]))
        means = measurement.compute_mean(
            scores, covariance, measurement.estimate_offsets(scores, values)
        )
        x[is_incomplete] = np.where(np.isnan(x[is_incomplete]), means, x[is_incomplete])
    return statistics.standardize(transform_entries(measurement, statistics.raw_mean, x))


class CrossViewPredictor(NamedTuple):
    """The regressions of the views for which they beat the decoder on held-out rows."""

    statistics: dict[str, ColumnStatistics]
    predictor: Predictor

    def predict(
        self, measurements: Mapping[str, Measurement], entries: Mapping[str, np.ndarray], view: str
    ) -> np.ndarray:
        """Return the expected `[rows, columns]` of `view`, in the user's units."""
        present = {name: ~np.isnan(x).all(1) for name, x in entries.items()}
        regressors = {
            name: build_regressors(measurements[name], self.statistics[name], x[present[name]])
            for name, x in entries.items()
        }
        residuals, statistics = (
            self.predictor.regressions[view].residual_model,
            self.statistics[view],
        )
        standardized = self.predictor(view, regressors, present) + residuals.mean
        params = measurements[view].likelihood_params | {
            "noise_variance": (statistics.std * residuals.std) ** 2
        }
        return np.asarray(
            measurements[view].likelihood.mean(
                params, statistics.mean + statistics.std * standardized, 1.0
            )
        )
