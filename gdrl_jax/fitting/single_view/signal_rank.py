"""The number of principal components that stand above the Marchenko-Pastur edge."""

import numpy as np

_PAST_EDGE = 1.1  # times the strongest component that equal noise gives


def estimate_signal_rank(
    variances: np.ndarray, left: float, rows: float, columns: int
) -> tuple[int, float]:
    """How many components stand above what noise would give, and the variance of that noise.

    `left` is the variance of all the columns together.
    """
    ranks = np.arange(len(variances) + 1)
    # The noise if there were so many components, net of the degrees of freedom that they take.
    noise = (left - np.append([0], variances.cumsum())).clip(0) / np.maximum(columns - ranks, 1)
    noise *= rows / np.maximum(rows - 1 - ranks, 1)
    edge = _PAST_EDGE * (1 + np.sqrt(columns / rows)) ** 2
    rank = int(np.append(variances > edge * noise[1:], False).argmin())
    return rank, float(noise[rank])
