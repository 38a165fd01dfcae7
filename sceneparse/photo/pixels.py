"""Pixels of any mode or number type as 8-bit sRGB, as a viewer shows them."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms

from sceneparse.core.geometry import Array

_SRGB = ImageCms.createProfile("sRGB")


def from_array(array: Array) -> Image.Image:
    """Grey, RGB or RGBA: uint8, uint16, or floats from 0 to 1 or 0 to 255. Raises `ValueError` otherwise."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise ValueError(f"an image array has shape (height, width, 3), not {array.shape}")
    if array.dtype.kind not in "uif":
        raise ValueError(f"an image array holds numbers, not {array.dtype}")
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    low, high = array.min(), array.max()
    if not np.isfinite([low, high]).all():
        raise ValueError("it holds NaN or infinite values")
    # Resampling overshoots a little, so floats may stray just past their range.
    white = 65535 if array.dtype.str[1:] == "u2" else 1 if array.dtype.kind == "f" and high < 1.5 else 255
    if low < -0.25 * min(white, max(high, 1)) or high > 1.5 * white:
        raise ValueError(f"its values run from {low:g} to {high:g}; use 0 to 255, uint16, or floats from 0 to 1")
    return Image.fromarray((array * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))


def resizable(image: Image.Image) -> Image.Image:
    """The image in an 8-bit mode that resamples well and still suits its colour profile."""
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        # Pillow holds some 16-bit files, such as PGM, in 32 bits.
        widened = image.mode == "I" and values.min() >= 0 and 255 < values.max() <= 65535
        return from_array(values.astype(np.uint16) if widened else values)
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def in_srgb(image: Image.Image, profile: bytes | None) -> Array:
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), _SRGB, outputMode="RGB") or image
    return np.asarray(image.convert("RGB"))
