"""How far to trust each pixel."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, degrees_between
from sceneparse.evidence.complete import CompleteEvidence

_HALVING_DEGREES = 20.0


def pixel_confidence(normals: Array, planar: Array, maps: CompleteEvidence) -> Array:
    """0 to 1. It halves for every 20 degrees of error that the evidence and the planes lead one to expect."""
    disagreement = cv2.blur(degrees_between(normals, maps.normals).astype(np.float32), (5, 5))
    error = 0.8 * maps.uncertainty + np.where(planar, 0.4 * disagreement, 0.3 * maps.uncertainty)
    return (0.5 ** (error / _HALVING_DEGREES)).astype(np.float16).astype(np.float32)
