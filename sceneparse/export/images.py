"""Labels, normals and depth as PNG files."""

import io

import numpy as np
from PIL import Image

from sceneparse.core.geometry import Array


def png(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "PNG", compress_level=2)
    return data.getvalue()


def label_image(labels: Array) -> Image.Image:
    """16-bit surface ids."""
    return Image.fromarray(labels.astype(np.uint16))


def normal_image(normals: Array) -> Image.Image:
    """x, y and z in red, green and blue, from -1 at 0 to 1 at 255."""
    return Image.fromarray((normals * np.float32(127.5) + np.float32(128)).astype(np.uint8))


def depth_image(depth: Array) -> Image.Image:
    """16-bit millimetres; 0 beyond the 65.535 m that those can hold."""
    return Image.fromarray(np.where(depth < 65.535, np.rint(depth * 1000), 0).astype(np.uint16))
