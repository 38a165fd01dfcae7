"""The lines of the plan on which a wall may stand."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array, unit
from sceneparse.core.records import OCCLUDING, Role
from sceneparse.room.survey import MEASURED_ENOUGH, Points, SeenSurface, Survey

HEAD_HEIGHT = 1.95  # metres; no door is lower
_UPRIGHT = np.sin(np.radians(20))
_SQUARE = np.radians(8)  # a predicted wall this close to an axis of the room lies on it
_SAME_DIRECTION = np.cos(np.radians(10))
_SAME_PLACE = 0.04  # of the distance from which they were seen
_STEP = 0.1  # metres along a line
_WIDEST_DOOR, _HIGHEST_DOOR = 2.0, 2.2  # metres
_NARROWEST_DOOR, _WIDEST_LEAF = 0.35, 0.95  # metres, between the jambs as a slanting view sees them
_BACK = 0.5  # metres from the front of tall furniture to its wall
_MOST = 36


@dataclass(frozen=True, eq=False)
class Line:
    """`normal . place + offset = 0`, with the normal toward the room.

    Attributes:
        seen, overhead: the sorted steps along it at which wall was seen, and at which it was seen only overhead.
        surfaces: those that lie on it.
    """

    normal: Array
    offset: float
    seen: Array = field(default_factory=lambda: np.zeros(0, int))
    overhead: Array = field(default_factory=lambda: np.zeros(0, int))
    surfaces: tuple[int, ...] = ()

    @property
    def direction(self) -> Array:
        """The room lies to its right."""
        return np.array([-self.normal[1], self.normal[0]])

    def steps(self, places: Array) -> Array:
        return np.floor(places[..., :2] @ self.direction / _STEP).astype(int)

    def was_seen(self, low: Array, high: Array) -> Array:
        """The metres of wall that were seen between each two distances along it."""
        return _STEP * (
            np.searchsorted(self.seen, high / _STEP - 0.5) - np.searchsorted(self.seen, low / _STEP - 0.5)
        )

    def passes_under(self, points: Points) -> tuple[Array, Array]:
        """Which rays go on well past it under a lintel, and the share of each ray's length at which they do."""
        before, after = (places[:, :2] @ self.normal + self.offset for places in (points.eyes, points.places))
        shares = before / (before - after).clip(1e-6)
        through = (before > 0) & (after < -0.25 - 0.06 * before)
        through[through] = np.isin(
            self.steps(points.eyes[through] + points.rays[through] * shares[through, None]), self.overhead
        )
        return through, shares


def wall_lines(survey: Survey, points: Points) -> tuple[list[Line], list[int]]:
    """The lines, of which the last four enclose all that was seen; and the surfaces that are only beams."""
    walls = [s for s in survey.with_role(Role.WALL) if _is_upright(s) and _is_trusted(s, survey)]
    lines: list[Line] = []
    beams: list[int] = []
    for group in _in_line(walls, survey.is_measured):
        line, own = _line_of(group, survey.is_measured), survey.points_of(s.id for s in group)
        steps, heights, solid = line.steps(own.places), own.places[:, 2], own.share("wall", "trim") > 0.5
        high, low = solid & (heights > HEAD_HEIGHT), solid & (np.abs(heights - 1.45) < 0.25)
        line = Line(
            line.normal,
            line.offset,
            _closed(steps),
            np.setdiff1d(_closed(steps[high]), steps[low]),
            tuple(s.id for s in group),
        )
        if _is_beam(line, own, points):
            beams += line.surfaces
        else:
            lines.append(line)
    jambs = points.places[(points.share("door", "trim") > 0.5) & (np.abs(points.places[:, 2] - 1.3) < 0.5)]
    lines = [_with_unseen_lintels(line, jambs, survey) for line in lines[:_MOST]]
    for line, place, slack in (*_returns(survey, lines), *_backs(survey)):
        parallel = (other for other in lines if abs(other.normal @ line.normal) > _SAME_DIRECTION)
        if len(lines) < _MOST + 8 and all(abs(o.normal @ place + o.offset) > slack for o in parallel):
            lines.append(line)
    return [*lines, *(_clear_of(lines, side) for side in _enclosure(survey, points))], beams


def _is_upright(surface: SeenSurface) -> bool:
    return abs(surface.plane.normal[2]) < _UPRIGHT and len(surface.points) > 3


def _is_trusted(surface: SeenSurface, survey: Survey) -> bool:
    """Not a mirror, whose plane may be that of what it shows, an open door, or a guess among measurements."""
    measured = not survey.is_measured or surface.points.measured.mean() > MEASURED_ENOUGH
    ajar = surface.classes[CHANNEL["door"]] > 0.5 and np.abs(surface.plane.normal).max() < np.cos(_SQUARE)
    return measured and surface.classes[CHANNEL["mirror"]] < 0.6 and not ajar


def _in_line(walls: list[SeenSurface], measured: bool) -> list[list[SeenSurface]]:
    """Surfaces that share a line, with the largest group first."""
    groups: list[tuple[Line, list[SeenSurface]]] = []
    for wall in sorted(walls, key=lambda wall: -wall.weight):
        own, centre = _line_of([wall], measured), wall.points.places.mean(0)
        slack = _SAME_PLACE * (0.5 if measured else 1) * np.linalg.norm(wall.points.rays.mean(0))
        for line, group in groups:
            if line.normal @ own.normal > _SAME_DIRECTION and abs(line.normal @ centre[:2] + line.offset) < slack:
                group.append(wall)
                break
        else:
            groups.append((own, [wall]))
    return [group for _, group in groups]


def _line_of(group: list[SeenSurface], measured: bool) -> Line:
    weights = np.array([surface.weight for surface in group]) ** 2
    normal = unit(weights @ np.array([surface.plane.normal[:2] for surface in group]))
    if np.abs(normal).max() > np.cos(_SQUARE / (3 if measured else 1)):
        normal = normal.round()
    centres = np.array([surface.points.places[:, :2].mean(0, float) for surface in group])
    return Line(normal, float(-np.average(centres @ normal, weights=weights)))


def _closed(steps: Array) -> Array:
    """The distinct steps, and those in the short gaps that sampling leaves along a slanting wall."""
    steps = np.unique(steps)
    gaps = np.diff(steps, append=steps[-1:])
    return np.unique(np.concatenate([steps, *(steps[(gaps > k) & (gaps < 4)] + k for k in (1, 2))]))


def _is_beam(line: Line, own: Points, points: Points) -> bool:
    """It is all overhead, the room is seen under it, and it is too long or too high to be over a door."""
    lowest = np.percentile(own.places[:, 2], 5)
    if lowest < HEAD_HEIGHT - 0.1 or (lowest < _HIGHEST_DOOR and len(line.seen) * _STEP < _WIDEST_DOOR):
        return False
    return bool(points.weights[line.passes_under(points)[0]].sum() > own.weights.sum())


def _with_unseen_lintels(line: Line, jambs: Array, survey: Survey) -> Line:
    """Close to a door, its lintel is above the photos. It spans a gap of a door's width between two jambs."""
    clearance = min(abs(view.eye[:2] @ line.normal + line.offset) for view in survey.views)
    if np.abs(line.normal).max() < 1 or clearance < _NARROWEST_DOOR:  # too unsure to end a room on
        return line
    steps = np.unique(line.steps(jambs[np.abs(jambs[:, :2] @ line.normal + line.offset) < 0.2]))
    own, spans = survey.points_of(line.surfaces), [line.overhead]
    wall = np.unique(line.steps(own.places[own.share("wall") > 0.5]))
    for left, right in pairwise(steps.tolist()):
        # Two doors that face each other across a corridor have such a gap too, but no wall in line with it.
        flanked = ((np.abs(wall - left + 4) < 4) | (np.abs(wall - right - 4) < 4)).sum() >= 3
        if flanked and _NARROWEST_DOOR < (right - left) * _STEP < _WIDEST_LEAF:
            top = np.append((left + right) / 2 * _STEP * line.direction - line.offset * line.normal, _HIGHEST_DOOR)
            if not any(view.sees(top[None]).all() for view in survey.views):
                spans.append(np.arange(left, right + 1))
    return replace(line, overhead=np.unique(np.concatenate(spans)))


def _returns(survey: Survey, lines: list[Line]) -> list[tuple[Line, Array, float]]:
    """Where a wall hides another, its own unseen side may go back from its end."""
    found, walls = [], {surface.id for surface in survey.with_role(Role.WALL)}
    for line in lines:
        edges = survey.graph.edges(line.surfaces, data="spans")
        if any(other in walls and spans[OCCLUDING] > 0.05 for _, other, spans in edges):
            own = survey.points_of(line.surfaces)
            along = own.places[:, :2] @ line.direction
            for end, outward in ((along.argmin(), -line.direction), (along.argmax(), line.direction)):
                place, reach = own.places[end, :2], np.linalg.norm(own.rays[end])
                if not survey.leaves_the_views(own.places[np.abs(along - along[end]) < 0.02 * reach]):
                    side = Line(outward, float(-outward @ place))
                    found.append((replace(side, seen=side.steps(place[None])), place, 0.05 * float(reach)))
    return found


def _backs(survey: Survey) -> list[tuple[Line, Array, float]]:
    """A curtain or a run of cupboards may hide all of its wall."""
    found = []
    for surface in sorted(survey.with_role(Role.OBJECT), key=lambda surface: -surface.weight):
        curtain = surface.classes[CHANNEL["curtain"]] > 0.5
        tall = surface.planar and surface.points.places[:, 2].max() > 1.6
        if _is_upright(surface) and surface.weight > 0.01 and (curtain or tall):
            front, back = _line_of([surface], survey.is_measured), 0.1 if curtain else _BACK
            place = surface.points.places[:, :2].mean(0) - front.normal * back
            found.append((Line(front.normal, front.offset + back), place, _BACK))
    return found


def _clear_of(lines: list[Line], side: Line) -> Line:
    """A side of the enclosure stands in for a hidden wall, and so must not vie with one that was seen."""
    seen = [line.offset for line in lines if line.surfaces and line.normal @ side.normal > 0.999]
    nearest = max((offset for offset in seen if offset < side.offset), default=-np.inf)
    gap = 0.1 * abs(side.offset) + 0.1
    return replace(side, offset=side.offset + gap) if side.offset - nearest < gap else side


def _enclosure(survey: Survey, points: Points) -> list[Line]:
    eyes = np.array([view.eye[:2] for view in survey.views])
    glassy = points.share("window", "mirror")
    solid = points.places[glassy <= max(0.5, glassy.min()), :2]
    low, high = np.percentile(solid, [0.05, 99.95], axis=0)
    slack = 0.04 * (high - low).max()
    low, high = np.minimum(low - slack, eyes.min(0) - 0.3), np.maximum(high + slack, eyes.max(0) + 0.3)
    return [
        Line(sign * axis, float(-sign * axis @ end)) for sign, end in ((1, low), (-1, high)) for axis in np.eye(2)
    ]
