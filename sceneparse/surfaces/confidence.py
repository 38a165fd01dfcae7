"""How far to trust each pixel."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, degrees_between
from sceneparse.evidence.view import View

_HALVING_DEGREES = 20.0
_UNKNOWN_DEGREES = 15.0


def pixel_confidence(normals: Array, planar: Array, decided: Array, view: View) -> Array:
    """0 to 1. It halves for every 20 degrees of error that the evidence and the program lead one to expect."""
    maps = view.maps
    expected = _UNKNOWN_DEGREES if maps.uncertainty is None else maps.uncertainty
    disagreement = cv2.blur(degrees_between(normals, maps.normals).astype(np.float32), (5, 5))
    error = 0.8 * expected + np.where(planar, 0.4 * disagreement, 0.3 * expected) + 4 * (1 - decided)
    return 0.5 ** (error / _HALVING_DEGREES)
