"""Choice of a view's likelihood and transform from its values."""

import numpy as np

from gdrl_jax.likelihoods.base import LikelihoodParams
from gdrl_jax.likelihoods.treatments import LOG_KINDS

_MIN_SKEW_RATIO = 3.0  # of the upper to the lower half of a column's central 90% range
_TAIL_PROBABILITY = 0.05
_MIN_COUNT_COLUMN_COUNT = 15  # with fewer, a row's total is more likely a factor than a depth
_TOLERANCE = 0.01  # relative, for a constant row total and for the mass at a ceiling
_MAX_SMALL_COUNT = 10


def find_binary_columns(x: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that hold only 0, 1 and NaN."""
    return ((x == 0) | (x == 1) | np.isnan(x)).all(0)


def compute_quantiles(x: np.ndarray, *probabilities: float) -> np.ndarray:
    """Return `[probabilities, columns]`, ignoring NaN. `np.nanquantile` would loop over columns."""
    indices = np.outer(probabilities, (~np.isnan(x)).sum(0) - 1).astype(int)
    return np.take_along_axis(np.sort(x, 0), indices, 0)


def _is_skewed(x: np.ndarray) -> bool:
    """Zeros are left out, since a background of zeros says nothing about the scale of the rest."""
    x = np.where(x > 0, x, np.nan)
    low, median, high = compute_quantiles(x, _TAIL_PROBABILITY, 0.5, 1 - _TAIL_PROBABILITY)
    return bool(np.median(high - median > _MIN_SKEW_RATIO * (median - low)))


def _is_composition(x: np.ndarray) -> bool:
    """Whether row totals are constant. With missing values, a total is only an upper bound."""
    totals = np.nansum(x, 1)
    complete_totals = totals[~np.isnan(x).any(1)]
    if len(complete_totals) < _MAX_SMALL_COUNT:
        return _is_skewed(x) and totals.max() < (1 + _TAIL_PROBABILITY) * np.nanmean(x, 0).sum()
    # A large offset in every column would hold any total nearly constant.
    is_variable = np.median(np.nanstd(x, 0) / np.nanmean(x, 0)) > _TAIL_PROBABILITY
    return bool(is_variable and np.ptp(complete_totals) < _TOLERANCE * complete_totals.mean())


def _is_counts(x: np.ndarray) -> bool:
    """Ratings and pixels are integers too, but have a ceiling or are not skewed."""
    values = x[~np.isnan(x)]
    if (values % 1).any():
        # Estimated counts are fractional, but the small ones lie close to integers.
        small = values[(values >= 0.5) & (values < _MAX_SMALL_COUNT)]
        near_fraction = (
            np.mean(abs(small - small.round()) < 1 / _MAX_SMALL_COUNT) if len(small) else 0
        )
        if near_fraction < 0.5 or np.mean(np.abs(values[values > 0]) < 0.5) > 0.5:
            return False
    if np.mean(values == values.max()) > max(_TOLERANCE / 2, 2 / len(values)):
        return False
    means, variances = np.nanmean(x, 0), np.nanvar(x, 0)
    skewness = np.nanmean((x - means) ** 2 * (x - means), 0) / variances**1.5
    return bool(np.median(skewness) > 0.5 and np.median(variances / means) > 0.5)


def select_treatment(x: np.ndarray) -> str:
    """Return the one of `KINDS` that suits `[rows, columns]`, none of which is constant."""
    is_binary = find_binary_columns(x)
    if is_binary.all():
        return "binary"
    if np.nanmin(x) < 0:
        return "plain"
    if _is_composition(x):
        return "proportions"
    if _is_counts(x):
        return "counts" if x.shape[1] >= _MIN_COUNT_COLUMN_COUNT else "log"
    return "log" if _is_skewed(x[:, ~is_binary]) else "plain"


def select_likelihood(x: np.ndarray, treatment: str) -> str:
    """Return the name of the likelihood that goes with `treatment`."""
    if treatment == "counts":
        return "negative_binomial"
    if treatment == "binary":
        totals = x.sum(1)
        totals = totals[~np.isnan(totals)]
        is_one_hot = x.shape[1] > 2 and len(totals) and (totals == 1).all()
        return "categorical" if is_one_hot else "bernoulli"
    return "mixed" if treatment != "proportions" and find_binary_columns(x).any() else "gaussian"


def initialize_params(x: np.ndarray, name: str, treatment: str) -> LikelihoodParams:
    """Return the parameters of the likelihood `name` for a model without factors."""
    ones = np.ones(x.shape[1])
    if name == "negative_binomial":
        means = np.nansum(x, 0).clip(0.5) / (~np.isnan(x)).sum(0).clip(1)
        return {"column_mean": means, "dispersion": ones}
    if name not in ("gaussian", "mixed"):
        return {}
    is_binary = find_binary_columns(x)
    center, scale = np.zeros((2, x.shape[1]))
    upper_bound = np.nansum(x, 1).max() if treatment == "proportions" else np.inf
    if treatment == "tails":
        (center,) = np.nan_to_num(compute_quantiles(x, 0.5))
    if treatment != "plain":
        distances = np.where(x != center, abs(x - center), np.nan)
        probability = 1 - _TAIL_PROBABILITY if treatment == "tails" else 2 * _TAIL_PROBABILITY
        (scale,) = np.nan_to_num(compute_quantiles(distances, probability))
        x = np.where(scale > 0, np.arcsinh((x - center) / np.where(scale > 0, scale, 1)), x)
    # The scale of the bulk, since one gross error would inflate a standard deviation.
    low, location, high = np.nan_to_num(compute_quantiles(x, _TOLERANCE, 0.5, 1 - _TOLERANCE))
    bulk = np.where(low < high, x.clip(low, high), x) - location
    counts = (~np.isnan(x)).sum(0).clip(1)
    shift = np.nansum(bulk, 0) / counts
    std = np.sqrt(np.nansum((bulk - shift) ** 2, 0) / counts)
    std = ones if treatment == "proportions" else np.where(std > 0, std, 1)
    params = {
        "warp_center": center,
        "warp_scale": scale,
        "location": location + shift,
        "std": std,
        "noise_variance": ones,
        "lower_bound": ones * (0 if treatment in LOG_KINDS else -np.inf),
        "upper_bound": ones * upper_bound,
    }
    return params | {"is_binary": is_binary} if name == "mixed" else params
