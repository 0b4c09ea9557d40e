"""ICA with flow densities, for a view that has one independent component per column.

A component with a symmetric spike at its centre is noise times a scale. Its sign is then chance,
and its size is the factor. To keep the sign would fold the factor, with its least value midway.
A component whose values pile up has saturated, and ranks spread them out again.
"""

from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import ndtr

from gdrl_jax.fitting.settings import TableSettings
from gdrl_jax.fitting.single_view.training import Candidate, train
from gdrl_jax.fitting.single_view.training_data import StandardizedRows
from gdrl_jax.linalg.ica import fit_fast_ica
from gdrl_jax.methods.flow_ica import build_flow_ica
from gdrl_jax.nn.single_view import Unmixing
from gdrl_jax.nn.warps import CLIP_LIMIT
from gdrl_jax.runtime.chunking import apply_to_rows

_MOST_COLUMNS, _ROWS_PER_COLUMN, _ROWS_IF_ASKED = 64, 50, 10
_COARSE = 0.2  # a gap between a column's values, in standard deviations
_SPIKY = 1.45  # the sd of log|value|: 1.11 for a normal and 1.28 for a Laplace
_KNOTS = np.linspace(0, 1, 513)
_PILE, _MOST_DENSITY = 26, 1.5  # over 5% of the rows: 0.4 for a normal and 1 for an exponential


def first_guess(rows: StandardizedRows, asked: bool) -> np.ndarray | None:
    """A linear unmixing, or None if the table is too wide, short, coarse or flat to have one."""
    x = np.clip(rows.sample()[0], -CLIP_LIMIT, CLIP_LIMIT)
    columns = x.shape[1]
    most = min(_MOST_COLUMNS, len(x) / (_ROWS_IF_ASKED if asked else _ROWS_PER_COLUMN))
    if columns > most or rows.steps.max() > _COARSE:
        return None
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(x.T)))
    return fit_fast_ica(x) if variances[0] > 1e-6 * variances[-1] else None


def not_gaussian(components: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Whether each component differs from one normal distribution, over all rows or in a domain."""
    uniform = ndtr((components - components.mean(0)) / components.std(0))

    def differs(u: np.ndarray, chance: float) -> np.ndarray:
        gaps = np.sort(u, 0) - (np.arange(len(u))[:, None] + 0.5) / len(u)
        return np.sqrt((gaps**2).mean(0)) > 0.008 + chance / np.sqrt(len(u))

    # The normal was fitted to all rows, so chance takes them less far from it than one domain's,
    # though further where FastICA had more directions to choose from.
    by_domain = [differs(uniform[domain == d], 1.5) for d in np.unique(domain)]
    return np.any([differs(uniform, 0.55 + 0.007 * uniform.shape[1]), *by_domain], 0)


def looks_unmixed(components: np.ndarray, domain: np.ndarray, least: int) -> bool:
    """Whether enough components are not Gaussian, and their sizes do not rise and fall together."""
    frame = pd.DataFrame(components)
    sizes = (frame - frame.groupby(domain).transform("median")).abs().groupby(domain).rank(pct=True)
    chance = (1 + np.sqrt(frame.shape[1] / len(frame))) ** 2
    together = np.linalg.eigvalsh(np.nan_to_num(sizes.corr().to_numpy()))[-1]
    return bool(not_gaussian(components, domain).sum() >= least and together < 1.6 * chance)


def _is_scale(centred: np.ndarray) -> bool:
    sizes = np.abs(centred)
    sign_tells_size = abs(np.corrcoef(centred > 0, sizes.argsort().argsort())[0, 1])
    spread = np.log(sizes + np.quantile(sizes, 0.002) + 1e-12).std()
    return bool(sign_tells_size < 0.3 and spread > _SPIKY)


def _scale_ranks(values: np.ndarray) -> np.ndarray:
    """Given each of a sample of scale * normal, the expected rank of its scale."""
    sizes = np.maximum(np.abs(values), np.quantile(np.abs(values), 0.01) + 1e-12)
    scales = np.geomspace(sizes.min(), sizes.max(), 64)
    likelihood = np.exp(-0.5 * (sizes[:, None] / scales) ** 2) / scales
    shares = np.full(len(scales), 1 / len(scales))
    for _ in range(50):
        posterior = likelihood * shares / (likelihood @ shares)[:, None]
        shares = posterior.mean(0)
    return posterior @ (np.cumsum(shares) - shares / 2)


def _curve(component: np.ndarray, is_scale: bool) -> np.ndarray:
    """`[2, knots]`: points of the map from a component to its factor."""
    knots, sd = np.quantile(component, _KNOTS), component.std(dtype=float)
    narrowest = (knots[_PILE:] - knots[:-_PILE]).min()
    if not is_scale and _KNOTS[_PILE] * sd < _MOST_DENSITY * narrowest:
        line = np.sinh(40 * (_KNOTS - 0.5))  # far past any row, since a curve is flat beyond it
        return np.stack([component.mean() + sd * line, line])
    ranks = _scale_ranks(knots) if is_scale else _KNOTS
    return np.stack([knots, (ranks - ranks.mean()) * 12**0.5])


def fit_flow_ica(
    rows: StandardizedRows,
    guess: np.ndarray,
    key: jax.Array,
    settings: TableSettings,
    label: str | None,
) -> Candidate:
    """Every component as a factor."""
    columns = len(guess)
    network = Unmixing(columns)

    def begin(params: Any) -> None:
        params["first"][:] = guess

    params, course = train(
        build_flow_ica, (network, rows.domains), begin, rows, key, settings, {}, label
    )
    x, domain = rows.sample()
    code = apply_to_rows(network, params["network"], np.float32(x), domain, method="encode")
    centre = np.median(code, 0)
    is_scale = np.array([settings.dependent_noise and _is_scale(y) for y in (code - centre).T])
    knots, values = np.stack(
        list(map(_curve, (code - centre).T, is_scale.tolist(), strict=True)), 1
    )
    readout = {"matrix": np.eye(columns), "offset": -centre, "knots": knots, "values": values}

    unmixing: Any = network.apply(params["network"], method="compute_matrix")
    mixing = np.linalg.inv(unmixing).T * code.std(0)
    shares = mixing / np.linalg.norm(mixing, axis=1, keepdims=True)
    effects = np.stack([shares * ~is_scale, np.abs(shares) * is_scale])
    return Candidate(
        "own",
        {"columns": columns},
        {"method": params, "readout": readout},
        course._replace(checks=[x + float(np.linalg.slogdet(guess)[1]) for x in course.checks]),
        effects,
        not_gaussian(code, domain),
    )
