"""Rotation of factors to axes with sparse effects, or with variances that differ by domain.

Training learns such axes too, but slowly. With the network fixed, the rest is a small problem.
"""

import numpy as np
import scipy.linalg
import scipy.optimize

_PRIOR_ROWS = 20


def _cost(turn: np.ndarray, slopes: np.ndarray, spreads: np.ndarray) -> tuple[float, np.ndarray]:
    """The l1 norm of the slopes plus the domains' entropy along these axes, and its gradient."""
    turned = slopes @ turn
    size = np.sqrt(turned**2 + 1e-4 * np.mean(slopes**2) + 1e-30)
    moved = spreads @ turn
    variances = (turn * moved).sum(1)
    value = size.sum() + 0.5 * np.log(variances).sum() / len(spreads)
    return value, slopes.T @ (turned / size) + (moved / variances[:, None]).mean(0)


def orient(turn: np.ndarray, slopes: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The best rotation near `turn`, for `[any, factors]` slopes and a covariance per domain."""
    identity = np.eye(len(turn))

    def rotate(free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        square = free.reshape(turn.shape)
        inverse = np.linalg.inv(identity + square - square.T)
        return turn @ (2 * inverse - identity), inverse

    def cost(free: np.ndarray) -> tuple[float, np.ndarray]:
        rotation, inverse = rotate(free)
        value, gradient = _cost(rotation, slopes, spreads)
        pulled = -2 * inverse.T @ turn.T @ gradient @ inverse.T
        return value, (pulled - pulled.T).ravel()

    options = {"maxiter": 200, "gtol": 1e-7}
    found = scipy.optimize.minimize(
        cost, np.zeros(turn.size), jac=True, method="L-BFGS-B", options=options
    )
    return rotate(found.x)[0]


def nearest_rotation(directions: np.ndarray) -> np.ndarray:
    """Of more directions than dimensions, take the longest and make them orthogonal."""
    longest = np.argsort(-np.linalg.norm(directions, axis=0))[: len(directions)]
    return scipy.linalg.polar(directions[:, longest])[0]


def domain_spreads(
    centred: np.ndarray, doubt: np.ndarray, axes: np.ndarray, domain: np.ndarray
) -> np.ndarray:
    """Each domain's covariance of a code along `axes`, drawn towards the identity by a few rows."""

    def spread(rows: np.ndarray) -> np.ndarray:
        own = axes.T @ (centred[rows].T @ centred[rows] + np.diag(doubt[rows].sum(0))) @ axes
        return (own + _PRIOR_ROWS * np.eye(len(own))) / (rows.sum() + _PRIOR_ROWS)

    return np.stack([spread(domain == d) for d in np.unique(domain)])
