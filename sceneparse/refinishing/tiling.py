"""A texture in perspective: each pixel gets the mean of the texture over its footprint on the plane."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, size_of
from sceneparse.refinishing.finishes import Finish

_LEAST_TAPS, _MOST_TAPS = 1.5, 6  # across a footprint and along it; a larger one is read from a coarser level
_TAP_TEXELS = 1.4  # the widest gap between taps
_AXES = (1, 0), (0, 1)
_STRIDE = 8  # between the pixels whose footprints are measured
_HORIZON = 1e-3  # the least inverse depth: a mask may stray past its plane's horizon


def tiled(finish: Finish, to_plane: Array, rays: Array, wanted: Array) -> Array:
    """The finish's colours for a block of pixels, small enough that their footprints are alike.

    Args:
        to_plane: 3x3, from a ray to homogeneous metres on the plane.
        rays: (height, width, 3) float32.
        wanted: true for the pixels that will be shown.
    """
    x, y, inverse_depth = cv2.split(cv2.transform(rays, finish.to_repeats @ to_plane))
    np.maximum(inverse_depth, _HORIZON, out=inverse_depth)
    places = cv2.merge([x / inverse_depth, y / inverse_depth])
    steps = [cv2.Sobel(places, -1, *axis, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE) for axis in _AXES]
    shown = wanted[::_STRIDE, ::_STRIDE]
    sampled = (step[::_STRIDE, ::_STRIDE][shown] if shown.any() else step[wanted] for step in steps)
    spans = np.array([np.hypot(*(step * size_of(finish.levels[0])).T).mean() for step in sampled])
    coarseness = max(spans.min() / _LEAST_TAPS, spans.max() / _MOST_TAPS) / _TAP_TEXELS
    number = int(np.ceil(np.log2(max(coarseness, 1))))
    level = finish.levels[min(number, len(finish.levels) - 1)]
    across, down = np.ceil(spans / 2**number / _TAP_TEXELS).clip(1, _MOST_TAPS).astype(int)
    total, texels = np.zeros(rays.shape, np.float32), (*size_of(level), 0, 0)
    for column, row in np.ndindex(across, down):
        tap = cv2.scaleAdd(steps[0], (column + 0.5) / across - 0.5, places)
        tap = cv2.scaleAdd(steps[1], (row + 0.5) / down - 0.5, tap)
        tap = cv2.multiply(tap - np.floor(tap), texels) - np.float32(0.5)
        total += cv2.remap(level, tap, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return total / np.float32(across * down)
