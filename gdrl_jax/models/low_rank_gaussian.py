"""A factor analysis model of one view's columns, used to impute missing entries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MAX_CHUNK_ENTRY_COUNT = 2**21


class Imputation(NamedTuple):
    """The result of `LowRankGaussian.impute`."""

    values: np.ndarray  # [rows, columns]
    covariances: np.ndarray  # [incomplete rows, outputs, outputs], in row order


class _ScorePosterior(NamedTuple):
    rows: np.ndarray
    mean: np.ndarray  # [rows, rank]
    covariance: np.ndarray  # [rows, rank, rank]


class LowRankGaussian(NamedTuple):
    """The model `(x - mean) / std = scores @ loadings + noise`, with standard normal scores.

    Methods take `[rows, columns]` arrays in which NaN marks a missing entry.
    """

    mean: np.ndarray  # [columns]
    std: np.ndarray  # [columns], 0 for a constant column
    loadings: np.ndarray  # [rank, columns]
    noise_variance: np.ndarray  # [columns]

    def standardize(self, x: np.ndarray) -> np.ndarray:
        """Return `(x - mean) / std`, with 0 in missing entries and constant columns."""
        is_usable = ~np.isnan(x) & (self.std > 0)
        return np.divide(x - self.mean, self.std, out=np.zeros(x.shape), where=is_usable)

    def _iter_posteriors(self, x: np.ndarray) -> Iterator[_ScorePosterior]:
        """Yield the posterior of the scores for chunks of the incomplete rows."""
        incomplete_rows = np.flatnonzero(np.isnan(x).any(1))
        weighted_loadings = self.loadings / self.noise_variance
        chunk_size = max(_MAX_CHUNK_ENTRY_COUNT // self.loadings.size, 1)
        for start in range(0, len(incomplete_rows), chunk_size):
            rows = incomplete_rows[start : start + chunk_size]
            precision = (~np.isnan(x[rows, None]) * weighted_loadings) @ self.loadings.T
            covariance = np.linalg.inv(precision + np.eye(len(self.loadings)))
            information = self.standardize(x[rows]) @ weighted_loadings.T
            yield _ScorePosterior(rows, (covariance @ information[..., None])[..., 0], covariance)

    def _fill_missing(self, x: np.ndarray, standardized: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.mean + self.std * standardized, x)

    def sample_missing(self, x: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Sample the missing entries from their conditional distribution.

        Args:
            x: `[rows, columns]`.
            normal: `[samples, rows, rank + columns]` standard normal draws.

        Returns:
            `[samples, rows, columns]`. Unlike mean imputation, it preserves the covariance.
        """
        samples = np.repeat(x[None], len(normal), 0)
        for rows, mean, covariance in self._iter_posteriors(x):
            score_noise, column_noise = np.split(normal[:, rows], [len(self.loadings)], 2)
            scores = mean + (np.linalg.cholesky(covariance) @ score_noise[..., None])[..., 0]
            standardized = scores @ self.loadings + np.sqrt(self.noise_variance) * column_noise
            samples[:, rows] = self._fill_missing(x[rows], standardized)
        return samples

    def impute(self, x: np.ndarray, projection: np.ndarray | None = None) -> Imputation:
        """Replace each missing entry with its conditional mean.

        Args:
            x: `[rows, columns]`.
            projection: `[columns, outputs]`. By default there are no outputs.

        Returns:
            The imputed rows, and the conditional covariance of `x @ projection`.
        """
        projection = x[:0].T if projection is None else projection
        output_count, scaled_projection = projection.shape[1], (self.std[:, None] * projection).T
        imputed = x.copy() if np.isnan(x).any() else x
        covariances = [np.zeros((0, output_count, output_count))]
        for rows, mean, covariance in self._iter_posteriors(x):
            imputed[rows] = self._fill_missing(x[rows], mean @ self.loadings)
            missing_projection = np.isnan(x[rows, None]) * scaled_projection
            score_effects = missing_projection @ self.loadings.T
            noise_covariance = missing_projection @ (scaled_projection * self.noise_variance).T
            covariances.append(score_effects @ covariance @ score_effects.mT + noise_covariance)
        return Imputation(imputed, np.concatenate(covariances))

    def compute_distance(self, imputed: np.ndarray, observed_mask: np.ndarray) -> np.ndarray:
        """Return each row's squared Mahalanobis distance, divided by its observed entry count.

        Args:
            imputed: `[rows, columns]` from `impute`. Conditional means add no distance.
            observed_mask: `[rows, columns]`, true where an entry was observed.
        """
        x, weighted_loadings = self.standardize(imputed), self.loadings / self.noise_variance
        precision = weighted_loadings @ self.loadings.T + np.eye(len(self.loadings))
        scores = x @ np.linalg.solve(precision, weighted_loadings).T
        squared_residuals = (x - scores @ self.loadings) ** 2
        distance = squared_residuals @ (1 / self.noise_variance) + (scores**2).sum(1)
        return distance / np.maximum((observed_mask & (self.std > 0)).sum(1), 1)
