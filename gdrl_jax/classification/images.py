"""Reading of image files. Pillow is imported on first use."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gdrl_jax.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_SIDE_LENGTH = 1024  # in pixels, before the image model's own preprocessing


class ImageFile(NamedTuple):
    """An open image file."""

    content: bytes
    image: Image  # only the header has been decoded


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile]:
    """Open `path`. A read or decode error, also inside the block, becomes an `InputError`."""
    import PIL.Image

    try:
        content = path.read_bytes()
        with PIL.Image.open(io.BytesIO(content)) as image:
            yield ImageFile(content, image)
    except (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "corrupt, too large or of an unknown format"
        raise InputError(
            f"Cannot read the image {path}: {reason}. Convert it to JPEG or PNG, or remove it."
        ) from error


def load_square_image(path: Path) -> Image:
    """Load `path` in RGB, with its EXIF orientation applied, and stretch it to a square.

    Without the stretch, the model's center crop would cut off a standing person's head and legs.
    """
    import PIL.Image
    import PIL.ImageOps

    with open_image(path) as file:
        image = PIL.ImageOps.exif_transpose(file.image)
        if image.mode == "F":
            raise ValueError("floating-point pixels have no defined white level")
        if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
            image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        side_length = min(max(image.size), _MAX_SIDE_LENGTH)
        return image.convert("RGB").resize((side_length, side_length))
