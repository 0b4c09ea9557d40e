"""Latent interpolations on TwoShapes, which show what each block of an autoencoder controls."""

import math

import jax
import numpy as np

from gdrl_jax.batch import Views
from gdrl_jax.intersections.autoencoders import Autoencoders
from gdrl_jax.synthetic.shapes import render_shapes

_FRAME_COUNT = 6
_BLOCK_ORDER = ("a", "a+b", "b")
# A source row and a target row. They differ in every factor, so that any leakage is visible.
_ENDPOINT_FACTORS = {
    "a+b": np.array([[-0.7, -0.7], [0.7, 0.7]]),
    "a": np.array([[0.8, -0.8], [-0.6, 0.6]]),
    "b": np.array([[-0.6, 0.6], [0.8, -0.8]]),
}


def reshape_images(views: Views) -> Views:
    """Reshape flattened square images from `[rows, side * side]` to `[rows, side, side]`."""
    return {view: x.reshape(len(x), math.isqrt(x.shape[1]), -1) for view, x in views.items()}


def interpolate_blocks(models: Autoencoders, dataset_index: int) -> dict[str, Views]:
    """Decode a linear path from the source to the target in each block, with the others fixed.

    Args:
        models: Autoencoders trained on TwoShapes.
        dataset_index: Selects one of `models`.

    Returns:
        By block, then by view: `[frames, side, side]`. The first frame is the source image and the
        last is the target image. The dict is empty if the model diverged.
    """
    rendered = jax.vmap(render_shapes)(_ENDPOINT_FACTORS)
    endpoints = {view: np.reshape(images, (2, -1)) for view, images in rendered.items()}
    latents = models.encode(dataset_index, endpoints)
    if latents is None:
        return {}
    source_latents = {block: np.repeat(z[:1], _FRAME_COUNT, 0) for block, z in latents.items()}

    def decode_path(block: str) -> Views:
        source, target = latents[block]
        path = source_latents | {block: np.linspace(source, target, _FRAME_COUNT)}
        decoded = models.decode(dataset_index, path)
        frames = {view: np.vstack([x[:1], decoded[view], x[1:]]) for view, x in endpoints.items()}
        return reshape_images(frames)

    return {block: decode_path(block) for block in _BLOCK_ORDER}
