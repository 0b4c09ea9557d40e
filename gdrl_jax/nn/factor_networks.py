"""The decoder and the encoder of the structural layer, as pure functions of their parameters.

The scores of all views are stacked as `[views, rows, components]`, padded with zeros. The same
functions run on NumPy arrays, so that applying a saved model compiles nothing.
"""

from typing import Any

import numpy as np

from gdrl_jax.linalg.arrays import apply_sigmoid, get_namespace

type Array = Any
type NetworkParams = dict[str, Any]


def _apply_dense(layer: NetworkParams, x: Array) -> Array:
    return x @ layer["kernel"] + layer["bias"]


def _apply_silu(x: Array) -> Array:
    return x * apply_sigmoid(x)


def apply_decoder(params: NetworkParams, latents: Array) -> Array:
    """Map `[rows, latents]` to `[views, rows, components]`.

    Each view has a fixed `projection`, which holds its edges; a residual SiLU layer; and a linear
    map beside a tanh layer. In a linear model both hidden layers have width 0.
    """
    x = latents @ params["projection"]
    x = x + _apply_silu(_apply_dense(params["residual_in"], x)) @ params["residual_out"]["kernel"]
    hidden = get_namespace(params, x).tanh(_apply_dense(params["hidden"], x))
    return x @ params["linear"]["kernel"] + _apply_dense(params["output"], hidden)


def compute_decoder_jacobian(params: NetworkParams, latents: Array) -> Array:
    """Return the `[views, rows, latents, components]` Jacobian of `apply_decoder`.

    A linear decoder gives one row, which holds for all.
    """
    projection, skip_kernel = params["projection"], params["linear"]["kernel"]
    if not params["hidden"]["kernel"].size:
        return (projection @ skip_kernel)[:, None]
    in_kernel, out_kernel = params["residual_in"]["kernel"], params["residual_out"]["kernel"]
    x = latents @ projection
    preactivation = _apply_dense(params["residual_in"], x)
    gate = apply_sigmoid(preactivation)
    x = x + (preactivation * gate) @ out_kernel
    hidden = get_namespace(params, x).tanh(_apply_dense(params["hidden"], x))
    silu_derivative = gate * (1 + preactivation * (1 - gate))
    inner = _sum_paths(projection @ in_kernel, silu_derivative, out_kernel) + projection[:, None]
    outer = _sum_paths(params["hidden"]["kernel"], 1 - hidden**2, params["output"]["kernel"])
    return inner @ (outer + skip_kernel[:, None])


def _sum_paths(in_kernel: Array, derivatives: Array, out_kernel: Array) -> Array:
    """Return `in_kernel @ diag(d) @ out_kernel` for each view and each row d, in one product."""
    paths = in_kernel.mT[..., None] * out_kernel[:, :, None]
    products = derivatives @ paths.reshape(*paths.shape[:2], -1)
    return products.reshape(*derivatives.shape[:2], *paths.shape[2:])


def apply_encoder(params: NetworkParams, scores: Array, is_present: Array) -> Array:
    """Estimate `[rows, latents]` from stacked scores and a `[views, rows, 1]` mask of views."""
    xp = get_namespace(params, scores)
    x = xp.concatenate([scores * is_present, 1 - is_present], -1).swapaxes(0, 1)
    x = x.reshape(len(x), -1)
    hidden = _apply_silu(_apply_dense(params["first"], x))
    hidden = _apply_silu(_apply_dense(params["second"], hidden))
    return (x @ params["linear"]["kernel"] + _apply_dense(params["last"], hidden)) @ params[
        "readout"
    ]


def _draw_layer(rng: np.random.Generator, gain: float, *shape: int) -> NetworkParams:
    limit = gain * np.sqrt(3 / max(shape[-2], 1))
    kernel = rng.uniform(-limit, limit, shape).astype(np.float32)
    return {"kernel": kernel, "bias": np.zeros((*shape[:-2], 1, shape[-1]), np.float32)}


def initialize_decoder(
    rng: np.random.Generator, loadings: np.ndarray, hidden: int, output_gain: float
) -> NetworkParams:
    """Return a decoder close to the linear map `[views, latents, components]` of `loadings`."""
    view_count, latent_count, width = loadings.shape
    residual_width = hidden // 2
    hidden += residual_width
    hidden_layer = _draw_layer(rng, 1, view_count, latent_count, hidden)
    residual_out = _draw_layer(rng, output_gain, view_count, residual_width, latent_count)
    return {
        "projection": np.tile(np.eye(latent_count, dtype=np.float32), (view_count, 1, 1)),
        "residual_in": _draw_layer(rng, 1, view_count, latent_count, residual_width),
        "residual_out": {"kernel": residual_out["kernel"]},
        "hidden": hidden_layer,
        "output": _draw_layer(rng, output_gain, view_count, hidden, width),
        "linear": {"kernel": loadings.astype(np.float32)},
    }


def initialize_encoder(
    rng: np.random.Generator, coefficients: np.ndarray, hidden: int, output_gain: float
) -> NetworkParams:
    """Return an encoder close to the linear map `[views, components, latents]`."""
    latent_count = coefficients.shape[-1]
    padded = np.pad(coefficients, ((0, 0), (0, 1), (0, 0)))  # the indicator of an absent view
    kernel = padded.reshape(padded.shape[0] * padded.shape[1], latent_count).astype(np.float32)
    return {
        "first": _draw_layer(rng, 1, len(kernel), hidden),
        "second": _draw_layer(rng, 1, hidden, hidden),
        "last": _draw_layer(rng, output_gain, hidden, latent_count),
        "linear": {"kernel": kernel},
        "readout": np.eye(latent_count, dtype=np.float32),
    }
