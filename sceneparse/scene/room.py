"""The room as it would be without its furniture."""

from functools import cached_property

import shapely

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array
from sceneparse.core.raster import rasterized
from sceneparse.export.dxf import to_dxf
from sceneparse.export.plan import floor_plan
from sceneparse.room.interior import Interior
from sceneparse.room.photo import PhotoInterior
from sceneparse.room.records import Face, Opening, Wall


class Room:
    """The floor, ceilings and walls as if the room were empty, as far as the photo or the scan looks.

    Shapes on the plan are in metres, on the axes of `scene.homography(scene.floor)`: u is the room
    frame's x and v its -z, and the camera stands at the origin. In a scan they are its own frame's x
    and -z, a face's plane is in that frame, and polygons in pixels are empty. A notebook shows the floor plan.

    Attributes:
        faces: the floor, the ceilings, then the walls; a face's index is its `id`.
        walls: the wall faces, from left to right, which is clockwise round the room.
        openings: doors, doorways, windows and mirrors, in the same order.
        height: metres from the floor to the ceiling's highest point in view; None unless both are seen.

    Example:
        >>> room = scene.room
        >>> room.faces[0].name, room.free_floor.area < room.floor.area
        ('floor', True)
    """

    def __init__(self, interior: Interior) -> None:
        self._interior = interior
        self.faces: tuple[Face, ...] = interior.faces
        self.walls: tuple[Wall, ...] = interior.walls
        self.openings: tuple[Opening, ...] = interior.openings
        self.height: float | None = interior.height

    def __repr__(self) -> str:
        return f"<Room: {len(self.walls)} walls, {len(self.openings)} openings, {self.floor.area:.1f} m² of floor>"

    def __reduce__(self) -> tuple:
        return Room, (self._interior,)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    @cached_property
    def labels(self) -> Array:
        """(height, width) int32: each pixel's index into `faces`.

        Example:
            >>> scene.room.labels.shape == scene.labels.shape
            True
        """
        if not isinstance(self._interior, PhotoInterior):
            raise InputError("a scan has no one photo to label; read `labels` from the room of one frame's scene")
        size = self._interior.parsed.size
        return rasterized([face.polygon for face in self.faces], size, size)

    @property
    def floor(self) -> shapely.Geometry:
        """The floor on the plan, under furniture too, from the camera to the walls in its field of view.

        It is empty if the photo shows no floor.

        Example:
            >>> scene.room.floor.area > scene.floor.area
            True
        """
        return self._interior.extent if self._interior.has_floor else shapely.Polygon()

    @property
    def free_floor(self) -> shapely.Geometry:
        """The part of `floor` that was seen, and has nothing on it or less than 1.5 m over it.

        It keeps 8 cm clear of all else, or 5 cm with measured depth, and reaches at most 10 m.
        In a walk, whose frames see round things, it keeps 4 cm clear.

        Example:
            >>> scene.room.floor.buffer(1e-6).contains(scene.room.free_floor)
            True
        """
        return self._interior.free_floor

    def to_svg(self) -> str:
        """The floor plan as SVG text: walls with their lengths, openings, footprints and the camera.

        Printed at its stated size, it is to the scale that its caption gives.

        Example:
            >>> scene.room.to_svg()[:4]
            '<svg'
        """
        return floor_plan(self._interior)

    def to_dxf(self) -> str:
        """The floor plan as the text of a DXF file (R2010), in metres. It needs the extra "dxf".

        Its layers are FLOOR, WALLS, UNSEEN, DOORS, WINDOWS, MIRRORS, FURNITURE, DIMENSIONS and TEXT.

        Example:
            >>> "WALLS" in scene.room.to_dxf()
            True
        """
        return to_dxf(self._interior)
