"""Recognizes 360-degree panoramas, which no pinhole camera could have taken, and reads their GPano tags."""

import re

import numpy as np

from sceneparse.core.geometry import Array

# XMP writes a property as an attribute or as an element.
_TAG = re.compile(r"""GPano:(\w+)\s*(?:=\s*["']|>)\s*([-+]?\d{1,9}(?:\.\d+)?)\s*["'<]""")
_FLATTEST = 4.5  # a flatter strip shows neither floor nor ceiling


def gpano_numbers(xmp: str) -> dict[str, float]:
    return {name: float(value) for name, value in _TAG.findall(xmp)}


def is_panorama(pixels: Array, xmp: str, expected: bool = False) -> bool:
    """By its metadata, or by a shape of 2:1 or flatter whose left and right edges continue each other.

    Where one is `expected`, a rough join will do.
    """
    shape, tags = pixels.shape[1] / pixels.shape[0], gpano_numbers(xmp)
    if "GPano" in xmp and "equirectangular" in xmp:
        # An editor may keep the tags on a flat view that it cut out.
        width, height = (tags.get(f"CroppedAreaImage{side}Pixels") for side in ("Width", "Height"))
        if abs(shape / (width / height if width and height else 2) - 1) < 0.02:
            return True
    if not 1.98 < shape < _FLATTEST:
        return False
    columns = pixels.astype(np.float32).swapaxes(0, 1)
    seam = np.abs(columns[0] - columns[-1]).mean()
    unrelated = np.abs(columns[0] - columns[0, ::-1]).mean()
    if expected:
        return bool(seam < 0.5 * unrelated)
    if shape > 2.02:  # the poles are cut off; a symmetric corridor passes the test above, so ask for a true join
        steps = np.abs(np.diff(columns, axis=0)).mean((1, 2))
        return bool(seam < 0.25 * unrelated and seam < 2 * max(steps[0], steps[-1]) + 0.5)
    equator = pixels[len(pixels) // 2].std(0).mean()
    pole = pixels[[0, -1]].std(1).mean(1).min()  # a point stretched over a row, unless a logo hides it
    return bool(seam < 0.25 * unrelated and pole < 0.3 * equator)
