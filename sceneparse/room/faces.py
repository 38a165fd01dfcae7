"""The empty room's floor, ceilings and walls, as far as they are in sight, and the surfaces that lie on each."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array, clipped, dot, homogeneous, unit
from sceneparse.core.records import SMOOTH, Role
from sceneparse.room.frame import PlanFrame
from sceneparse.room.levels import level_ceiling
from sceneparse.room.names import numbered, shell_name
from sceneparse.room.outline import Outline
from sceneparse.room.polygons import areal, polygon_of
from sceneparse.room.records import Face, Wall
from sceneparse.room.survey import Plane, Survey

_ON_IT = 0.15  # how far a surface may lie from a face, as a share of its distance
_PARALLEL = np.cos(np.radians(25))
_POCKET = 0.06  # of the floor in sight; a larger part that a wall hides is not guessed at
_HAIR = 1e-4  # metres


@dataclass(frozen=True, eq=False)
class Shell:
    """Attributes:
    faces: the floor, the ceilings, then the walls in order round the room.
    planes: of each, in the plan frame.
    met, nearness: for each of the survey's points, the face that its ray meets, and how many times further the
        point is than that face.
    extent: the part of the plan that the views look across.
    """

    faces: tuple[Face, ...]
    planes: tuple[Plane, ...]
    met: Array
    nearness: Array
    extent: shapely.Geometry


def shell_of(survey: Survey, outline: Outline, frame: PlanFrame) -> Shell:
    points, levels = survey.points, outline.levels
    sight = areal(shapely.union_all([outline.in_sight(view) for view in survey.views]))
    (level, to_level), (side, to_side) = levels.met_by(points), outline.left_by(points)
    count = len(levels.planes)
    met, nearness = np.where(to_level > to_side, level, count + side), np.maximum(to_level, to_side)
    inward = unit((outline.sides[:, 1] - outline.sides[:, 0]) @ [[0, -1], [1, 0]])
    planes = [*levels.planes]
    planes += [Plane(np.append(n, 0), -float(n @ at)) for n, at in zip(inward, outline.sides[:, 0], strict=True)]
    shown, ends = np.bincount(met, minlength=len(planes)) > 0, _ends_in_sight(outline.sides, sight)
    sides = _in_order(np.flatnonzero(shown[count:]), ends)
    chosen = [*np.flatnonzero(shown[:count]), *(count + sides)]
    numbers = np.zeros(len(planes), int)
    numbers[chosen] = np.arange(len(chosen))
    met, planes = numbers[met], [planes[n] for n in chosen]
    roles = [Role.WALL if n >= count else Role.CEILING if n else Role.FLOOR for n in chosen]
    names = numbered([shell_name(role, plane.normal) for role, plane in zip(roles, planes, strict=True)])
    members = _members(survey, planes, roles, met, nearness)
    faces: list[Face] = [
        Face(i, role, name, normal @ frame.axes, offset + float(normal @ frame.eye), shapely.Polygon(), members[i])
        for i, (role, name, (normal, offset)) in enumerate(zip(roles, names, planes, strict=True))
    ]
    first, ceilings = len(faces) - len(sides), [p for p, r in zip(planes, roles, strict=True) if r == Role.CEILING]
    if len(sides) and all(plane.normal[:2].any() for plane in ceilings):
        # The room is at least as high as what is seen of it.
        heights = points.eyes[:, 2] + points.rays[:, 2] / nearness
        ceilings.append(level_ceiling(max(float(heights[met >= first].max()), levels.floor + 0.01)))
    for face, number in zip(faces[first:], sides, strict=True):
        faces[face.id] = _as_wall(face, ends[number], levels.floor, ceilings)
    whole = np.abs(ends - outline.sides).max(-1)[sides] < 10 * _HAIR
    walls = _with_corners(faces[first:], whole, survey)  # type: ignore[arg-type]
    return Shell((*faces[:first], *walls), tuple(planes), met, nearness, _with_pockets(sight, outline.polygon))


def _ends_in_sight(sides: Array, sight: shapely.Geometry) -> Array:
    """(sides, 2, 2): the first and the last place in sight on each; all of it, if none is."""
    ends, runs = sides.copy(), unit(sides[:, 1] - sides[:, 0])
    just_inside = shapely.linestrings(sides + _HAIR * (runs @ [[0, -1], [1, 0]])[:, None])
    for number, seen in enumerate(shapely.intersection(just_inside, sight)):
        if seen.length > 10 * _HAIR:
            along = (shapely.get_coordinates(seen) - sides[number, 0]) @ runs[number]
            found = sides[number, 0] + np.outer([along.min(), along.max()], runs[number])
            ends[number] = np.where(np.abs(found - sides[number]).max(1)[:, None] < 0.02, sides[number], found)
    return ends


def _in_order(sides: Array, ends: Array) -> Array:
    """Round the room, from the wall after the widest gap. The camera's own side of a photo is such a gap."""
    if not len(sides):
        return sides
    gaps = np.linalg.norm(ends[sides, 0] - np.roll(ends[sides, 1], 1, 0), axis=1)
    leftmost = 1e-3 * unit(ends[sides, 1] - ends[sides, 0])[:, 1]
    return np.roll(sides, -int((gaps + leftmost).argmax()))


def _members(
    survey: Survey, planes: list[Plane], roles: list[Role], met: Array, nearness: Array
) -> list[tuple[int, ...]]:
    """Each floor, wall or ceiling surface goes to the face that most of it lies on, or shows in as a mirror."""
    points, members = survey.points, [[] for _ in planes]  # type: ignore[var-annotated]
    normals = np.array([plane.normal for plane in planes], np.float32)
    on_it = (np.abs(nearness - 1) < _ON_IT) & (dot(normals[met], points.normals) > _PARALLEL)
    on_it |= points.share("window", "mirror") > 0.5
    start = 0
    for surface in survey.surfaces.values():
        rows = slice(start, start := start + len(surface.points))
        votes = np.bincount(met[rows], on_it[rows], len(planes))
        if surface.role == roles[0] == Role.FLOOR and abs(surface.plane.offset) < 0.02:
            members[0].append(surface.id)
        elif surface.role != Role.OBJECT and votes.max() > 0.3 * len(surface.points):
            members[votes.argmax()].append(surface.id)
    return [tuple(own) for own in members]


def _as_wall(face: Face, ends: Array, floor: float, ceilings: list[Plane]) -> Wall:
    start, end = ends
    length = float(np.linalg.norm(end - start))
    lift = np.array([[*unit(end - start), 0], [0, 0, 1], [*start, floor]])  # from (along, height, 1)
    upright = homogeneous(np.array([[0, 0], [length, 0], [length, 1e3], [0, 1e3]]))
    shape = polygon_of(clipped(upright, [lift @ normal + (0, 0, offset) for normal, offset in ceilings]))
    return Wall(
        **vars(face),
        start=start,
        end=end,
        start_is_corner=False,
        end_is_corner=False,
        outline=shape,
        paintable_area=shape.area,
    )


def _with_corners(walls: list[Wall], whole: Array, survey: Survey) -> list[Wall]:
    """A wall's own end is a corner if the graph has a border between it and the next wall that has a surface."""

    def borders(number: int, way: int) -> bool:
        wall = walls[number]
        following = (walls[(number + way * step) % len(walls)].surfaces for step in range(1, len(walls)))
        others = next(filter(None, following), ())
        edges = survey.graph.edges(wall.surfaces, data="spans")
        return bool(
            whole[number, int(way > 0)] and any(b in others and spans[:SMOOTH].any() for _, b, spans in edges)
        )

    return [
        replace(wall, start_is_corner=borders(i, -1), end_is_corner=borders(i, 1)) for i, wall in enumerate(walls)
    ]


def _with_pockets(sight: shapely.Geometry, room: shapely.Polygon) -> shapely.Geometry:
    """The floor in sight, with the small parts that lie in the shadow of a pier or a chimney breast."""
    hidden = shapely.get_parts(areal(room.difference(sight)))
    shaded = shapely.area(shapely.intersection(hidden, sight.convex_hull)) > 0.3 * shapely.area(hidden)
    pockets = hidden[shaded & (shapely.area(hidden) < _POCKET * sight.area)]
    return areal(shapely.union_all([sight, *pockets], grid_size=1e-6).simplify(_HAIR))
