"""One photo's room: the case of one view, whose faces, openings and objects also have outlines in pixels."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import shapely

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import Array, clipped
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import DOUBTFUL, Role, Surface
from sceneparse.room.frame import plan_frame
from sceneparse.room.grouping import grouped, joins_of
from sceneparse.room.interior import Interior
from sceneparse.room.openings import FoundOpening
from sceneparse.room.polygons import areal, field_of_view, in_photo, polygon_of, traced
from sceneparse.room.reading import Reading
from sceneparse.room.records import SceneObject, Wall
from sceneparse.room.sampling import on_plan, survey_of
from sceneparse.room.silhouettes import object_masks, opening_outline

_FRAME = 0.05  # metres of frame beside and above a door, which its outline includes


def reading_of(parsed: Parsed) -> Reading:
    """At the scale that the parse had before it was rescaled."""
    parsed = parsed if parsed.rescaling == 1 else parsed.scaled(1 / parsed.rescaling)
    frame, weights = plan_frame(parsed), parsed.part("room")
    survey = survey_of(parsed, frame)
    return Reading(survey, dict(enumerate(grouped(survey, joins_of(survey, weights)))), frame, weights)


class PhotoInterior(Interior):
    def __init__(self, parsed: Parsed, reading: Reading | None = None) -> None:
        trusted = parsed.reliability >= DOUBTFUL
        super().__init__(reading or reading_of(parsed), parsed.rescaling, parsed.scale_error, trusted)
        self.parsed = parsed

    def __reduce__(self) -> tuple:
        return PhotoInterior, (self.parsed,)

    @cached_property
    def surfaces(self) -> tuple[Surface, ...]:
        """The parse's surfaces, each with its `name` and `object`."""
        seen, owners = self.reading.survey.surfaces, self.reading.owners
        return tuple(
            replace(
                s, name=self.reading.name_of(seen[s.id]) if s.id in seen else "margin", object=owners.get(s.id)
            )
            for s in self.parsed.surfaces
        )

    @property
    def floor_in_view(self) -> shapely.Geometry:
        floor = self.faces[0]
        if floor.role != Role.FLOOR:
            return shapely.Polygon()
        return on_plan(floor.polygon, floor.normal, floor.offset, self.parsed, self.frame)

    def _face_polygons(self) -> list[shapely.Geometry]:
        """Within a wall's sector the room is convex, so straight cuts part the photo by the nearest plane."""
        faces, frame, view = self.reading.shell.faces, self.reading.frame, field_of_view(self.parsed)
        planes = np.array([-face.normal / max(face.offset, 1e-3) for face in faces])
        levels = [face.id for face in faces if face.role != Role.WALL]
        pieces: list[list[shapely.Geometry]] = [[] for _ in faces]
        for first, last, wall in _sectors([face for face in faces if isinstance(face, Wall)], frame.eye[:2]):
            rivals = levels + wall or [0]
            cuts = np.linspace(first, last, 2 + int((last - first) / 3))  # a sector is convex under half a turn
            for left, right in pairwise(np.column_stack([np.cos(cuts), -np.sin(cuts), 0 * cuts]) @ frame.axes):
                sector = clipped(view, [left, -right])
                for own in rivals if len(sector) else ():
                    others = planes[[number for number in rivals if number != own]]
                    pieces[own].append(polygon_of(clipped(sector, planes[own] - others)))
        # Growing each piece by a hair closes the seams that rounding leaves between sectors.
        merged = (shapely.union_all(shapely.buffer(parts, 1e-9, join_style="mitre")) for parts in pieces)
        return [in_photo(self.parsed, polygon.simplify(1e-7)) for polygon in merged]

    def _opening_polygon(self, found: FoundOpening) -> shapely.Geometry:
        corners, view = found.corners.copy(), field_of_view(self.parsed)
        if found.opening.kind == "door":
            run = (corners[1] - corners[0]) / np.linalg.norm(corners[1] - corners[0])
            corners += _FRAME * (np.outer([-1, 1, 1, -1], run) + np.outer([0, 0, 1, 1], [0, 0, 1]))
        points = clipped(self.reading.frame.to_camera(corners), np.cross(view, np.roll(view, -1, 0)))
        rectangle = in_photo(self.parsed, polygon_of(points / points[:, 2:].clip(1e-9)))
        if (classes := self.parsed.evidence.classes) is None or found.opening.kind == "doorway":
            return rectangle
        shown = CLASSES[self.reading.survey.points.classes[found.rows].sum(0).argmax()]
        return opening_outline(rectangle, shown, classes, self.parsed.size)

    def _object_polygon(self, thing: SceneObject) -> shapely.Geometry:
        own = None if self._object_labels is None else self._object_labels == thing.id
        if own is None or not own.any():
            return areal(shapely.union_all([self.parsed.surfaces[number].polygon for number in thing.surfaces]))
        return traced(own, self.parsed.size)

    @cached_property
    def _object_labels(self) -> Array | None:
        classes = self.parsed.evidence.classes
        return None if classes is None else object_masks(self.parsed, classes, self.reading.objects)


def _sectors(walls: list[Wall], eye: Array) -> list[tuple[float, float, list[int]]]:
    """Bearings that part the whole circle, with the id of the wall that lies between each two, if any does."""
    if not walls:
        return [(0, 2 * np.pi, [])]
    starts, ends = np.arctan2(*(np.array([[wall.start, wall.end] for wall in walls]) - eye).T)
    widths, turn = (ends - starts) % (2 * np.pi), 2 * np.pi
    cuts = np.sort(np.concatenate([starts, ends]))
    sectors = []
    for first, last in zip(cuts, [*cuts[1:], cuts[0] + turn], strict=True):
        past = ((first + last) / 2 - starts) % turn
        misses = np.minimum(past - widths, turn - past).clip(0)
        # Of two walls in one direction, the shorter stands before the other.
        nearest = np.lexsort((widths, misses))[0]
        if last - first > 1e-9:
            sectors.append((first, last, [walls[nearest].id] if misses[nearest] < 0.1 else []))
    return sectors
