"""Recognizes 360-degree panoramas, which no pinhole camera could have taken."""

import numpy as np

from sceneparse.core.geometry import Array


def is_panorama(pixels: Array, xmp: bytes | str) -> bool:
    """By its metadata, or by a 2:1 shape whose left and right edges continue each other."""
    if "GPano" in str(xmp) and "equirectangular" in str(xmp):
        return True
    if abs(pixels.shape[1] / pixels.shape[0] - 2) > 0.02:
        return False
    columns = pixels.astype(np.float32).swapaxes(0, 1)
    seam = np.abs(columns[0] - columns[-1]).mean()
    unrelated = np.abs(columns[0] - columns[0, ::-1]).mean()
    equator = pixels[len(pixels) // 2].std(0).mean()
    poles = pixels[[0, -1]].std(1).mean()  # each is one point, stretched over a row
    return bool(seam < 0.25 * unrelated and poles < 0.3 * equator)
