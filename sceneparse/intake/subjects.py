"""Doubts about pictures that are not one view of one room."""

import numpy as np

from sceneparse.camera.bending import is_cylindrical
from sceneparse.intake.known import Known
from sceneparse.intake.trials import Trial
from sceneparse.photo.collage import is_collage
from sceneparse.photo.outdoors import is_outdoors

_WIDEST_SHAPE = 2.5  # no camera's own is longer
_COLLAGE = "This looks like a collage of several photos. Cut them apart, and parse each one."
_PANORAMA = (
    "This looks like a stitched panorama, in which straight walls bend. Parse one of the photos that it was "
    "made from or, if it is a plain crop, give `fov` or `intrinsics`."
)
_OUTDOORS = (
    "This does not look like a room; it may be an outdoor photo, or a close-up. Only rooms are parsed well."
)
_UP = "The photo is not upright by the given `up`, which points against gravity: (0, -1, 0) in a level photo."
_TURN = "It is not clear which way up this photo is. Give `up`, such as (0, -1, 0) if it is upright."


def subject_doubts(trial: Trial, known: Known, may_bend: bool) -> tuple[str, ...]:
    """A sentence for each reason to think that the view is no upright photo of a room."""
    image, (width, height) = trial.photo.working, trial.photo.size
    unstated = known.K is None and known.fov is None
    upright, steep = trial.cues.turns[0], known.up is not None and np.hypot(*known.up[:2]) < 0.6
    wide = width > 1.4 * height and may_bend and not trial.framing.bending  # a panorama is never straightened
    signs = {
        _COLLAGE: unstated and is_collage(image),
        _PANORAMA: unstated and (width > _WIDEST_SHAPE * height or (wide and is_cylindrical(trial.bows))),
        _OUTDOORS: known.depth is None and is_outdoors(image, trial.cues.strangeness) and not trial.is_steep,
        _UP: known.up is not None and not steep and upright < 0.02,
        _TURN: known.up is None and upright < 0.2 and not trial.is_steep,
    }
    return tuple(doubt for doubt, holds in signs.items() if holds)
