"""How far to trust a parse as a whole."""

from dataclasses import replace

import numpy as np

from sceneparse.camera.segments import lengths_of, misalignment
from sceneparse.core.doubts import with_doubts
from sceneparse.core.geometry import largest, resized, scaling, size_of, size_with_area, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import DOUBTFUL
from sceneparse.intake.view import PinholeView

_NO_ROOM = (
    "The photo shows few straight edges and flat surfaces at right angles, so it may not be of a room, "
    "or may be blurred or too close. A sharp view that takes in a corner of the room would help."
)
_UNSURE = (
    "The evidence is unsure of most of the photo. More light, a sharper picture or measured depth would help."
)
_HALF_DEGREES = 36.0  # the expected error that halves reliability
_DEGREES_PER_ZOOM = 30.0  # about what a wrong focal length turns a slanted normal by, for each unit of its log
_ROOM_ENOUGH = 0.5


def judged(parsed: Parsed, view: PinholeView) -> Parsed:
    """`parsed`, a parse of `view`, with its reliability and its doubts."""
    # Confidence halves for every 20 degrees of expected error.
    degrees = -20 * np.log2(parsed.confidence.clip(0.01)).mean() + _DEGREES_PER_ZOOM * view.focal_error
    sureness = float(1 / (1 + (degrees / _HALF_DEGREES) ** 2))
    room = min(1, _room_likeness(view) / _ROOM_ENOUGH)
    parsed = replace(parsed, reliability=sureness * room)
    if parsed.reliability < DOUBTFUL:
        return replace(parsed, doubts=(*view.doubts, _NO_ROOM if room < sureness else _UNSURE))
    return with_doubts(parsed, view.doubts)


def _room_likeness(view: PinholeView) -> float:
    """0 to 1. Each sign of a room counts in full from the level that rooms reach."""
    to_working = scaling(view.photo.size, size_of(view.photo.working))
    lengths = lengths_of(view.segments)
    sines = np.abs(misalignment(view.segments, view.camera.vanishing_points @ to_working.T))
    long = (lengths - 20).clip(0)
    along = np.sort(np.bincount(sines.argmin(0), long * (sines.min(0) < 0.008 + 0.5 / lengths), 3))
    normals = unit(resized(view.evidence.normals, size_with_area(view.photo.size, 80 * 60)))
    cosines = np.abs(normals @ view.camera.axes.T)
    commonest = np.bincount(cosines.argmax(-1).ravel()).max() / cosines[..., 0].size
    aligned = (largest(cosines) > np.cos(np.radians(15))).mean()
    signs = {
        "lines along several axes": (along[0] + along[1]) / 350,
        "few other lines": (along.sum() / (long.sum() + 1) - 0.15) / 0.3,
        "normals along the axes": aligned / 0.45,
        "more than one orientation": 0.25 + (1 - commonest) / 0.2,
    }
    # Bedding and curtains give few straight lines, so a plainly box-like shape will do, unless it is blank.
    boxlike = (aligned - 0.55) / 0.15, (1 - commonest - 0.2) / 0.15, long.sum() / 200
    room = float(max(np.clip(list(signs.values()), 0, 1).prod(), np.clip(boxlike, 0, 1).prod()))
    return room if view.evidence.measured is None else max(room, float((view.evidence.measured > 0).mean()))
