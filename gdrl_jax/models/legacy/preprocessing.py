"""Normalization, imputation and whitening of aligned views, in chunks of rows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.scaling import Scaling
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.models.legacy.linear_gaussian import ObservedScores
from gdrl_jax.models.low_rank_gaussian import LowRankGaussian
from gdrl_jax.models.normalization import Normalization

_MAX_CHUNK_ENTRY_COUNT = 2**23
_MIN_CHUNK_ROW_COUNT = 16


class ViewPreprocessor(NamedTuple):
    """The three fitted steps that map one view to its whitened components."""

    normalization: Normalization
    gaussian: LowRankGaussian
    scaling: Scaling


class PreprocessedChunk(NamedTuple):
    """A chunk of rows, by view. `raw` and `imputed` hold only the rows that have the view."""

    raw: dict[str, np.ndarray]
    imputed: dict[str, np.ndarray]  # normalized, with conditional means in missing entries
    observed: ObservedScores


def preprocess_rows(
    preprocessors: Mapping[str, ViewPreprocessor], aligned: AlignedViews, rows: np.ndarray
) -> PreprocessedChunk:
    """Preprocess the rows of `aligned` at the indices `rows`. Any view may be missing."""
    observed = ObservedScores({}, {}, {}, {})
    chunk = PreprocessedChunk({}, {}, observed)
    for view, (normalization, gaussian, scaling) in preprocessors.items():
        present, raw = aligned.take_view_rows(view, rows, len(scaling.columns))
        normalized = normalization(raw)
        imputed, covariances = gaussian.impute(normalized, scaling.projection)
        chunk.raw[view], chunk.imputed[view] = raw, imputed
        observed.means[view] = scatter_rows(scaling(imputed), present)
        observed.present[view] = present
        observed.incomplete_rows[view] = np.flatnonzero(present)[np.isnan(normalized).any(1)]
        observed.missing_covariances[view] = covariances
    return chunk


def iter_preprocessed_chunks(
    preprocessors: Mapping[str, ViewPreprocessor], aligned: AlignedViews, rows: np.ndarray
) -> Iterator[PreprocessedChunk]:
    """Yield `preprocess_rows` for consecutive chunks of `rows`, in bounded memory."""
    shapes = [preprocessor.scaling.projection.shape for preprocessor in preprocessors.values()]
    row_entry_count = sum(column_count + width**2 for column_count, width in shapes)
    chunk_size = max(_MAX_CHUNK_ENTRY_COUNT // row_entry_count, _MIN_CHUNK_ROW_COUNT)
    for start in range(0, len(rows), chunk_size):
        yield preprocess_rows(preprocessors, aligned, rows[start : start + chunk_size])
