"""The plain values that stages hand to each other and to users."""

from __future__ import annotations  # so that `help` shows short names for the types

from dataclasses import dataclass, fields, replace
from enum import StrEnum

import numpy as np
import shapely
from numpy.typing import ArrayLike

from sceneparse.core.classes import CLASSES
from sceneparse.core.distortion import Distortion
from sceneparse.core.geometry import (
    Array,
    Size,
    homogeneous,
    project,
    rays_through,
    resized,
    size_of,
    transformed,
    unit,
)

SAME_PLANE_DISTANCE = 2.0  # two embeddings this far apart are as likely as not to share a plane
DOUBTFUL = 0.35  # a parse of lower reliability should not be trusted


class _Word(StrEnum):
    def __repr__(self) -> str:
        return repr(self.value)


class Role(_Word):
    """What part a surface plays: "floor", "wall", "ceiling", "object" or "margin".

    Doors, windows, pictures and rugs take the role of what they lie on. A margin is a plain bar around the
    picture, and has no geometry.

    Example:
        >>> scene.floor.role == "floor" == sceneparse.Role.FLOOR
        True
    """

    FLOOR = "floor"
    WALL = "wall"
    CEILING = "ceiling"
    OBJECT = "object"
    MARGIN = "margin"


class Facing(_Word):
    """Where a normal points in the room frame: "right", "up", "front", "left", "down" or "back".

    Those are +x, +y, +z, -x, -y and -z, so the left wall faces right. Past 10 degrees from every axis it
    is "oblique".

    Example:
        >>> scene.floor.facing == "up" == sceneparse.Facing.UP
        True
    """

    RIGHT = "right"
    UP = "up"
    FRONT = "front"
    LEFT = "left"
    DOWN = "down"
    BACK = "back"
    OBLIQUE = "oblique"


class Kind(_Word):
    """How two surfaces meet: "convex", "concave", "occluding" or "smooth".

    A box's edge is convex and a room's corner concave. At an occluding border one surface hides the other,
    and at a smooth one they join with no crease. Two planes join where their depths differ by under 5 %.

    Example:
        >>> sceneparse.Kind.CONVEX == "convex"
        True
    """

    CONVEX = "convex"
    CONCAVE = "concave"
    OCCLUDING = "occluding"
    SMOOTH = "smooth"


# Channels of `Evidence.roles` and `Evidence.edges`.
FLOOR, WALL, CEILING, OBJECT = range(4)
CONVEX, CONCAVE, OCCLUDING, SMOOTH = range(4)  # in the order of `Kind`; no channel is smooth
_CHANNELS = {"normals": (3,), "edges": (3,), "roles": (4,), "folds": (16,), "classes": (len(CLASSES),)}


def channels_of(name: str, array: Array) -> tuple[int, ...]:
    """The shape that an evidence map must have after its height and width. An embedding chooses its own."""
    return array.shape[-1:] if name in ("embedding", "instances") else _CHANNELS.get(name, ())


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera in its room.

    Attributes:
        K: 3x3 intrinsics, in the pixels of the photo as given.
        pose: 4x4, from the camera frame to the room frame.
        source: where `K` came from: "given", "exif", "estimated", or "shared" by a batch with `same_lens`.
        distortion: how its lens bends the picture, or None for a pinhole.

    Example:
        >>> scene.camera.pixels(scene.camera.rays([100, 200])).round().tolist()
        [100.0, 200.0]
    """

    K: Array
    pose: Array
    source: str
    distortion: Distortion | None = None

    @property
    def axes(self) -> Array:
        """3x3: the room's x, y and z directions in the camera frame, one to a row.

        Example:
            >>> bool(scene.camera.axes[1] @ scene.floor.normal > 0.99)  # y is up
            True
        """
        return self.pose[:3, :3]

    @property
    def vanishing_points(self) -> Array:
        """3x3: the homogeneous straightened pixel where each room axis vanishes, one to a row.

        Example:
            >>> _, row, w = scene.camera.vanishing_points[2]
            >>> bool(row / w < 360)  # this camera looks down, so its horizon is high
            True
        """
        return self.axes @ self.K.T

    @property
    def height(self) -> float:
        """Metres above the floor or, with none in view, above the room frame's origin.

        Example:
            >>> round(scene.rescaled(camera_height=1.5).camera.height, 6)
            1.5
        """
        return float(self.pose[1, 3])

    def rays(self, pixels: ArrayLike) -> Array:
        """(..., 3): the ray of each pixel (column, row) in the camera frame, with z = 1.

        Args:
            pixels: (..., 2) in the photo as given.

        Example:
            >>> np.allclose(scene.camera.rays(scene.camera.K[:2, 2]), [0, 0, 1])
            True
        """
        rays = rays_through(self.K, pixels)
        return rays if self.distortion is None else homogeneous(self.distortion.straightened(rays[..., :2]))

    def pixels(self, points: ArrayLike) -> Array:
        """(..., 2): the pixel that shows each point of the camera frame.

        Args:
            points: (..., 3), in front of the camera.

        Example:
            >>> scene.camera.pixels(scene.point_at(480, 700)).round().tolist()
            [480.0, 700.0]
        """
        points = np.asarray(points, float)
        if self.distortion is None:
            return project(self.K, points)
        return transformed(self.K, self.distortion.bent(points[..., :2] / points[..., 2:]))

    def straightened(self, pixels: ArrayLike) -> Array:
        """(..., 2): where a pinhole camera with the same `K` would show each pixel of the photo.

        Args:
            pixels: (..., 2) in the photo as given.

        Example:
            >>> camera = sceneparse.Camera(np.eye(3), np.eye(4), "given", sceneparse.Distortion([-0.2, 0, 0, 0]))
            >>> camera.straightened([0.475, 0]).round(3).tolist()
            [0.5, 0.0]
        """
        return project(self.K, self.rays(pixels))

    def bent(self, straightened: ArrayLike) -> Array:
        """(..., 2): the photo's pixel for each straightened one, such as those that a homography gives.

        Args:
            straightened: (..., 2) pixels of a pinhole camera with the same `K`.

        Example:
            >>> camera = sceneparse.Camera(np.eye(3), np.eye(4), "given", sceneparse.Distortion([-0.2, 0, 0, 0]))
            >>> camera.bent([0.5, 0]).round(3).tolist()
            [0.475, 0.0]
        """
        return self.pixels(rays_through(self.K, straightened))

    def fov(self, width: int) -> float:
        """The horizontal field of view in degrees.

        Args:
            width: the photo's, in pixels.

        Example:
            >>> round(sceneparse.Camera(np.diag([500.0, 500, 1]), np.eye(4), "given").fov(1000))
            90
        """
        return float(np.degrees(2 * np.arctan(self.rays(self.K[:2, 2] + [width / 2, 0])[0])))

    def at_height(self, metres: float) -> Camera:
        """A copy that stands right above the room frame's origin. `Scene.rescaled` scales a whole scene.

        Args:
            metres: its height.

        Example:
            >>> scene.camera.at_height(2).height
            2.0
        """
        pose = self.pose.copy()
        pose[:3, 3] = 0, metres, 0
        return replace(self, pose=pose)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Dense maps that each cover the whole photo, at any resolution. Only `normals` is required.

    Gaps (NaN) are filled from their neighbours. Of the other maps, `depth`, `edges`, `roles` and `uncertainty`
    help most. Normals that mostly face away from the camera are an error.

    Attributes:
        normals: (h, w, 3) unit vectors in OpenCV's camera frame, facing the camera.
        depth: (h, w) metres along the optical axis.
        edges: (h, w, 3) probabilities of a convex, a concave and an occluding edge.
        roles: (h, w, 4) probabilities of floor, wall, ceiling and object.
        uncertainty: (h, w) expected error of the normals, in degrees.
        planarity: (h, w) probability that the pixel lies on a sizeable plane.
        embedding: (h, w, d) vectors less than 2 apart for pixels of one surface.
        bare: (h, w) probability of floor, wall or ceiling with no rug, picture, door or window on it.
        folds: (h, w, 16) convex, then concave, probabilities for each of 8 edge orientations.
        measured: (h, w) share of the pixel whose depth a sensor measured.
        seams: (h, w) probability that a border here parts two surfaces that are not coplanar.
        classes: (h, w, 24) probabilities of each of `sceneparse.CLASSES`.
        instances: (h, w, d) vectors less than 2 apart for pixels of one object.

    Example:
        >>> def flat_wall(image, K):
        ...     return sceneparse.Evidence(normals=np.tile([0.0, 0, -1], (24, 32, 1)))
        >>> len(sceneparse.parse("docs/room.jpg", fov=72, evidence=flat_wall).surfaces)
        1
    """

    normals: Array
    depth: Array | None = None
    edges: Array | None = None
    roles: Array | None = None
    uncertainty: Array | None = None
    planarity: Array | None = None
    embedding: Array | None = None
    bare: Array | None = None
    folds: Array | None = None
    measured: Array | None = None
    seams: Array | None = None
    classes: Array | None = None
    instances: Array | None = None

    @property
    def size(self) -> Size:
        """The width and height of `normals`.

        Example:
            >>> sceneparse.Evidence(np.zeros((24, 32, 3))).size
            (32, 24)
        """
        return size_of(self.normals)

    def maps(self) -> dict[str, Array]:
        """The maps that are present, by name.

        Example:
            >>> list(sceneparse.Evidence(np.zeros((24, 32, 3)), depth=np.ones((6, 8))).maps())
            ['normals', 'depth']
        """
        return {f.name: array for f in fields(self) if (array := getattr(self, f.name)) is not None}

    def resized(self, size: Size) -> Evidence:
        """A copy with every map at one size, and normals of unit length.

        Args:
            size: width and height.

        Example:
            >>> scene.evidence.resized((64, 48)).depth.shape
            (48, 64)
        """
        maps = {name: resized(array, size) for name, array in self.maps().items()}
        return Evidence(**maps | {"normals": unit(maps["normals"])})

    def rounded(self) -> Evidence:
        """A copy rounded to steps that are finer than any source, and that make a saved scene small.

        Example:
            >>> np.allclose(scene.evidence.rounded().depth, scene.evidence.depth, rtol=0.001)
            True
        """
        return Evidence(**{name: _rounded(name, array) for name, array in self.maps().items()})


def _rounded(name: str, array: Array) -> Array:
    if name in ("normals", "depth", "uncertainty", "measured"):
        return array.astype(np.float16).astype(np.float32)
    if name in ("embedding", "instances"):
        return (np.rint(array * 16) / 16).astype(np.float16).astype(np.float32)
    return np.rint(array * np.float32(255)) / np.float32(255)


@dataclass(frozen=True, eq=False)
class Surface:
    """One connected piece of the photo, and the plane `normal . X + offset = 0` that it lies on.

    Attributes:
        id: its index in `scene.surfaces`, its node in the graph and its value in `scene.labels`.
        polygon: its outline in pixels; it may have holes. A scene's polygons tile its photo.
        normal: a unit vector in the camera frame, facing the camera.
        offset: metres from the camera to the plane.
        planar: if false, `normal` and `offset` are only a best fit.
        plane: a number that coplanar pieces share, as they do `normal` and `offset`.
        area: square metres of the visible part.
        confidence: 0 to 1.
        role: floor, wall, ceiling or object; or margin, for a plain bar around the picture.
        facing: where the normal points in the room frame.
        measured: the share of it that a depth sensor measured.
        residual: root mean square distance in metres from those measurements to the plane, if any.
        name: words for it, such as "left wall" or "bed top".
        object: the id of its object in `scene.objects`, or None.

    Example:
        >>> floor = scene.surface_at(480, 700)
        >>> floor.name, floor.planar, bool(abs(floor.normal @ scene.point_at(480, 700) + floor.offset) < 1e-6)
        ('floor', True, True)
    """

    id: int
    polygon: shapely.Polygon
    normal: Array
    offset: float
    planar: bool
    plane: int
    area: float
    confidence: float
    role: Role
    facing: Facing
    measured: float = 0.0
    residual: float | None = None
    name: str = ""
    object: int | None = None

    def depth_along(self, rays: Array) -> Array:
        """(...,) metres along the optical axis at which rays meet the plane; vast for one that misses it.

        Args:
            rays: (..., 3) with z = 1, as `Camera.rays` gives them.

        Example:
            >>> depth = scene.floor.depth_along(scene.camera.rays([480, 700]))
            >>> bool(np.isclose(depth, scene.point_at(480, 700)[2]))
            True
        """
        return self.offset / np.maximum(-rays @ self.normal.astype(rays.dtype), 1e-6)


@dataclass(frozen=True)
class Border:
    """A stretch of the line between two surfaces, all of one kind.

    Attributes:
        kind: convex, concave, occluding, or smooth where they join with no crease.
        front: the nearer surface's id, if occluding.
        line: in pixels.
        confidence: 0 to 1: the odds that the cell graph gave this kind. Under 0.5, the planes overruled it.

    Example:
        >>> borders = [border for _, _, shared in scene.graph.edges(data="borders") for border in shared]
        >>> all((border.front is not None) == (border.kind == "occluding") for border in borders)
        True
    """

    kind: Kind
    front: int | None
    line: shapely.LineString
    confidence: float


@dataclass(frozen=True)
class Solution:
    """How well a cell graph was solved.

    Attributes:
        objective: the sum of the active cells' weighted potentials, and of their pairs'.
        bound: a value that no choice of cells exceeds.
        optimal: whether the active cells are proven the best; false if time ran out first.

    Example:
        >>> scene.solution.objective <= scene.solution.bound
        True
    """

    objective: float
    bound: float
    optimal: bool
