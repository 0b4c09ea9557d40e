"""Variance-stabilizing transforms of a view, and their inverses.

Every kind is `asinh((x / size_factor - center) / scale)`, which is linear near the center and
logarithmic far from it. Only counts and proportions have a size factor for each row.
"""

from typing import NamedTuple

import numpy as np

from gdrl_jax.data.table import Table
from gdrl_jax.likelihoods.treatments import LOG_KINDS, SIZE_FACTOR_KINDS

_NEWTON_STEP_COUNT = 5
_TAIL_LIMIT = 4.0  # after the transform; about 50 standard deviations before it


def check_support(table: Table, kind: str) -> None:
    """Raise an `InputError` if `table` has a value that the normalization `kind` cannot take."""
    if kind in LOG_KINDS:
        hint = "Give the view in its raw units, or fit it with the treatment plain"
        table.reject_entries(
            lambda x: x < 0, f"is negative, but the view is treated as {kind}", hint
        )


class Normalization(NamedTuple):
    """A fitted transform of one of `KINDS`. Every array has one value for each column."""

    kind: str
    center: np.ndarray
    scale: np.ndarray  # 0 for a column that is not transformed
    mean_level: np.ndarray  # the mean after the transform, which size factors are solved to match
    lower_bound: np.ndarray  # of a prediction
    upper_bound: np.ndarray

    def check_new_rows(self, table: Table) -> None:
        """Raise an `InputError` if `table` has a value for which size factors are undefined."""
        if self.kind in SIZE_FACTOR_KINDS:
            check_support(table, self.kind)

    def apply_arcsinh(self, x: np.ndarray, size_factors: np.ndarray) -> np.ndarray:
        """Transform `[rows, columns]` values, given `[rows, 1]` size factors."""
        divisor = size_factors * np.where(self.scale > 0, self.scale, 1)
        ratios = (x - self.center) / divisor
        transformed = np.arcsinh(ratios)
        if self.kind == "counts":
            # Poisson noise biases the transform down, more so at low depth. Without this
            # second-order correction, sequencing depth would become a factor.
            squares = 1 + ratios * ratios
            return transformed + (squares - 1) / (squares * np.sqrt(squares) * 2 * divisor)
        if self.kind == "tails":
            return np.clip(transformed, -_TAIL_LIMIT, _TAIL_LIMIT)
        return transformed

    def compute_size_factors(self, x: np.ndarray) -> np.ndarray:
        """Return `[rows, 1]` size factors, as robust to large entries as a geometric mean.

        Newton's method finds the factor at which a row's transformed sum is that of `mean_level`.
        """
        size_factors = np.ones((len(x), 1))
        if self.kind not in SIZE_FACTOR_KINDS:
            return size_factors
        is_usable = ~np.isnan(x) & (self.scale > 0)
        scale = np.where(self.scale > 0, self.scale, 1)
        x, target_sums = np.where(is_usable, x, 0), is_usable @ self.mean_level
        is_solvable = x.any(1) & (target_sums > 0)
        x, target_sums = x[is_solvable], target_sums[is_solvable, None]
        expected_totals = is_usable[is_solvable] @ np.sinh(self.mean_level)
        estimates = (x / scale).sum(1, keepdims=True) / expected_totals[:, None]
        rows, columns = x.nonzero()  # zeros add to neither sum, and may be the majority
        values = x[rows, columns]
        elementwise = self._replace(center=np.zeros(()), scale=scale[columns])
        for _ in range(_NEWTON_STEP_COUNT):
            entry_factors = estimates[rows, 0]
            entry_slopes = values / np.sqrt(values**2 + (entry_factors * elementwise.scale) ** 2)
            slopes = np.bincount(rows, entry_slopes, len(x))
            sums = np.bincount(rows, elementwise.apply_arcsinh(values, entry_factors), len(x))
            log_steps = (sums[:, None] - target_sums) / slopes[:, None]
            estimates *= np.exp(np.clip(log_steps, -1, 1))
        size_factors[is_solvable] = estimates
        return size_factors

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Normalize `[rows, columns]`. NaN stays NaN, and a row of zero counts becomes NaN."""
        if not self.scale.any():
            return x
        transformed = self.apply_arcsinh(x, self.compute_size_factors(x))
        normalized = np.where(self.scale > 0, transformed, x)
        if self.kind in SIZE_FACTOR_KINDS:
            normalized[~(x > 0).any(1)] = np.nan
        return normalized

    def invert(self, mean: np.ndarray, variance: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """Fill the missing entries of `raw` with their expected values in the view's units.

        Args:
            mean: `[rows, columns]`, the Gaussian mean of each entry after normalization.
            variance: Its variance, in a shape that broadcasts to `mean`.
            raw: `[rows, columns]` in the view's units, with NaN in the entries to fill.
        """
        is_transformed, is_missing = self.scale > 0, np.isnan(raw)
        if self.kind == "counts":  # Poisson noise does not raise the expected count
            poisson_variance = (
                np.tanh(mean) / np.cosh(mean) / np.where(is_transformed, self.scale, 1)
            )
            variance = np.maximum(variance - np.abs(poisson_variance), 0)
        expected_sinh = np.sinh(mean * is_transformed) * np.exp(variance * is_transformed / 2)
        x = (expected_sinh * self.scale + self.center) * self.compute_size_factors(raw)
        x = np.maximum(np.where(is_transformed, x, mean), self.lower_bound)
        if self.kind == "proportions":  # their upper bound is the row total
            is_empty_row = is_missing.all(1)
            totals = np.maximum(x[is_empty_row].sum(1, keepdims=True), 1e-300)
            x[is_empty_row] *= self.upper_bound / totals
        return np.where(is_missing, np.minimum(x, self.upper_bound), raw)
