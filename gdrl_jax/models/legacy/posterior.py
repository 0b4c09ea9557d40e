"""Posterior inference in a model of several views, from any subset of views and entries."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gdrl_jax.batch import Views
from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.linalg.arrays import scatter_rows
from gdrl_jax.models.legacy.gauss_newton import GaussNewtonEncoder
from gdrl_jax.models.legacy.linear_gaussian import ArraysByView
from gdrl_jax.models.legacy.multiview import MultiViewModel
from gdrl_jax.models.legacy.preprocessing import PreprocessedChunk
from gdrl_jax.models.posterior import PosteriorArrays, concatenate_posteriors
from gdrl_jax.models.state import ModelState
from gdrl_jax.nn.networks import JointEncoder
from gdrl_jax.runtime.chunking import apply_to_rows
from gdrl_jax.structure import build_edges


class SubsetEncoder(nn.Module):
    """An encoder for rows in which some views are missing.

    Attributes:
        features: The output dimension.
        hidden: The hidden width of the network.
    """

    features: int
    hidden: int = 128

    @nn.compact
    def __call__(self, views: Views, masks: Views) -> jax.Array:
        """Map views and their `[rows, 1]` masks, which are 0 if missing, to `[rows, features]`."""
        inputs = {
            name: jnp.hstack([jnp.where(masks[name], view, 0), masks[name]])
            for name, view in views.items()
        }
        return JointEncoder(self.features, self.hidden, name="encoder")(inputs)


def encode_complete_rows(
    params: Any, architecture: Mapping[str, Any], views: ArraysByView
) -> np.ndarray:
    """Return the `[rows, units]` latents of whitened `[rows, components]` views, unrotated."""
    units, hidden = architecture["units"], architecture["hidden"]
    if architecture["uses_gauss_newton"]:
        width = max(x.shape[1] for x in views.values())
        return apply_to_rows(GaussNewtonEncoder(len(views), width, units, hidden), params, views)
    return apply_to_rows(JointEncoder(units, hidden), params["encoder"], views)


def _encode_views(
    state: ModelState, whitened: ArraysByView, present: ArraysByView
) -> tuple[np.ndarray, np.ndarray]:
    """Return a nonlinear model's factors, and their variance due to missing views."""
    factor_count, architecture = sum(state.blocks.values()), state.architecture
    is_complete = np.asarray(np.all(list(present.values()), 0))
    factors, variances = np.zeros((2, len(is_complete), factor_count), np.float32)
    if factor_count and is_complete.any():
        views = {view: x[is_complete] for view, x in whitened.items()}
        latents = encode_complete_rows(state.params["method"], architecture, views)
        readout = state.params["readout"]
        factors[is_complete] = (latents @ readout["matrix"] + readout["offset"])[:, :factor_count]
    if factor_count and not is_complete.all():
        network = SubsetEncoder(architecture["subset_outputs"], architecture["subset_hidden"])
        views = {view: x[~is_complete] for view, x in whitened.items()}
        masks = {view: mask[~is_complete, None] for view, mask in present.items()}
        outputs = apply_to_rows(network, state.params["subsets"], views, masks)
        factors[~is_complete], log_variances = np.hsplit(outputs, [factor_count])
        if log_variances.size:
            variances[~is_complete] = np.exp(np.minimum(log_variances, 1))
    return factors, variances


def _find_informed_factors(state: ModelState, present: ArraysByView) -> np.ndarray:
    """Return a `[rows, factors]` mask, true where a row has a view of the factor's block."""
    view_masks = np.column_stack([present[view] for view in state.views])
    return view_masks @ build_edges(state.blocks, state.views)


def _infer_chunk(
    state: ModelState, multiview: MultiViewModel, chunk: PreprocessedChunk
) -> PosteriorArrays:
    observed, readout = chunk.observed, multiview.readout
    imputed = multiview.linear_model.impute(observed, readout.coefficients)
    factors, variances = readout(imputed.means), imputed.variances
    if state.architecture:
        factors, network_variances = _encode_views(state, imputed.means, observed.present)
        # The networks account for missing views, but not for missing entries.
        incomplete_rows = np.concatenate(list(observed.incomplete_rows.values()))
        is_incomplete = np.isin(np.arange(len(factors)), incomplete_rows)
        variances = np.maximum(network_variances, variances * is_incomplete[:, None])
    is_informed = _find_informed_factors(state, observed.present)
    return PosteriorArrays(
        np.where(is_informed, factors, 0).astype(np.float32),
        np.where(is_informed, np.sqrt(variances + readout.variances), 1).astype(np.float32),
        multiview.detect_outliers(chunk, imputed),
    )


class LegacyModel(NamedTuple):
    """The evaluator of a `ModelState`, whose `params` hold any networks."""

    multiview: MultiViewModel | None  # None in formats 1 to 3

    def infer_posterior(self, state: ModelState, aligned: AlignedViews) -> PosteriorArrays:
        """Return the posterior of every row. A factor of no observed view has its prior."""
        if multiview := self.multiview:
            chunks = multiview.iter_chunks(aligned)
            return concatenate_posteriors(_infer_chunk(state, multiview, chunk) for chunk in chunks)
        rows, whitened, present = np.arange(len(aligned.ids)), {}, {}
        for view, scaling in state.scalings.items():
            present[view], x = aligned.take_view_rows(view, rows, len(scaling.columns))
            whitened[view] = scatter_rows(scaling(x), present[view])
        factors, _ = _encode_views(state, whitened, present)
        return PosteriorArrays(np.where(_find_informed_factors(state, present), factors, 0))

    def predict(self, aligned: AlignedViews, view: str) -> np.ndarray:
        """Return the `[rows, columns]` of `view`, with its missing entries imputed."""
        assert self.multiview
        chunks = self.multiview.iter_chunks(aligned)
        return np.concatenate([self.multiview.predict(chunk, view) for chunk in chunks])
