"""The plain values that describe a room and the things in it.

Places on the plan are (u, v) in metres, on the axes of the floor's homography: u is the room
frame's x, and v its -z.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.records import Role

AT_LEAST = "\N{GREATER-THAN OR EQUAL TO} "  # before the size of what goes on unseen


@dataclass(frozen=True, eq=False)
class Face:
    """The floor, a ceiling or a wall of the empty room, on the plane `normal . X + offset = 0`.

    Attributes:
        id: its index in `room.faces`, and its value in `room.labels`.
        role: floor, wall or ceiling.
        name: words such as "left wall", unique in the room.
        normal: a unit vector in the camera frame, pointing into the room.
        offset: metres from the camera to the plane.
        polygon: the pixels that it would fill if the room were empty; it may have several parts.
        surfaces: ids of the surfaces that lie on it. Empty if furniture hides all of it.

    Example:
        >>> floor = next(face for face in scene.room.faces if face.role == "floor")
        >>> scene.floor.id in floor.surfaces, floor.polygon.area > scene.floor.polygon.area
        (True, True)
    """

    id: int
    role: Role
    name: str
    normal: Array
    offset: float
    polygon: shapely.Geometry
    surfaces: tuple[int, ...]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}: {self.name}>"


@dataclass(frozen=True, eq=False, repr=False)
class Wall(Face):
    """A `Face` that stands upright, as far along as the photo shows it.

    Attributes:
        start, end: its left and right end on the plan, as seen from the camera.
        start_is_corner, end_is_corner: true where the wall really ends; false where it leaves the
            photo or passes behind a nearer wall, and so is longer than `length`.
        outline: its shape in metres along it from `start`, and up from the floor. It reaches the
            ceiling or, with none in view, the height of the highest point seen on any wall.
        paintable_area: square metres of `outline` less its openings, behind furniture too.

    Example:
        >>> all(wall.paintable_area <= wall.outline.area + 1e-9 for wall in scene.room.walls)
        True
    """

    start: Array
    end: Array
    start_is_corner: bool
    end_is_corner: bool
    outline: shapely.Polygon
    paintable_area: float

    @property
    def length(self) -> float:
        """Metres from `start` to `end`.

        Example:
            >>> wall = scene.room.walls[0]
            >>> bool(np.isclose(wall.length, np.linalg.norm(wall.end - wall.start)))
            True
        """
        return float(np.linalg.norm(self.end - self.start))

    @property
    def direction(self) -> Array:
        """The unit vector on the plan from `start` to `end`. The room lies to its right.

        Example:
            >>> wall = scene.room.walls[0]
            >>> np.allclose(wall.start + wall.length * wall.direction, wall.end)
            True
        """
        return (self.end - self.start) / max(self.length, 1e-12)


@dataclass(frozen=True, eq=False)
class Opening:
    """A door, doorway, window or mirror.

    Attributes:
        kind: "door", "doorway", "window" or "mirror".
        wall: the `Wall` that it is on.
        polygon: its outline in pixels, behind furniture too.
        width, height: metres.
        sill: metres from the floor to its lower edge.
        along: metres from the wall's `start` to its left edge.
        cropped: true if it leaves the photo or passes behind a nearer wall, and so is larger than stated.

    Example:
        >>> all(opening.wall in scene.room.walls for opening in scene.room.openings)
        True
    """

    kind: str
    wall: Wall
    polygon: shapely.Geometry
    width: float
    height: float
    sill: float
    along: float
    cropped: bool

    def __repr__(self) -> str:
        size = f"{AT_LEAST * self.cropped}{self.width:.2f} x {self.height:.2f} m"
        return f"<Opening: {self.kind}, {size}, on the {self.wall.name}>"


@dataclass(frozen=True, eq=False)
class Box:
    """An upright box in the room frame.

    Attributes:
        centre: x, y and z in metres.
        size: metres along its own x, y and z; y is up.
        yaw: radians that it is turned about y, anticlockwise from above, from -pi/4 to pi/4.

    Example:
        >>> sceneparse.Box(np.array([0, 0.5, 0]), np.array([2, 1, 1]), 0).corners().max(0).tolist()
        [1.0, 1.0, 0.5]
    """

    centre: Array
    size: Array
    yaw: float

    @property
    def axes(self) -> Array:
        """3x3: its own x, y and z in the room frame, one to a row.

        Example:
            >>> np.allclose(sceneparse.Box(np.zeros(3), np.ones(3), yaw=0).axes, np.eye(3))
            True
        """
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])

    def corners(self) -> Array:
        """(8, 3) metres in the room frame.

        Example:
            >>> box = scene.objects[0].box
            >>> np.allclose(box.corners().mean(0), box.centre)
            True
        """
        return self.centre + ((np.indices((2, 2, 2)).reshape(3, 8).T - 0.5) * self.size) @ self.axes


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One thing in the room.

    Attributes:
        id: its index in `scene.objects`, and the `object` of its surfaces.
        category: "bed", "sofa", "chair", "table", "cabinet", "shelves", "fridge", "television",
            "toilet", "sink", "bathtub", "lamp", "person" or "other".
        name: the category, numbered if the room has several.
        surfaces: ids of the surfaces that it is made of; never empty.
        polygon: the pixels of its surfaces, out to where its class ends; it may have several parts.
        box: its extent in the room frame, hidden sides included.
        footprint: the box's shadow on the plan, less the corner that an L-shaped thing leaves free.
        support: the id of the surface that it stands on or hangs from, or None if that is not in view.
        cropped: true if it leaves the photo, and so may be larger than its box.

    Example:
        >>> thing = scene.objects[0]
        >>> all(scene.surfaces[number].object == thing.id for number in thing.surfaces)
        True
    """

    id: int
    category: str
    name: str
    surfaces: tuple[int, ...]
    polygon: shapely.Geometry
    box: Box
    footprint: shapely.Polygon
    support: int | None
    cropped: bool = False

    def __repr__(self) -> str:
        size = "{:.2f} x {:.2f} x {:.2f} m".format(*self.box.size)
        return f"<SceneObject {self.id}: {self.name}, {AT_LEAST * self.cropped}{size}>"
