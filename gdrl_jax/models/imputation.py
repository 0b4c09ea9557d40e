"""Imputation and outlier detection for a model of one view."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gdrl_jax.models.low_rank_gaussian import LowRankGaussian
from gdrl_jax.models.normalization import Normalization

_ANTITHETIC_PAIR_COUNT = 8


class NetworkInputs(NamedTuple):
    """The result of `Imputer.prepare_inputs`."""

    values: np.ndarray  # [rows, columns], with NaN in missing entries
    is_outlier: np.ndarray  # [rows]


class Imputer(NamedTuple):
    """A Gaussian model of the normalized columns. Methods take `[rows, columns]` raw values."""

    normalization: Normalization
    gaussian: LowRankGaussian
    outlier_threshold: np.ndarray  # on `LowRankGaussian.compute_distance`

    @property
    def normalizes_inputs(self) -> bool:
        """Whether the network takes normalized values. It compresses heavy tails itself."""
        return self.normalization.kind != "tails"

    def prepare_inputs(self, x: np.ndarray) -> NetworkInputs:
        """Return the rows on the network's input scale, and which of them are outliers."""
        normalized = self.normalization(x)
        imputed = self.gaussian.impute(normalized).values
        distances = self.gaussian.compute_distance(imputed, ~np.isnan(x))
        is_outlier = ~(distances <= self.outlier_threshold)  # true for NaN too
        return NetworkInputs(normalized if self.normalizes_inputs else x, is_outlier)

    def impute(self, x: np.ndarray) -> np.ndarray:
        """Replace each missing entry with its conditional mean, in the view's units."""
        variances = self.gaussian.std**2 * self.gaussian.noise_variance
        means = self.gaussian.impute(self.normalization(x)).values
        return self.normalization.invert(means, variances, x)

    def iter_input_samples(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Yield network inputs with sampled missing entries, since a mean would look noiseless.

        All rows share their random numbers, so a row's result does not depend on the other rows.
        """
        width = sum(self.gaussian.loadings.shape)
        draws = np.random.default_rng(0).normal(size=(_ANTITHETIC_PAIR_COUNT, 1, width))
        normal = np.broadcast_to(np.vstack([draws, -draws]), (2 * len(draws), len(x), width))
        for sample in self.gaussian.sample_missing(self.normalization(x), normal):
            if self.normalizes_inputs:
                yield sample
            else:
                yield self.normalization.invert(sample, np.zeros(()), x)
