"""Posterior inference and imputation in a model of one view."""

from collections.abc import Iterator, Mapping

import numpy as np

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.models.imputation import Imputer
from gdrl_jax.models.posterior import PosteriorArrays, concatenate_posteriors
from gdrl_jax.models.state import ModelState
from gdrl_jax.nn.single_view import HeteroscedasticVAE, Unmixing
from gdrl_jax.runtime.chunking import apply_to_rows

_MAX_CHUNK_ENTRY_COUNT = 2**22
_MAX_SAMPLED_ENTRY_COUNT = 2**19  # smaller, because each row is sampled many times


def apply_readout(latents: np.ndarray, readout: Mapping[str, np.ndarray]) -> np.ndarray:
    """Map `[rows, units]` latents to `[rows, factors]`.

    `readout` holds an affine map as `matrix` and `offset`. In flow ICA, a piecewise linear function
    through `knots` and `values` is then applied to each factor.
    """
    factors = latents @ readout["matrix"] + readout["offset"]
    if "knots" in readout:
        columns = map(np.interp, factors.T, readout["knots"], readout["values"], strict=True)
        factors = np.transpose(list(columns))
    return factors.astype(np.float32)


def encode_standardized(
    state: ModelState, standardized: np.ndarray, domain: np.ndarray
) -> np.ndarray:
    """Encode complete rows.

    Args:
        state: A model of one view.
        standardized: `[rows, modeled columns]`.
        domain: `[rows]` indices into `state.domains`.

    Returns:
        `[2, rows, factors]`: the posterior means, then the variances.
    """
    if not state.blocks:
        return np.zeros((2, len(standardized), 0), np.float32)
    readout, inputs = state.params["readout"], (standardized, domain)
    params = state.params["method"]["network"]
    if "knots" in readout:
        latents = apply_to_rows(Unmixing(**state.architecture), params, *inputs, method="encode")
        # A factor has variance 1, so the variance that its posterior mean lacks is residual.
        variances = np.maximum(1 - readout["values"].var(1), 0) * np.ones_like(latents[:, :1])
    else:
        network = HeteroscedasticVAE(**state.architecture)
        latents, log_std = apply_to_rows(network, params, *inputs, method="encode_with_log_std")
        variances = np.exp(2 * log_std) @ readout["matrix"] ** 2
    return np.stack([apply_readout(latents, readout), variances], dtype=np.float32)


def _iter_chunks(
    aligned: AlignedViews, imputer: Imputer | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Validate the only view, and yield row indices with their values in bounded memory."""
    (table,) = aligned.tables.values()
    if imputer:
        imputer.normalization.check_new_rows(table)
    rows = np.arange(table.values.shape[0])
    chunk_size = max(_MAX_CHUNK_ENTRY_COUNT // table.values.shape[1], 1)
    for chunk_rows in np.split(rows, rows[chunk_size::chunk_size]):
        yield chunk_rows, table.take(chunk_rows)


def _infer_chunk(state: ModelState, values: np.ndarray, domain: np.ndarray) -> PosteriorArrays:
    (scaling,) = state.scalings.values()
    if not state.imputer:
        return PosteriorArrays(encode_standardized(state, scaling(values), domain)[0])
    inputs, is_outlier = state.imputer.prepare_inputs(values)
    factors, variances = encode_standardized(state, scaling(inputs), domain)
    incomplete_rows = np.flatnonzero(np.isnan(inputs).any(1))
    chunk_size = max(_MAX_SAMPLED_ENTRY_COUNT // len(scaling.columns), 1)
    for start in range(0, len(incomplete_rows), chunk_size):  # multiple imputation
        rows = incomplete_rows[start : start + chunk_size]
        samples = state.imputer.iter_input_samples(values[rows])
        encoded = [encode_standardized(state, scaling(x), domain[rows]) for x in samples]
        sample_means, sample_variances = np.stack(encoded, 1)
        factors[rows] = sample_means.mean(0)
        variances[rows] = sample_means.var(0) + sample_variances.mean(0)
    return PosteriorArrays(factors, np.sqrt(variances), is_outlier)


def infer_single_view_posterior(
    state: ModelState, aligned: AlignedViews, domain: np.ndarray
) -> PosteriorArrays:
    """Return the posterior of every row, given `[rows]` indices into `state.domains`."""
    chunks = _iter_chunks(aligned, state.imputer)
    return concatenate_posteriors(_infer_chunk(state, x, domain[rows]) for rows, x in chunks)


def impute_single_view(imputer: Imputer, aligned: AlignedViews) -> np.ndarray:
    """Return the only view as `[rows, columns]`, with conditional means in its missing entries."""
    return np.concatenate([imputer.impute(x) for _, x in _iter_chunks(aligned, imputer)])
