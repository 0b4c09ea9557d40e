"""The generative model of several views, as a pytree with pure `encode`, `decode` and `sample`."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from gdrl_jax.batch import Batch, Views
from gdrl_jax.errors import InputError
from gdrl_jax.likelihoods.base import Array
from gdrl_jax.linalg.arrays import get_namespace
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.structural import LaplacePosterior, StructuralLayer
from gdrl_jax.nn.factor_networks import apply_decoder
from gdrl_jax.structure import Structure


class GenerativeModel(struct.PyTreeNode):
    """Factors with a standard normal prior, a structural layer, and each view's measurement layer.

    The methods work under `jax.jit`, `jax.vmap` and `jax.grad`. On NumPy arrays they use NumPy.

    Attributes:
        block_dimensions: The items of `structure`, in the order of the factors.
        measurements: The measurement layer of each view, in alphabetical order.
        layer: The networks between the factors and the views' scores.
    """

    block_dimensions: tuple[tuple[str, int], ...] = struct.field(pytree_node=False)
    measurements: dict[str, Measurement]
    layer: StructuralLayer

    @property
    def structure(self) -> Structure:
        """Each block's dimension."""
        return dict(self.block_dimensions)

    def encode(self, batch: Batch) -> LaplacePosterior:
        """Infer the factors from any of the views, in the user's units.

        An entry is missing if it is NaN or its mask is 0. Columns are in the order of `decode`.
        """
        if unknown_views := batch.views.keys() - self.measurements.keys():
            raise InputError(f"The model has no view {min(unknown_views)!r}.")
        xp, evidence = get_namespace(self, batch.views), []
        for view, measurement in self.measurements.items():
            x = xp.full((len(batch.weights), len(measurement.bias)), xp.nan)
            if view in batch.views:
                x = xp.where(batch.masks[view], batch.views[view], x)
            evidence.append(measurement.compute_evidence(measurement.normalize(x)))
        return self.layer.infer(evidence)

    def decode(self, factors: Array) -> Views:
        """Map `[..., factors]` to each view's expected `[..., columns]`, at size factor 1."""
        *leading_shape, factor_count = factors.shape
        rows = factors.reshape(int(np.prod(leading_shape)), factor_count)
        xp, means = get_namespace(self, factors), {}
        for index, scores in enumerate(apply_decoder(self.layer.decoder, rows)):
            view, measurement = list(self.measurements.items())[index]
            size = len(measurement.basis)
            covariance = xp.diag(self.layer.score_variance[index, :size])[None]
            mean = measurement.rescale_composition(
                measurement.compute_mean(scores[:, :size], covariance)
            )
            means[view] = mean.reshape(*leading_shape, len(measurement.bias))
        return means

    def sample(self, key: jax.Array, row_count: int) -> Views:
        """Draw `[row_count, columns]` of every view from the model, at size factor 1."""
        factor_key, score_key, *view_keys = jax.random.split(key, 2 + len(self.measurements))
        factors = jax.random.normal(factor_key, (row_count, sum(self.structure.values())))
        scores = apply_decoder(self.layer.decoder, factors)
        scores += jnp.sqrt(self.layer.score_variance[:, None]) * jax.random.normal(
            score_key, scores.shape
        )
        samples = {}
        for index, (view, measurement) in enumerate(self.measurements.items()):
            output = (
                measurement.bias + scores[index, :, : len(measurement.basis)] @ measurement.basis
            )
            x = measurement.likelihood.sample(
                measurement.likelihood_params, output, 1.0, view_keys[index]
            )
            samples[view] = measurement.rescale_composition(x)
        return samples
