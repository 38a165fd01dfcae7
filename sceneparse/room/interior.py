"""The room and its objects in metres, as users and exporters get them, for one photo or for a scan."""

from dataclasses import replace
from functools import cached_property
from typing import cast

import shapely

from sceneparse.room.free_floor import free_floor
from sceneparse.room.openings import FoundOpening, less_openings
from sceneparse.room.reading import Reading
from sceneparse.room.records import Face, Opening, SceneObject, Wall
from sceneparse.room.stretching import stretched_face, stretched_object, stretched_opening, stretched_shape


class Interior:
    """Args:
    stretch: from the reading's lengths to metres. A new scale changes only this, and so decides nothing anew.
    trusted: false if the photos may not show a room.
    """

    def __init__(self, reading: Reading, stretch: float, scale_error: float, trusted: bool) -> None:
        self.reading, self.stretch, self.scale_error, self.trusted = reading, stretch, scale_error, trusted
        self.frame = reading.frame.scaled(stretch)

    @property
    def has_floor(self) -> bool:
        return self.reading.survey.floor is not None

    @cached_property
    def faces(self) -> tuple[Face, ...]:
        openings = [found.opening for found in self.reading.openings]
        faces = [less_openings(f, openings) if isinstance(f, Wall) else f for f in self.reading.shell.faces]
        return tuple(
            replace(stretched_face(face, self.stretch), polygon=polygon)
            for face, polygon in zip(faces, self._face_polygons(), strict=True)
        )

    @property
    def walls(self) -> tuple[Wall, ...]:
        return tuple(face for face in self.faces if isinstance(face, Wall))

    @cached_property
    def openings(self) -> tuple[Opening, ...]:
        return tuple(
            replace(
                stretched_opening(found.opening, cast(Wall, self.faces[found.opening.wall.id]), self.stretch),
                polygon=self._opening_polygon(found),
            )
            for found in self.reading.openings
        )

    @cached_property
    def objects(self) -> tuple[SceneObject, ...]:
        return tuple(
            replace(stretched_object(thing, self.stretch), polygon=self._object_polygon(thing))
            for thing in self.reading.objects
        )

    @cached_property
    def extent(self) -> shapely.Geometry:
        """The part of the plan that the photos look across, whether or not they show the floor."""
        return stretched_shape(self.reading.shell.extent, self.stretch)

    @property
    def floor_in_view(self) -> shapely.Geometry:
        """`extent`, less what a plan should mark as below the edge of a photo."""
        return self.extent

    @property
    def is_closed(self) -> bool:
        """Whether walls were seen all round."""
        return sum(wall.length for wall in self.walls) > 0.999 * self.extent.length > 0

    @cached_property
    def free_floor(self) -> shapely.Geometry:
        return free_floor(self.reading.survey, self.stretch, self.extent, self.objects, self.scale_error)

    @property
    def height(self) -> float | None:
        return None if self.reading.height is None else self.reading.height * self.stretch

    # Only one photo has pixels to draw these in.

    def _face_polygons(self) -> list[shapely.Geometry]:
        return [face.polygon for face in self.reading.shell.faces]

    def _opening_polygon(self, found: FoundOpening) -> shapely.Geometry:
        return found.opening.polygon

    def _object_polygon(self, thing: SceneObject) -> shapely.Geometry:
        return thing.polygon
