"""How far to trust a parse as a whole."""

import numpy as np

from sceneparse.camera.segments import lengths_of, misalignment
from sceneparse.core.geometry import Array, largest
from sceneparse.evidence.view import View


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
