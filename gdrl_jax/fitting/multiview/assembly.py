"""Assembly of a `GenerativeModel` from fitted layers."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gdrl_jax.fitting.multiview.factor_analysis import LinearFit, compute_block_whitening
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import MeasuredChunk, infer_rows
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.structural import StructuralLayer, build_layer, stack_padded
from gdrl_jax.nn.factor_networks import initialize_decoder, initialize_encoder
from gdrl_jax.structure import build_edges, group_latents_by_block


def assemble_model(
    measurements: Mapping[str, Measurement], layer: StructuralLayer, edges: np.ndarray
) -> GenerativeModel:
    """Order the latents of `layer` by block, and drop those beyond the columns of `edges`."""
    blocks = group_latents_by_block(edges, list(measurements))
    order = [index for indices in blocks.values() for index in indices]
    layer = layer.transform_latents(np.eye(layer.encoder["readout"].shape[1])[:, order])
    dimensions = tuple((block, len(indices)) for block, indices in blocks.items())
    return GenerativeModel(dimensions, dict(measurements), layer)


def assemble_linear_model(
    fit: LinearFit, edges: np.ndarray, views: Sequence[str]
) -> GenerativeModel:
    """Return the model in which a view's scores are the latents that have an edge to it."""
    measurements = {
        view: measurement.replace(basis=measurement.basis[mask])
        for view, measurement, mask in zip(views, fit.measurements, edges, strict=True)
    }
    width = int(edges.sum(1).max())
    loadings = stack_padded([np.eye(len(mask))[:, mask] for mask in edges], width)
    rng = np.random.default_rng(0)  # draws nothing, since there are no hidden units
    decoder, encoder = (
        initialize_decoder(rng, loadings, 0, 0),
        initialize_encoder(rng, 0 * loadings.mT, 0, 0),
    )
    layer = build_layer(decoder, encoder, np.zeros((len(views), width), np.float32))
    return assemble_model(measurements, layer, edges)


def standardize_factors(model: GenerativeModel, chunks: Iterable[MeasuredChunk]) -> GenerativeModel:
    """Give each block mean 0 and identity covariance over `chunks`, as the prior assumes.

    Training leaves both slightly off, which would bias `sample` and the posterior intervals.
    """
    posteriors = [infer_rows(model.layer, list(chunk.evidence.values())) for chunk in chunks]
    factors = np.vstack([x.mean for x in posteriors])
    mean = factors.mean(0)
    covariance = sum(len(x.mean) * x.covariance.mean(0) for x in posteriors)
    covariance = (covariance + (factors - mean).T @ (factors - mean)) / len(factors)
    edges = build_edges(model.structure, list(model.measurements))
    matrix = compute_block_whitening(covariance, edges)
    return model.replace(layer=model.layer.center_latents(mean).transform_latents(matrix))
