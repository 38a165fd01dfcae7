"""How close borders and masks are to the outlines that people drew in a frame's class labels."""

from collections.abc import Mapping
from functools import cached_property

import cv2
import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.raster import nearest_filled
from sceneparse.learn.reference import UNKNOWN, certain_classes

# NYU-40 classes. Curtains and the unnamed may belong to the room or stand in it.
MATERIALS = {"paint": 0, "flooring": 1}
_ROOM, _EITHER, _UNLABELLED = [0, 1, 7, 8, 10, 12, 18, 19, 21, 29], [15, 27, 37, 39], 39
_TOLERANCE, _MARGIN = 2.5 / 640, 14 / 640  # in photo widths; NYU's photos have a white margin
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class DrawnOutlines:
    """A frame's class labels. Each method gives (hits, total) in pixels, by the name of the share."""

    def __init__(self, classes: Array) -> None:
        seams = certain_classes(classes) == UNKNOWN
        self._classes = nearest_filled(classes, seams) if seams.any() else classes
        self._tolerance, margin = _TOLERANCE * max(classes.shape), round(_MARGIN * max(classes.shape))
        self._inside = np.pad(np.ones(np.subtract(classes.shape, 2 * margin).clip(0), bool), margin)
        self._inside = self._inside[: classes.shape[0], : classes.shape[1]]

    def border_counts(self, labels: Array, is_object: Array) -> Mapping[str, Array]:
        """For the borders between the surfaces in `labels`, of which `is_object` marks the furniture."""
        room = np.isin(self._classes, _ROOM)
        drawn = _contact(room, ~room & ~np.isin(self._classes, _EITHER)) & self._inside
        found = _borders(is_object[labels]) & self._far_from_unlabelled
        return {
            "outlines recall": self._near(drawn, _borders(labels)),
            "outlines precision": self._near(found, _borders(self._classes)),
        }

    def mask_counts(self, material: str, found: Array) -> Mapping[str, Array]:
        """For the pixels `found` to show one of `MATERIALS`."""
        drawn, labelled = self._classes == MATERIALS[material], self._inside & (self._classes != _UNLABELLED)
        outline = _borders(found)
        return {
            f"{material} IoU": np.array([(found & drawn & labelled).sum(), ((found | drawn) & labelled).sum()]),
            f"{material} edge recall": self._near(_contact(drawn, labelled & ~drawn) & self._inside, outline),
            f"{material} edge precision": self._near(outline & self._far_from_unlabelled, _borders(drawn)),
        }

    @cached_property
    def _far_from_unlabelled(self) -> Array:
        return self._inside & ~_widened(self._classes == _UNLABELLED, 2 * self._tolerance)

    def _near(self, pixels: Array, others: Array) -> Array:
        return np.array([(pixels & _widened(others, self._tolerance)).sum(), pixels.sum()])


def _widened(mask: Array, radius: float) -> Array:
    offsets = np.arange(-int(radius), int(radius) + 1)
    return cv2.dilate(mask.view(np.uint8), (np.hypot(offsets, offsets[:, None]) <= radius).view(np.uint8)) > 0


def _borders(labels: Array) -> Array:
    return cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, _CROSS) > 0


def _contact(a: Array, b: Array) -> Array:
    return _widened(a, 1) & _widened(b, 1) & (a | b)
