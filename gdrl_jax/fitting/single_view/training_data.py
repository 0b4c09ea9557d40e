"""The shuffled, imputed and standardized rows of a single view."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.batch import Batch
from gdrl_jax.data.alignment import AlignedViews, check_finite_factors
from gdrl_jax.data.scaling import Scaling
from gdrl_jax.data.table import Table
from gdrl_jax.data.whitening import compute_inverse_std
from gdrl_jax.errors import InputError
from gdrl_jax.fitting.preprocessing.columns import find_duplicate_columns
from gdrl_jax.fitting.preprocessing.resampling import take_spaced_rows
from gdrl_jax.fitting.preprocessing.rows import select_sample_size, split_complete_rows
from gdrl_jax.fitting.preprocessing.variance_explained import MaskedMatrix
from gdrl_jax.fitting.single_view.feature_selection import MOST_COLUMNS, telling_columns
from gdrl_jax.fitting.single_view.imputation import compute_view_outlier_threshold, fit_imputation
from gdrl_jax.fitting.single_view.normalization import fit_normalization
from gdrl_jax.likelihoods.treatments import LOG_KINDS, SIZE_FACTOR_KINDS
from gdrl_jax.models.imputation import Imputer
from gdrl_jax.nn.warps import CLIP_LIMIT

_TRIMMED = 0.005  # at each end, so that one wild cell does not set a column's scale
_LEAST_NOISE = 0.07
_SAMPLE = 20_000  # rows that suffice for any statistic of a column
_MOSTLY, _ZERO_ROWS = 0.55, 500
_CELLS = 2**24  # of a longer table, that are trained on


def standardize(x: np.ndarray) -> np.ndarray:
    """The columns that vary, at mean 0 and variance 1."""
    weights = compute_inverse_std(x)
    return ((x - x.mean(0)) * weights)[:, weights > 0].astype(np.float32)


class StandardizedRows(NamedTuple):
    """Standardised rows in random order, of which the first `held` are held out."""

    scaling: Scaling
    standard: np.ndarray
    smooth: np.ndarray  # the same, with each value spread over the gap to its neighbours
    steps: np.ndarray  # by column, that gap
    domain: np.ndarray
    domains: int
    held: int
    filler: Imputer
    varying: np.ndarray  # flags of the columns that are neither constant nor a copy
    every: np.ndarray  # those, standardised. Of a very wide table, `standard` has only some
    mostly_zero: bool

    def batch(self, rows: slice) -> Batch:
        """Some of the rows, as a method takes them."""
        return Batch.of({"table": self.smooth[rows]}, domain=self.domain[rows])  # type: ignore[arg-type]

    def blurred(self, seed: int) -> StandardizedRows:
        """With a little noise, since without any, every slight curve would be worth a factor."""
        noise = np.random.default_rng([seed, 1]).standard_normal(self.smooth.shape, np.float32)
        return self._replace(smooth=self.smooth + _LEAST_NOISE * noise)

    def tame(self) -> MaskedMatrix:
        """The columns as the summary measures them, where no wild cell outweighs the rest."""
        parts = np.array_split(self.every, self.every.size // _CELLS + 1, 1)
        return MaskedMatrix.from_complete(
            np.hstack([standardize(x.clip(-CLIP_LIMIT, CLIP_LIMIT).astype(float)) for x in parts])
        )

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Training rows and their domains, but not needlessly many."""
        rows = slice(self.held, self.held + _SAMPLE)
        return self.smooth[rows].astype(float), self.domain[rows]


def domain_means(x: np.ndarray, domain: np.ndarray, domains: int) -> np.ndarray:
    """`[domains, columns]`. A domain with no row here gets the mean of all."""
    means = pd.DataFrame(x).groupby(domain).mean().reindex(range(domains))
    return np.where(means.isna(), x.mean(0), means)


def _scaling(x: np.ndarray, columns: tuple[str, ...]) -> Scaling:
    """Leaves out a constant column, and a copy of another, which would pass for a factor."""
    ends = np.quantile(x[:_SAMPLE], [_TRIMMED, 1 - _TRIMMED], axis=0, method="nearest")
    trimmed = np.where(ends[0] < ends[1], np.clip(x, *ends), x)
    mean, weights = trimmed.mean(0), compute_inverse_std(trimmed)
    return Scaling(
        columns, mean, np.where(find_duplicate_columns((x - mean) * weights), 0, weights)
    )


def _filled(table: Table, order: np.ndarray, kind: str | None) -> tuple[Imputer, np.ndarray]:
    """The network's rows, with a draw in each gap given the other cells."""
    x = table.take(order)
    treatment = fit_normalization(table, take_spaced_rows(x, _SAMPLE), kind)
    # The model bends each column itself, but it cannot divide a row by its depth.
    if treatment.kind not in (LOG_KINDS if kind else SIZE_FACTOR_KINDS):
        treatment = fit_normalization(table, take_spaced_rows(x, _SAMPLE), "tails")._replace(
            kind="tails"
        )
    basis, drawn = fit_imputation(treatment(x))
    filler = Imputer(treatment, basis, compute_view_outlier_threshold(drawn, np.arange(len(x))))
    if filler.normalizes_inputs:
        return filler, drawn
    return filler, treatment.invert(drawn, np.zeros(()), x) if np.isnan(x).any() else x


def prepare_rows(
    matched: AlignedViews,
    domain: np.ndarray,
    seed: int,
    held_out: float,
    groups: Any,
    kind: str | None = None,
) -> StandardizedRows:
    """Shuffle and standardise the only view. `kind` is its treatment, if one is given."""
    (table,) = matched.tables.values()
    order, held = split_complete_rows(matched, seed, held_out, groups)
    most = min(len(order), max(_SAMPLE, _CELLS // table.values.shape[1]))
    if (size := select_sample_size(matched, most)) < len(order):
        kept = take_spaced_rows(order[:held], max(int(held_out * size), 2))
        order, held = np.append(kept, take_spaced_rows(order[held:], size - len(kept))), len(kept)
    filler, x = _filled(table, order, kind)
    scaling = _scaling(x, table.get_column_names())
    if not scaling.projection.any():
        raise InputError(f"{table.source_name} does not vary between rows.")
    standard = every = scaling(x)
    check_finite_factors(standard, matched.ids[order])
    if (varying := scaling.projection > 0).sum() > MOST_COLUMNS:
        kept, used = telling_columns(every[held:]), varying.copy()
        used[varying] = kept
        scaling, standard = scaling._replace(projection=scaling.projection * used), every[:, kept]
    # A density could pile up without limit on the few values of a count or a rating.
    gaps = np.diff(np.sort(standard[:_SAMPLE], 0), axis=0)
    steps = np.array([np.median(g[g > 0]) if g.any() else 1 for g in gaps.T], np.float32)
    steps *= (gaps == 0).mean(0) > 0.5
    jitter = np.random.default_rng(seed).random(standard.shape, np.float32) - 0.5
    smooth = standard + steps * jitter
    zeros = (table.take(take_spaced_rows(order, _ZERO_ROWS)) == 0)[:, scaling.projection > 0]
    mostly_zero = bool(zeros.mean() > _MOSTLY)
    domains = domain[order], int(domain.max()) + 1
    return StandardizedRows(
        scaling, standard, smooth, steps, *domains, held, filler, varying, every, mostly_zero
    )
