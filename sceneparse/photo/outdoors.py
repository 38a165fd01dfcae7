"""Recognizes a photo taken outdoors, by open sky or by foliage."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, size_of, size_with_area


def outdoor_shares(image: Array) -> tuple[float, float]:
    """The shares of an upright photo that look like open sky and like foliage."""
    small = resized(image[::2, ::2], size_with_area(size_of(image), 128 * 96))
    red, green, blue = np.moveaxis(small.astype(np.float32), -1, 0)
    grey = (red + green + blue) / 3
    roughness = cv2.blur(np.abs(cv2.Laplacian(grey, -1)), (3, 3))
    foliage = (green > 1.15 * blue + 3) & (green > 1.03 * red) & (roughness > 10)
    # A window shows sky too, but only open sky reaches the top of the photo. Paint is duller, or less blue.
    sky = (blue > 170) & (blue > red + 30) & (blue > green + 8) & (green > red) & (roughness < 8)
    _, pieces = cv2.connectedComponents(sky.view(np.uint8), connectivity=4)
    open_sky = np.isin(pieces, pieces[1][sky[1]]) if sky[1].mean() > 0.25 else np.zeros_like(sky)
    return float(open_sky.mean()), float(foliage.mean())


def is_outdoors(image: Array) -> bool:
    sky, foliage = outdoor_shares(image)
    return foliage > 0.2 or (sky > 0.04 and foliage > 0.02) or sky > 0.15
