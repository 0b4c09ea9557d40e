"""Decoding image files."""

import numpy as np
import pytest
from PIL import Image

from gdrl_jax import InputError
from gdrl_jax.classification.image_datasets import find_images
from gdrl_jax.classification.images import load_square_image

EXIF_ORIENTATION_TAG = 0x0112


def test_load_square_image_is_independent_of_format_mode_and_orientation(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 6)).astype(np.uint8)
    image = Image.fromarray(pixels)
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6  # rotate 90 degrees clockwise to display
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "rotated.png", exif=exif)
    for name in ("16bit.png", "16bit.tif", "16bit.pgm"):
        Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / name)
    for mode in ("RGBA", "P", "L"):
        image.convert(mode).save(tmp_path / f"{mode}.png")
    image.convert("CMYK").save(tmp_path / "CMYK.tif")
    expected = image.convert("RGB").resize((12, 12))
    for path in find_images(tmp_path):
        np.testing.assert_array_equal(load_square_image(path), expected, path.name)


def test_load_square_image_rejects_floating_point_pixels(tmp_path):
    Image.fromarray(np.ones((4, 4), np.float32)).save(tmp_path / "float.tif")
    with pytest.raises(InputError, match=r"Cannot read the image .*float\.tif"):
        load_square_image(tmp_path / "float.tif")
