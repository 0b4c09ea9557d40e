"""The array-valued result of inference, shared by the single-view and multi-view models."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class PosteriorArrays(NamedTuple):
    """The posterior of each row. A model of format 3 or earlier gives only the mean."""

    mean: np.ndarray  # [rows, factors]
    std: np.ndarray | None = None  # [rows, factors]
    is_outlier: np.ndarray | None = None  # [rows]


def concatenate_posteriors(chunks: Iterable[PosteriorArrays]) -> PosteriorArrays:
    """Join the posteriors of consecutive chunks of rows."""
    fields = zip(*chunks, strict=True)
    return PosteriorArrays(*(np.concatenate(x) for x in fields if x[0] is not None))
