"""Selection and fitting of a view's variance-stabilizing transform."""

import numpy as np

from gdrl_jax.data.table import Table
from gdrl_jax.fitting.preprocessing.columns import validate_view
from gdrl_jax.likelihoods.selection import compute_quantiles, find_binary_columns
from gdrl_jax.likelihoods.treatments import LOG_KINDS, SIZE_FACTOR_KINDS
from gdrl_jax.models.normalization import Normalization, check_support

_CELLS = 2**19
_HEAVY = 15.0  # the excess kurtosis from which a column's tails are drawn in
_SKEWED = 3.0  # how much further a column reaches above its median than below
_DEPTH_COLUMNS = 15  # with fewer, a row's total is more likely a factor than a depth
_COUNT_SCALE = 4.0  # counts at the mean depth, below which Poisson's noise rules
_TAIL_SCALE = 2.0  # in standard deviations of a column's bulk


def _moment(x: np.ndarray, power: int) -> np.ndarray:
    """The standardised third or fourth moment of each column that varies."""
    moments = []
    for part in np.array_split(x, x.size // _CELLS + 1, 1):  # since each step makes a copy
        centred = part - np.nanmean(part, 0)
        centred /= np.nanmax(np.abs(centred), 0)
        squares = centred * centred
        higher = squares * (centred if power == 3 else squares)
        moments.append(np.nanmean(higher, 0) / np.nanmean(squares, 0) ** (power / 2))
    return np.concatenate(moments)


def _totals(x: np.ndarray) -> np.ndarray:
    """Each row's sum over that of an average row with its gaps, and 1 where either is 0."""
    sums, usual = np.nansum(x, 1), ~np.isnan(x) @ np.nanmean(x, 0)
    return np.divide(sums, usual, out=np.ones(len(x)), where=sums > 0)


def _are_counts(x: np.ndarray) -> bool:
    """Ratings and pixels are whole numbers too, but have a ceiling, or vary less than Poisson's."""
    cells = x[~np.isnan(x)]
    if (cells % 1).any() or (cells == cells.max()).mean() > max(0.005, 2 / cells.size):
        return False
    uneven = np.median(_moment(x, 3)) > 0.5 or _totals(x).std() > 0.3
    return bool(uneven and np.median(np.nanvar(x, 0) / np.nanmean(x, 0)) > 0.8)


def _are_proportions(x: np.ndarray, skewed: bool) -> bool:
    """Rounding moves a total a little, and a large offset holds any total nearly still."""
    totals, means = np.nansum(x, 1), np.nanmean(x, 0)
    if len(whole := totals[~np.isnan(x).any(1)]) < 5:  # with gaps a total is only a ceiling
        return skewed and bool(totals.max() < 1.05 * means.sum())
    return bool(np.ptp(whole) < 0.01 * whole.mean() and np.median(np.nanstd(x, 0) / means) > 0.05)


def _kind(x: np.ndarray) -> str:
    """The kind of the columns that vary. `tails` stands for `plain` too."""
    binary = find_binary_columns(x)
    if binary.all():
        return "binary"
    if np.nanmin(x) < 0:
        return "tails"
    # Quantiles, since one wild row would skew every column.
    low, middle, high = compute_quantiles(x[:, ~binary], 0.05, 0.5, 0.95)
    skewed = bool(np.mean(high - middle > _SKEWED * (middle - low)) > 0.5)
    if _are_proportions(x, skewed):
        return "proportions"
    if _are_counts(x):
        return "counts" if x.shape[1] >= _DEPTH_COLUMNS else "log"
    return "log" if skewed else "tails"


def _bends(x: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the scale of columns that vary."""
    centre, scale = np.zeros((2, x.shape[1]))
    if kind in ("plain", "binary"):
        return centre, scale
    if kind == "counts":
        return centre, scale + _COUNT_SCALE
    if kind == "tails":
        heavy = (_moment(x, 4) - 3 > _HEAVY) & ~find_binary_columns(x)
        centre[heavy] = compute_quantiles(x[:, heavy], 0.5)[0]
        distances = np.abs(x[:, heavy] - centre[heavy])
        # Cells at the centre are left out, or a column of mostly zeros would have no spread.
        scale[heavy] = 1.48 * compute_quantiles(np.where(distances > 0, distances, np.nan), 0.5)[0]
        return centre, _TAIL_SCALE * scale
    (small,) = compute_quantiles(np.where(x > 0, x, np.nan), 0.1)
    return centre, small * (~find_binary_columns(x) | (kind in SIZE_FACTOR_KINDS))


def fit_normalization(table: Table, x: np.ndarray, kind: str | None) -> Normalization:
    """The treatment of the rows `x` of a table, of the given kind or else the one that suits."""
    used = validate_view(table, x, kind)
    chosen = kind or _kind(x[:, used])
    if not kind and chosen in LOG_KINDS and (table.stored_values < 0).any():  # in rows beyond these
        chosen = "tails"
    check_support(table, chosen)
    centre, scale, level = np.zeros((3, x.shape[1]))
    centre[used], scale[used] = _bends(x[:, used], chosen)
    if chosen == "tails" and not scale.any():
        chosen = "plain"
    binary = find_binary_columns(x) & (chosen not in SIZE_FACTOR_KINDS)
    total = (np.nansum(x, 0) / np.maximum((~np.isnan(x)).sum(0), 1)).sum()
    low = np.where(binary | (chosen in LOG_KINDS), 0, -np.inf)
    high = np.where(binary, 1, total if chosen == "proportions" else np.inf)
    treatment = Normalization(chosen, centre, scale, level, low, high)
    if chosen in SIZE_FACTOR_KINDS:
        level[used] = np.nanmean(
            treatment.apply_arcsinh(x, _totals(x[:, used])[:, None])[:, used], 0
        )
    return treatment
