"""Which pixels show a door."""

import cv2
import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array

_FRAME = 0.025  # how far a door's frame reaches from it, in the photo's mean side


def door_share(classes: Array) -> Array:
    """The probability of a door or its frame, which is the trim beside it."""
    door = np.ascontiguousarray(classes[..., CHANNEL["door"]])
    side = 2 * round(_FRAME * door.size**0.5) + 1
    return door + classes[..., CHANNEL["trim"]] * (cv2.dilate(door, np.ones((side, side), np.uint8)) > 0.3)
