"""Posteriors, outlier distances and predictions of a `GenerativeModel`, in chunks of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.batch import Views
from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.models.cross_view import CrossViewPredictor
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.measurement import Evidence, Measurement, split_missing
from gdrl_jax.models.posterior import PosteriorArrays, concatenate_posteriors
from gdrl_jax.models.structural import LaplacePosterior, StructuralLayer
from gdrl_jax.nn.factor_networks import apply_decoder
from gdrl_jax.runtime.threads import map_in_threads

_MAX_CHUNK_ENTRY_COUNT = 2**24
_BLOCK_ROW_COUNT = 256


class MeasuredChunk(NamedTuple):
    """Consecutive rows of every view."""

    entries: Views  # in the user's units, with NaN where an entry or the view is missing
    evidence: dict[str, Evidence]
    distances: np.ndarray  # [rows, views], the mean squared Pearson residual within each view

    def select_evidence(self, views: Collection[str]) -> list[Evidence]:
        """Return the evidence of every view, as if only `views` had been observed."""
        return [x if view in views else x.erase() for view, x in self.evidence.items()]


def _measure_view(measurement: Measurement, x: np.ndarray) -> tuple[Evidence, np.ndarray]:
    """Rows without the view are skipped, so that complete ones can share a precision matrix."""
    has_view, size = ~np.isnan(x).all(1), len(measurement.basis)
    if not has_view.any():
        return Evidence(np.zeros((len(x), size)), np.zeros((1, size, size))), np.zeros(len(x))
    values = measurement.normalize(x if has_view.all() else x[has_view])
    (information, precision), output = measurement.fit_rows(values)
    score, fisher = measurement.linearize(output, *split_missing(values))
    is_used = (fisher > 0) & measurement.column_mask
    totals = (score**2 * is_used / np.where(is_used, fisher, 1)).sum(1)
    evidence = Evidence(scatter_rows(information, has_view), scatter_rows(precision, has_view))
    return evidence, scatter_rows(totals / is_used.sum(1).clip(1), has_view)


def iter_measured_chunks(
    measurements: Mapping[str, Measurement], aligned: AlignedViews, rows: np.ndarray
) -> Iterator[MeasuredChunk]:
    """Summarize the rows at the indices `rows` by their evidence, in bounded memory."""
    row_entry_count = sum(4 * len(x.bias) + len(x.basis) ** 2 for x in measurements.values())
    chunk_size = max(_MAX_CHUNK_ENTRY_COUNT // row_entry_count, 1)
    for start in range(0, len(rows), chunk_size):
        entries, evidence, distances = {}, {}, []
        for view, measurement in measurements.items():
            has_view, x = aligned.take_view_rows(
                view, rows[start : start + chunk_size], len(measurement.bias)
            )
            entries[view] = scatter_rows(x, has_view, np.nan)
            evidence[view], distance = _measure_view(measurement, entries[view])
            distances.append(distance)
        yield MeasuredChunk(entries, evidence, np.column_stack(distances))


def infer_rows(layer: StructuralLayer, evidence: Sequence[Evidence]) -> LaplacePosterior:
    """Call `layer.infer` on all cores, on blocks of rows whose Jacobians fit in the CPU's cache."""
    row_count = len(evidence[0].information)
    if layer.is_linear or row_count <= _BLOCK_ROW_COUNT:
        return layer.infer(evidence)

    def infer_block(start: int) -> LaplacePosterior:
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        return layer.infer([view.take_rows(rows) for view in evidence])

    entry_count = _BLOCK_ROW_COUNT * layer.decoder["linear"]["kernel"].size + 1
    blocks = map_in_threads(infer_block, range(0, row_count, _BLOCK_ROW_COUNT), entry_count)
    return LaplacePosterior(*map(np.concatenate, zip(*blocks, strict=True)))


def compute_distances(
    model: GenerativeModel, chunk: MeasuredChunk, factors: np.ndarray
) -> np.ndarray:
    """Return `[rows, views + 1]` mean squared residuals: within each view, then of all scores."""
    total, counts = (factors**2).sum(1), np.zeros(len(factors))
    noisy_evidence = model.layer.add_score_noise(list(chunk.evidence.values()))
    for evidence, scores in zip(
        noisy_evidence, apply_decoder(model.layer.decoder, factors), strict=True
    ):
        precision = evidence.precision.diagonal(0, 1, 2)
        gradient = evidence.compute_gradient(scores[:, : precision.shape[1]])
        total += (gradient**2 / (precision + 1)).sum(1)
        counts += (precision / (precision + 1)).sum(1)
    return np.column_stack([chunk.distances, total / counts.clip(1)])


def _iter_new_rows(
    model: GenerativeModel, aligned: AlignedViews
) -> Iterator[tuple[MeasuredChunk, LaplacePosterior]]:
    for view, table in aligned.tables.items():
        model.measurements[view].check_support(table)
    for chunk in iter_measured_chunks(model.measurements, aligned, np.arange(len(aligned.ids))):
        yield chunk, infer_rows(model.layer, list(chunk.evidence.values()))


def infer_generative_posterior(
    model: GenerativeModel, outlier_thresholds: np.ndarray, aligned: AlignedViews
) -> PosteriorArrays:
    """Return the posterior of every row, and whether one of its distances is over its threshold."""
    return concatenate_posteriors(
        PosteriorArrays(
            posterior.mean.astype(np.float32),
            posterior.std.astype(np.float32),
            ~(compute_distances(model, chunk, posterior.mean) <= outlier_thresholds).all(1),
        )
        for chunk, posterior in _iter_new_rows(model, aligned)
    )


def predict_view(
    model: GenerativeModel, cross_view: CrossViewPredictor | None, aligned: AlignedViews, view: str
) -> np.ndarray:
    """Return the entries of `view`, with the posterior predictive mean in each missing one.

    A row that has other views but not this one is predicted by `cross_view`, if that covers it.
    """
    measurement, index = model.measurements[view], list(model.measurements).index(view)
    predictions = []
    for chunk, posterior in _iter_new_rows(model, aligned):
        scores, covariance = model.layer.predict_scores(posterior, index, chunk.evidence[view])
        entries = chunk.entries[view]
        offsets = measurement.estimate_offsets(scores, measurement.normalize(entries))
        means = measurement.compute_mean(scores, covariance, offsets)
        if cross_view and view in cross_view.predictor.regressions:
            has_view = np.column_stack([~np.isnan(x).all(1) for x in chunk.entries.values()])
            rows = has_view.any(1) & ~has_view[:, index]
            subset = {name: x[rows] for name, x in chunk.entries.items()}
            means[rows] = cross_view.predict(model.measurements, subset, view)
        is_absent = np.isnan(entries).all(1)
        means[is_absent] = measurement.rescale_composition(means[is_absent])
        predictions.append(np.where(np.isnan(entries), means, entries))
    return np.concatenate(predictions)
