"""The things in the room, each with its box and what holds it up."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import shapely

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array
from sceneparse.core.records import Role
from sceneparse.room.boxes import Extent, fit_extent, kept_apart, turned_axes
from sceneparse.room.frame import PlanFrame
from sceneparse.room.grouping import category_of
from sceneparse.room.levels import Levels
from sceneparse.room.names import numbered, thing_name
from sceneparse.room.outline import voters
from sceneparse.room.records import Box, Face, SceneObject, Wall
from sceneparse.room.survey import Survey

_TOUCHING = 0.15  # metres
# Each stands on the floor if it is seen to reach this many metres from it; the rest of it is hidden.
_GROUNDED = dict.fromkeys(("bed", "sofa", "chair", "table", "cabinet", "toilet", "bathtub"), 0.95) | {
    "shelves": 0.6,
    "fridge": 1.2,
    "person": 1.3,
}
_SOLID = ("bed", "sofa", "cabinet", "shelves", "fridge", "toilet", "bathtub")  # nothing reaches into these


def find_objects(
    survey: Survey,
    groups: Mapping[int, tuple[int, ...]],
    faces: Sequence[Face],
    levels: Levels,
    sizes: Array,
    frame: PlanFrame,
) -> tuple[SceneObject, ...]:
    """`groups` has the surfaces of each object by its id, and `sizes` what is usual for each category."""
    walls = np.array([[face.start, face.end] for face in faces if isinstance(face, Wall)]).reshape(-1, 2, 2)
    points = {number: survey.points_of(group) for number, group in groups.items()}
    categories = {number: category_of(survey.surfaces[s] for s in group) for number, group in groups.items()}
    others = voters(survey)
    boxes = {
        n: fit_extent(points[n], kind, sizes[CATEGORIES.index(kind)], walls, others)
        for n, kind in categories.items()
    }
    tops, supports = _tops(survey, groups), {}
    for number, box in dict(boxes).items():
        supports[number], base = _support(number, categories[number], boxes, tops, survey, faces)
        ceiling = levels.ceiling_over(shapely.get_coordinates(box.footprint)).max()
        box = box.moved(2, 1, max(box.high[2], base + 0.05)).moved(2, -1, base)
        boxes[number] = box.moved(2, -1, min(base, ceiling - 0.05)).moved(2, 1, min(box.high[2], ceiling))
    for a, b in combinations(boxes, 2):
        if _collide(boxes[a], boxes[b], {categories[a], categories[b]}):
            boxes[a], boxes[b] = kept_apart(boxes[a], boxes[b])
    names = numbered([thing_name(category) for category in categories.values()])
    return tuple(
        SceneObject(
            id=number,
            category=categories[number],
            name=name,
            surfaces=groups[number],
            polygon=shapely.Polygon(),
            box=Box(
                frame.to_room((box.low + box.high) / 2 @ turned_axes(box.yaw)),
                (box.high - box.low)[[0, 2, 1]],
                box.yaw,
            ),
            footprint=box.footprint,
            support=supports[number],
            cropped=survey.leaves_the_views(points[number].places),
        )
        for (number, box), name in zip(boxes.items(), names, strict=True)
    )


def _collide(a: Extent, b: Extent, categories: set[str]) -> bool:
    """Chairs go under tables, and small things lie in and on everything."""
    if min(a.high[2], b.high[2]) - max(a.low[2], b.low[2]) < _TOUCHING or categories.isdisjoint(_SOLID):
        return False
    if max(a.low[2], b.low[2]) > _TOUCHING and not categories <= set(_SOLID):
        return False
    return a.footprint.intersection(b.footprint).area > 0.02 * min(a.footprint.area, b.footprint.area)


def _tops(survey: Survey, groups: Mapping[int, tuple[int, ...]]) -> list[tuple[int, int, float, shapely.Geometry]]:
    """The surface, its object, its height and its shape on the plan, for each that faces up, off the floor."""
    tops = []
    for number, group in groups.items():
        for surface in (survey.surfaces[member] for member in group):
            if surface.plane.normal[2] > 0.85:
                places = surface.points.places
                shape = shapely.convex_hull(shapely.linestrings(np.vstack([places, places[:1]])[:, :2]))
                tops.append((surface.id, number, float(np.median(places[:, 2])), shape))
    return tops


def _support(
    number: int,
    category: str,
    boxes: Mapping[int, Extent],
    tops: list[tuple[int, int, float, shapely.Geometry]],
    survey: Survey,
    faces: Sequence[Face],
) -> tuple[int | None, float]:
    """The surface that holds an object up, and the height of the object's underside."""
    box, floor = boxes[number], survey.floor
    bottom, top, footprint = float(box.low[2]), box.high[2], box.footprint
    if bottom < _GROUNDED.get(category, _TOUCHING):
        return (floor.id, 0.0) if floor else (None, min(bottom, 0.0))
    under = [
        (abs(bottom - height) + shape.distance(footprint.centroid), surface, height)
        for surface, owner, height, shape in tops
        if owner != number
        and -_TOUCHING < bottom - height < 2 * _TOUCHING
        and top > height - 0.02
        and shape.distance(footprint) < _TOUCHING
        and boxes[owner].low[2] < bottom - 0.1
        and boxes[owner].footprint.area > 0.7 * footprint.area
    ]
    if under:
        return min(under)[1:]
    for face in (face for face in faces if face.surfaces):
        if isinstance(face, Wall):
            near = shapely.LineString([face.start, face.end]).distance(footprint) < _TOUCHING and bottom > 0.6
        else:
            normal, offset = survey.surfaces[face.surfaces[0]].plane
            drop = normal @ (*footprint.centroid.coords[0], top) + offset
            near = face.role == Role.CEILING and drop < (0.9 if bottom > 1.4 else 0.2)
        if near:
            return face.surfaces[0], bottom
    return None, bottom
