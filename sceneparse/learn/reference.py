"""What a frame's depth and class labels say about its geometry: the target of all training."""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.core.geometry import Array, fit_within, resized, resized_labels, scaling, size_of, unit
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.evidence.depth_edges import half_disc_folds, occlusions
from sceneparse.evidence.depth_normals import normals_from_depth
from sceneparse.evidence.depth_planes import planes_from_depth
from sceneparse.learn.dataset import Frame

SIDE = 320
UNKNOWN = -1

# NYU-40 classes. Doors, windows, pictures and mats take the role of what they lie on.
_ROLES = np.full(40, OBJECT)
_ROLES[[1, 19]], _ROLES[[0, 7, 8, 10, 12, 18, 29]], _ROLES[21] = FLOOR, WALL, CEILING
_ROLES[[15, 27, 37]] = UNKNOWN
_BARE = np.isin(np.arange(40), [0, 1, 21])
_PROP_OR_UNLABELLED = 39


@dataclass(frozen=True)
class Reference:
    """Maps of one size, with `K` to match. Integer maps hold `UNKNOWN` where they say nothing."""

    K: Array
    valid: Array
    depth: Array
    normals: Array  # on a plane, that plane's
    planes: Array  # a number for each connected planar patch
    folds: Array  # (height, width, 2, 8): convex and concave, by orientation
    occlusions: Array
    roles: Array
    bare: Array  # 1 on floor, wall and ceiling with nothing on them
    classes: Array

    @property
    def edges(self) -> Array:
        """(height, width, 3): convex, concave, occluding."""
        return np.dstack([self.folds.max(-1), self.occlusions])


def measured_geometry(metres: Array, K: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The first five fields of a `Reference`, from a depth map that is 0 where missing."""
    size = fit_within(size_of(metres), SIDE)
    K, valid = scaling(size_of(metres), size) @ K, resized_labels(metres, size) > 0
    depth = 1 / resized(1 / nearest_filled(metres, metres <= 0), size)
    normals = normals_from_depth(depth, K)
    planes, parameters = planes_from_depth(depth, normals, valid, K)
    normals[planes >= 0] = -unit(parameters)[planes[planes >= 0]]
    return K, valid, depth, normals, planes


def reference_of(frame: Frame) -> Reference:
    K, valid, depth, normals, planes = measured_geometry(frame.depth(), frame.K)
    size = size_of(depth)
    classes = frame.classes()
    classes = np.full(depth.shape, UNKNOWN) if classes is None else certain_classes(resized_labels(classes, size))
    roles, bare = (np.where(classes >= 0, table[classes], UNKNOWN) for table in (_ROLES, _BARE))
    return with_edges(K, valid, depth, normals, planes, roles, bare, classes)


def with_edges(
    K: Array, valid: Array, depth: Array, normals: Array, planes: Array, roles: Array, bare: Array, classes: Array
) -> Reference:
    """Completes the maps with edges. Normals turn at an occlusion too, but that is no fold."""
    size = size_of(depth)
    half = fit_within(size, max(size) // 2)
    jumps = occlusions(depth, K)
    folds = half_disc_folds(resized(normals, half), scaling(size, half) @ K)
    folds = resized(folds.reshape(half[1], half[0], -1), size).reshape(*depth.shape, 2, -1)
    folds *= 1 - cv2.dilate(jumps, np.ones((7, 7), np.uint8))[..., None, None]
    return Reference(K, valid, depth, normals, planes, folds, jumps, roles, bare, classes)


def certain_classes(classes: Array) -> Array:
    """NYU-40 classes, with `UNKNOWN` on the thin seams between objects, which share the last class's number."""
    last = classes == _PROP_OR_UNLABELLED
    thick = cv2.morphologyEx(last.view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)) > 0
    return np.where(last & ~thick, UNKNOWN, classes.astype(int))
