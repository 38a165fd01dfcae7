"""The pixels of objects and openings. Like masks, these need the evidence's detail, and they decide nothing."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from skimage.segmentation import watershed

from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, Size, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.room.polygons import filled, traced
from sceneparse.room.records import SceneObject

_RECTANGULAR = 0.85  # the IoU with its class at which an opening keeps its rectangle
_COVERS = [CHANNEL[name] for name in ("curtain", *CATEGORIES)]


def object_masks(parsed: Parsed, classes: Array, objects: Sequence[SceneObject]) -> Array:
    """Each pixel's object, or -1, at the size of `classes`.

    A chair's legs are too thin for a surface. So an object takes the pixels of its category that adjoin it, and
    gives up those that show the room or a piece of another category. Loose things on it stay with it.
    """
    owners, channels = np.full(len(parsed.surfaces), -1), np.full(len(objects) + 1, -1)
    for thing in objects:
        owners[list(thing.surfaces)], channels[thing.id] = thing.id, CHANNEL[thing.category]
    labels, likeliest = owners[label_map(parsed, size_of(classes))], classes.argmax(-1)
    masks = np.where((likeliest == channels[labels]) | (likeliest == CHANNEL["other"]), labels, -1)
    for channel in set(channels[:-1].tolist()) - {CHANNEL["other"]}:
        shown = likeliest == channel
        masks[shown] = watershed(~shown, np.where(shown, masks + 1, 0), mask=shown)[shown] - 1
    return masks


def opening_outline(rectangle: shapely.Geometry, kind: str, classes: Array, photo: Size) -> shapely.Geometry:
    """The rectangle, unless the opening is arched, round, or not where its wall is."""
    inside = filled(rectangle, photo, size_of(classes))
    near = cv2.dilate(inside.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
    shown, hidden = near.copy(), inside.copy()
    shown[near] = classes[near, CHANNEL[kind]] + classes[near, CHANNEL["trim"]] * inside[near] > 0.4
    hidden[inside] = classes[inside][:, _COVERS].sum(1) > 0.5
    if (inside & shown).sum() >= _RECTANGULAR * ((inside & ~hidden) | shown).sum() or not shown.any():
        return rectangle
    return traced(shown | hidden, photo)
