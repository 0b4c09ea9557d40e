"""Encoding of scaled features as latents, and their normalization for the head."""

import jax
import numpy as np
import pandas as pd

from gdrl_jax.classification.networks import ENCODER_CLASSES
from gdrl_jax.data.alignment import check_finite_factors
from gdrl_jax.models.state import EncoderState
from gdrl_jax.runtime.chunking import apply_to_rows


def encode_features(encoder: EncoderState, features: np.ndarray) -> np.ndarray:
    """Map scaled features, `[rows, columns]`, to latents, `[rows, latent_dim]`.

    A variational encoder returns its posterior mean. The kind "none" returns `features` itself.
    """
    if encoder.kind == "none":
        return features
    network = ENCODER_CLASSES[encoder.kind](**encoder.architecture)
    outputs = apply_to_rows(network, {"params": encoder.params}, features)
    return jax.tree.leaves(outputs)[0]


def compute_mean_squares(x: np.ndarray) -> np.ndarray:
    """Return the mean square of each row of `x`, `[rows, 1]`, without copying `x`."""
    return np.einsum("ij,ij->i", x, x)[:, None] / x.shape[1]


def check_finite_norms(x: np.ndarray, ids: pd.Index) -> None:
    """Raise an `InputError` that names, by `ids`, the rows of `x` whose squared norm overflows."""
    check_finite_factors(compute_mean_squares(x), ids)


def normalize_latents(
    latents: np.ndarray,
    mean: np.ndarray | float = 0,
    scale: np.floating | float = 1,
    *,
    unit_length: bool,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Center the latents and rescale them to a mean square of 1.

    Args:
        latents: `[rows, latent_dim]`.
        mean: `[latent_dim]`, the mean of the training latents.
        scale: The root mean square of the centered training latents.
        unit_length: Whether to divide each row by its own root mean square, instead of `scale`.
        out: The array to write to, which may be `latents`.

    Returns:
        `[rows, latent_dim]`.
    """
    centered = np.subtract(latents, mean, out=out)
    if unit_length:
        centered /= np.sqrt(compute_mean_squares(centered) + 1e-12 * scale**2)
    else:
        centered /= scale
    return centered
