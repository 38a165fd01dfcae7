"""Which pixels show a door."""

import cv2
import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array

_THINNEST = 0.035  # of the photo's mean side


def door_share(classes: Array) -> Array:
    """The probability of a door or its frame. Joinery looks alike, so trim that is too wide to be trim counts."""
    joinery = classes[..., CHANNEL["door"]] + classes[..., CHANNEL["trim"]]
    side = 2 * round(_THINNEST * joinery.size**0.5 / 2) + 1
    return np.maximum(
        cv2.morphologyEx(joinery, cv2.MORPH_OPEN, np.ones((side, side), np.uint8)), classes[..., CHANNEL["door"]]
    )
