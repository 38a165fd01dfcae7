"""What a synthetic room is made of. The world is in metres with y up and the floor at y = 0."""

from dataclasses import dataclass, field

import numpy as np

from boxes.materials import Material
from sceneparse.core.geometry import Array, dot, unit
from sceneparse.core.records import OBJECT


@dataclass(frozen=True)
class Patch:
    """A rectangle painted on a face: a door, window, picture, rug or skirting board."""

    low: tuple[float, float]
    high: tuple[float, float]
    material: Material


@dataclass(frozen=True)
class Face:
    """One plane of the convex shell, `normal . X + offset = 0`, with its normal pointing inward."""

    normal: Array
    offset: float
    role: int
    material: Material
    patches: list[Patch] = field(default_factory=list)


@dataclass(frozen=True)
class Solid:
    """A box, or the ellipsoid inside that box, turned about the vertical."""

    centre: Array
    half: Array
    material: Material
    yaw: float = 0.0
    rounded: bool = False
    role: int = OBJECT
    top: Material | None = None

    @property
    def axes(self) -> Array:
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)

    def corners(self) -> Array:
        return self.centre + ((np.indices((2, 2, 2)).reshape(3, 8).T * 2 - 1) * self.half) @ self.axes.T

    def hit(self, origin: Array, rays: Array) -> Array:
        """How far along each ray the solid begins; infinite where the ray misses."""
        start, steps = self._local(origin), rays @ (self.axes / self.half).astype(np.float32)
        with np.errstate(all="ignore"):
            if self.rounded:
                a, b = dot(steps, steps), steps @ start
                near = (-b - np.sqrt(b * b - a * (start @ start - 1))) / a
                return np.where(near > 0, near, np.inf)
            slabs = [((-1 - start[i]) / steps[..., i], (1 - start[i]) / steps[..., i]) for i in range(3)]
            near = np.maximum.reduce([np.minimum(*slab) for slab in slabs])
            far = np.minimum.reduce([np.maximum(*slab) for slab in slabs])
            return np.where((near > 0) & (near < far), near, np.inf)

    def normals(self, points: Array) -> tuple[Array, Array]:
        """The normal at points on the solid, and the axis of the box face that each is nearest to."""
        local = self._local(points)
        side = np.abs(local).argmax(-1)
        outward = local / self.half if self.rounded else np.eye(3)[side] * np.sign(local)
        return unit(outward) @ self.axes.T, side

    def _local(self, points: Array) -> Array:
        return ((points - self.centre) @ self.axes / self.half).astype(np.float32)


@dataclass(frozen=True)
class Room:
    faces: list[Face]
    solids: list[Solid]
    lamps: Array  # (n, 3)
    extent: Array  # the shell lies within this of the origin in x and z, and above it in y
