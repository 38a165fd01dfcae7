"""How far to trust each pixel, and the parse as a whole."""

import cv2
import numpy as np

from sceneparse.camera.segments import axis_of, lengths_of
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


def reliability(confidence: Array, view: View) -> float:
    """0 to 1: confident evidence, in a picture whose straight lines run along more than one room axis."""
    axes = axis_of(view.segments, view.vanishing_points)
    lengths = (lengths_of(view.segments) - 12).clip(0)
    along = np.sort(np.bincount(axes + 1, lengths, 4)[1:])
    structure = 1 - np.exp(-(along[0] + along[1]) / 150)
    order = np.clip(along.sum() / (lengths.sum() + 1) / 0.5, 0, 1)
    lines = structure * order
    if view.maps.measured is not None:
        lines = max(lines, float((view.maps.measured > 0).mean()))
    return float(np.clip((confidence.mean() - 0.2) / 0.5, 0, 1) ** 0.5 * lines)
