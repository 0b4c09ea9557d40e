"""TwoShapes: an image of a circle and an image of a triangle, which share their position.

Example:
    views, factors = two_shapes().sample(None, jax.random.key(0), 100)
"""

import jax
import jax.numpy as jnp
import numpy as np

from gdrl_jax.batch import Views
from gdrl_jax.errors import check_integer
from gdrl_jax.synthetic.base import Generator, GeneratorParams, Sample

STRUCTURE = {"a+b": 2, "a": 2, "b": 2}
# Fractions of the image's side, small enough to keep both shapes inside the image.
_CIRCLE_RADIUS = 0.22
_TRIANGLE_INRADIUS = 0.14
_MAX_OFFSET = 0.2
# The outward normals of the triangle's sides, as (down, right).
_TRIANGLE_NORMALS = np.array([[1.0, 0.0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]], np.float32)


def render_shapes(factors: Views, size: int = 32) -> Views:
    """Render the two images of one row.

    Args:
        factors: Two values in [-1, 1] per block. `a+b` moves both shapes down and right. `a` sets
            the intensity of the circle (0.6 to 1) and of its background (0 to 0.4), so the shape is
            always visible. `b` does the same for the triangle.
        size: The side of an image, in pixels.

    Returns:
        The `[size, size]` images `a` (the circle) and `b` (the triangle).
    """
    pixel_centers = (np.moveaxis(np.indices((size, size), np.float32), 0, -1) + 0.5) / size - 0.5
    down, right = jnp.moveaxis(pixel_centers - _MAX_OFFSET * factors["a+b"], -1, 0)
    # Signed distances, which are positive outside the shape.
    circle_distance = jnp.sqrt(down**2 + right**2 + 1e-12) - _CIRCLE_RADIUS
    projections = jnp.stack([y * down + x * right for y, x in _TRIANGLE_NORMALS])
    triangle_distance = jnp.max(projections, 0) - _TRIANGLE_INRADIUS

    def fill_shape(signed_distance: jax.Array, intensities: jax.Array) -> jax.Array:
        coverage = jnp.clip(0.5 - signed_distance * size, 0, 1)  # anti-aliased over one pixel
        foreground = coverage * (0.8 + 0.2 * intensities[0])
        return foreground + (1 - coverage) * (0.2 + 0.2 * intensities[1])

    return {
        "a": fill_shape(circle_distance, factors["a"]),
        "b": fill_shape(triangle_distance, factors["b"]),
    }


def two_shapes(size: int = 32) -> Generator:
    """Build a generator that passes uniform factors to `render_shapes`.

    Args:
        size: The side of an image, in pixels.

    Returns:
        A generator without parameters: its `init` returns None.
    """
    check_integer("size", size, minimum=4)

    def sample_row(params: GeneratorParams, key: jax.Array) -> Sample:
        uniforms = jax.random.uniform(key, (6,), minval=-1, maxval=1).reshape(3, 2)
        factors = dict(zip(STRUCTURE, uniforms, strict=True))
        return Sample(render_shapes(factors, size), factors)

    return Generator(dict(STRUCTURE), lambda key: None, sample_row)
