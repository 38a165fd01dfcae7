"""The pixels of each object: those of its surfaces, out to where the evidence's classes say that it ends."""

from collections.abc import Sequence

import numpy as np
from skimage.segmentation import watershed

from sceneparse.core.classes import CHANNEL
from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.room.records import SceneObject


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
