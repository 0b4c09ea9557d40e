"""Tests that separate factors from spurious latent directions.

With hundreds of columns, a spare unit pays its way by making up for the decoder's slight errors on
strong factors. By the model's own account, it is then as reliable as a weak factor.
"""

from itertools import combinations

import numpy as np
from scipy.special import ndtri

RELIABLE = 0.5  # the share of a factor's variance that a row's cells must reveal
_LEAST = 0.8 * RELIABLE  # once rotated, which evens out the reliabilities
_BESIDE_STRONG = 0.9  # the same, for one with only faint effects beside a much stronger one
_STRONGER = 3.0
_ROWS_PER_TERM, _MOST_TERMS, _MOST_ROWS = 4, 400, 4000
_ANGLES, _BELL = np.linspace(0, np.pi, 36, endpoint=False), 0.97
_CURVED = 0.6  # the share of a direction's variance that makes it a curve of another
_KEPT_WORTH, _AMPLE = 0.5, 5.0  # a share of the worth in training, and nats a row
_FEWEST_JUDGES = 30  # with fewer held-out rows, true factors would fail by chance
_UNBROKEN = 1.3  # kurtosis less squared skew, less 1: near 2 for a folded bell, 0 for two levels


def _novel(values: np.ndarray, others: np.ndarray) -> float:
    """The variance that curves and products of the `others` leave, net of chance."""
    rows, t = len(values), np.tanh(others / 3)
    first, second = np.triu_indices(t.shape[1], 1)
    terms = np.column_stack([np.ones(rows), t, t**2, t**3, t[:, first] * t[:, second], t**4, t**5])
    design = terms[:, : min(rows // _ROWS_PER_TERM, _MOST_TERMS)]
    left = values - design @ np.linalg.lstsq(design, values)[0]
    return float(min(left @ left / (rows - design.shape[1]), values.var()))


def _halves(pair: np.ndarray) -> np.ndarray | None:
    """The turn after which two directions are a Gaussian factor and a curve of it, if any is.

    Three clusters also lie on a curve, but it jumps between two levels, and they keep both.
    """
    if np.linalg.eigvalsh(np.cov(pair.T))[0] < _LEAST:  # any turn would then look like a curve
        return None
    along = pair @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    bell = ndtri((np.arange(len(pair)) + 0.5) / len(pair))
    likeness = np.corrcoef(bell, np.sort(along, 0).T)[0, 1:]
    cos, sin = np.cos(angle := _ANGLES[likeness.argmax()]), np.sin(angle)
    factor, curve = (pair @ (turn := np.array([[cos, -sin], [sin, cos]]))).T
    curved = _novel(curve, factor[:, None]) < (1 - _CURVED) * curve.var()
    unit = (curve - curve.mean()) / curve.std()
    unbroken = np.mean(unit**4) - np.mean(unit**3) ** 2 - 1 > _UNBROKEN
    return turn if curved and unbroken and likeness.max() > _BELL else None


def rejoined(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A turn that joins the halves of split factors, and which directions are then mere curves.

    Low counts show a factor's rise in some columns and its fall in others, so that sparsity would
    give each side a direction.
    """
    sample, count = directions[: _MOST_ROWS // 4], directions.shape[1]
    turn, curves, used = np.eye(count), np.zeros(count, bool), set[int]()
    for pair in map(list, combinations(range(count), 2)):
        if used.isdisjoint(pair) and (own := _halves(sample[:, pair])) is not None:
            turn[np.ix_(pair, pair)], curves[pair[1]] = own, True
            used.update(pair)
    return turn, curves


def holds_up(held_out: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Whether each direction is of use beyond its training rows, from its worth to each row.

    With few rows for their columns, spare units learn chance likenesses between the columns' noise.
    """
    if held_out.shape[1] < _FEWEST_JUDGES:
        return np.ones(len(held_out), bool)
    error = held_out.std(1) / np.sqrt(held_out.shape[1])
    return held_out.mean(1) + error > np.minimum(_KEPT_WORTH * training.mean(1), _AMPLE)


def supported(directions: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Whether the cells reveal enough of each direction, beyond what stronger ones determine.

    Args:
        directions: `[rows, directions]` posterior means, in units of the prior's spread.
        effects: `[any, directions]`.
    """
    sample = directions[:_MOST_ROWS]
    strengths, peaks = np.linalg.norm(effects, axis=0), np.abs(effects).max(0)
    order, kept = np.argsort(-strengths), np.zeros(len(strengths), bool)
    for k in order:
        stronger = order[(kept & (strengths > _STRONGER * strengths[k]))[order]]
        faint = (peaks[stronger] > _STRONGER * peaks[k]).any()
        kept[k] = _novel(sample[:, k], sample[:, stronger]) > (_BESIDE_STRONG if faint else _LEAST)
    return kept
