"""What a parse says about each pixel, on one grid, in the plan frame."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from sceneparse.core.classes import CLASSES
from sceneparse.core.dense import label_map, margin_map, ray_map
from sceneparse.core.geometry import Array, Size, resized, size_of, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import OBJECT, Role
from sceneparse.room.doors import door_share
from sceneparse.room.frame import PlanFrame, plan_frame

_NEAREST, _FARTHEST = 0.02, 200.0  # metres
_ROLES = {Role.FLOOR: 0, Role.WALL: 1, Role.CEILING: 2}


@dataclass(frozen=True, eq=False)
class Samples:
    """Maps of one size that cover the photo. Those that the evidence lacks are made from the surfaces.

    Attributes:
        labels: each pixel's surface.
        solid: false on margins.
        rays: directions in the plan frame, each one metre long along the optical axis.
        depth: the plane's on a floor or a planar surface, and elsewhere `raw_depth`.
        raw_depth: the evidence's.
        normals: in the plan frame; the plane's on a planar surface.
        roles: probabilities of floor, wall, ceiling and object.
        classes: probabilities of each of `CLASSES`, if the evidence has them.
        doors: the probability of a door or its frame.
    """

    frame: PlanFrame
    labels: Array
    solid: Array
    rays: Array
    depth: Array
    raw_depth: Array
    normals: Array
    roles: Array
    classes: Array | None
    doors: Array

    @property
    def size(self) -> Size:
        return size_of(self.labels)

    @cached_property
    def points(self) -> Array:
        return self.at(self.depth)

    def at(self, depth: Array) -> Array:
        """The points of the plan frame that lie at `depth` on each ray."""
        return self.rays * depth[..., None] + self.frame.eye.astype(np.float32)

    def share(self, *names: str) -> Array:
        """The probability that each pixel is of one of these classes; 0 without classes."""
        if self.classes is None:
            return np.zeros(self.labels.shape, np.float32)
        return self.classes @ np.array([name in names for name in CLASSES], np.float32)

    def thinned(self, step: int) -> "Samples":
        """Every `step`th row and column."""
        maps = {f.name: array for f in fields(self) if isinstance(array := getattr(self, f.name), np.ndarray)}
        return replace(self, **{n: a[step // 2 :: step, step // 2 :: step] for n, a in maps.items()})  # type: ignore[arg-type]


def sample(parsed: Parsed, size: Size) -> Samples:
    evidence, frame = parsed.evidence, plan_frame(parsed)
    labels, rays = label_map(parsed, size).clip(0, len(parsed.surfaces) - 1), ray_map(parsed, size)

    def spread(values: list) -> Array:
        return np.take(np.array(values, np.float32), labels, axis=0)

    planar, normals = (
        spread([s.planar or s.role == Role.FLOOR for s in parsed.surfaces]) > 0,
        spread([s.normal for s in parsed.surfaces]),
    )
    slant = -np.einsum("ijk,ijk->ij", normals, rays)
    flat = (spread([s.offset for s in parsed.surfaces]) / slant.clip(1e-6)).clip(_NEAREST, _FARTHEST)
    raw = flat if evidence.depth is None else resized(evidence.depth, size).clip(_NEAREST, _FARTHEST)
    normals = np.where(planar[..., None], normals, unit(resized(evidence.normals, size)))
    roles = spread([np.eye(4)[_ROLES.get(s.role, OBJECT)] for s in parsed.surfaces])
    if evidence.roles is not None:
        roles = (roles + resized(evidence.roles, size)) / 2
    turn, solid = frame.axes.T.astype(np.float32), ~margin_map(parsed, labels)
    classes = None if evidence.classes is None else resized(evidence.classes, size)
    doors = np.zeros(labels.shape, np.float32) if classes is None else door_share(classes)
    depth = np.where(planar, flat, raw)
    return Samples(frame, labels, solid, rays @ turn, depth, raw, normals @ turn, roles, classes, doors)
