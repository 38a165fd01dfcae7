"""How far to trust each pixel, and the parse as a whole."""

import cv2
import numpy as np

from sceneparse.camera.segments import lengths_of, misalignment
from sceneparse.core.geometry import Array, degrees_between, largest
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


def reliability(confidence: Array, view: View) -> float:
    """0 to 1: confident evidence of a room. Each sign of one counts in full from the level that rooms reach."""
    lengths = lengths_of(view.segments)
    sines, long = np.abs(misalignment(view.segments, view.vanishing_points)), (lengths - 20).clip(0)
    along = np.sort(np.bincount(sines.argmin(0), long * (sines.min(0) < 0.008 + 0.5 / lengths), 3))
    cosines = view.cosines
    commonest = np.bincount(cosines.argmax(-1).ravel()).max() / confidence.size
    signs = {
        "lines along several axes": (along[0] + along[1]) / 350,
        "few other lines": (along.sum() / (long.sum() + 1) - 0.15) / 0.3,
        "normals along the axes": (largest(cosines) > np.cos(np.radians(15))).mean() / 0.45,
        "more than one orientation": 0.25 + (1 - commonest) / 0.2,
    }
    room = np.clip(list(signs.values()), 0, 1).prod()
    if view.maps.measured is not None:
        room = max(room, (view.maps.measured > 0).mean())
    return float(np.clip((confidence.mean() - 0.2) / 0.5, 0, 1) ** 0.5 * room)
