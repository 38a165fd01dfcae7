"""What each point says about which places of the plan lie in the room.

A point of floor or ceiling says that the room is where its ray meets that level. A point of wall says that the
room is just before it and not just behind. Each sort of vote has a fitted weight.
"""

import numpy as np

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array, dot, unit
from sceneparse.room.levels import Levels
from sceneparse.room.lines import HEAD_HEIGHT, Line
from sceneparse.room.survey import Points

_FOR = (
    "floor", "ceiling", "just before a wall", "before a wall", "before a high wall", "before a door",
    "before a window", "at a thing", "before a thing", "far floor", "far ceiling", "before a far wall",
    "far clear sight",
)  # fmt: skip
_AGAINST = (
    "wall where a level would show", "just behind a wall", "behind a wall", "behind a high wall", "behind a door",
    "behind a window", "behind a tall thing", "behind a lintel", "behind a far lintel",
)  # fmt: skip
VOTES = (*_FOR, *_AGAINST)
_FAR = 7.0  # metres, past which a vote's area stops growing
_UNMEASURED = 0.1  # the weight of a predicted point among measured ones
_OFF_LEVEL = 1.3  # a point this many times nearer than its level is on a soffit or a step
_FARTHEST_LEVEL = 1.6  # times a wall's own distance; further on there may be another part of the room


def votes_of(
    points: Points, levels: Levels, lines: list[Line], beams: list[int], measured: bool
) -> tuple[Array, Array, Array]:
    """For each vote: its place on the plan, its index in `VOTES`, and its signed steradians."""
    weights = points.weights * ~np.isin(points.surfaces, beams)
    weights *= np.where(points.measured | (not measured), 1, _UNMEASURED).astype(np.float32)
    ranges = np.hypot(*points.rays[:, :2].T).clip(0.05)
    shares_and_reaches = _shares_and_reaches(points, levels, _lintels(points, lines), ranges)
    sideways = unit(points.normals[:, :2] @ np.array([[0, 1], [-1, 0]], np.float32)) * (
        np.abs(points.normals[:, 2:]) < 0.5
    )
    places, sorts, amounts = [], [], []
    for sort, name in enumerate(VOTES):
        share, reach = shares_and_reaches[name]
        rows = np.flatnonzero(share > 0.1)
        reaches = np.broadcast_to(reach, len(points))[rows]
        moves = points.rays[rows, :2] * (reaches[:, None] - 1)
        if name in _AGAINST:  # straight back, since a slanting ray may pass behind a pier into the room again
            along = np.where(reaches[:, None] > 1, sideways[rows], 0)
            moves -= along * dot(along, moves)[:, None]
        places.append(points.places[rows, :2] + moves)
        sorts.append(np.full(len(rows), sort))
        # A far part of the plan fills little of any view, so some votes count by area.
        area = (ranges[rows] * reaches).clip(0, _FAR) ** 2 if "far" in name else 1
        amounts.append((1 if name in _FOR else -1) * share[rows] * weights[rows] * area)
    return np.concatenate(places), np.concatenate(sorts), np.concatenate(amounts)


def _lintels(points: Points, lines: list[Line]) -> Array:
    """The share of each ray's length at which it first passes under a lintel; infinite if it never does."""
    first = np.full(len(points), np.inf, np.float32)
    for line in (line for line in lines if len(line.overhead)):
        through, shares = line.passes_under(points)
        first[through] = np.minimum(first, shares)[through]
    return first


def _shares_and_reaches(
    points: Points, levels: Levels, lintels: Array, ranges: Array
) -> dict[str, tuple[Array, Array | float]]:
    """For each sort of vote: how much of it each point casts, and at how many times the point's own distance."""
    beyond, heights = np.isfinite(lintels), points.places[:, 2]

    def share(*classes: str) -> Array:
        return points.share(*classes) * ~beyond  # another room has no say in this one

    level = 1 / levels.met_by(points)[1].clip(1e-3)
    floor, ceiling = share("floor", "rug") * (points.rays[:, 2] < 0), share("ceiling") * (points.rays[:, 2] > 0)
    floor, ceiling = floor * (level < _OFF_LEVEL), ceiling * (level < _OFF_LEVEL)
    wall, door = share("wall", "picture", "trim"), share("door")
    window, thing = share("window", "curtain"), share(*CATEGORIES)
    high = wall * ((heights - HEAD_HEIGHT) / 0.15).clip(0, 1)
    tall = thing * (np.abs(points.normals[:, 2]) < 0.5) * ((heights - 1) / 0.6).clip(0, 1)
    return {
        "floor": (floor, level),
        "far floor": (floor, level),
        "ceiling": (ceiling, level),
        "far ceiling": (ceiling, level),
        "wall where a level would show": ((wall + window + share("mirror")) * (level < _FARTHEST_LEVEL), level),
        "just before a wall": (wall, 0.97),
        "before a wall": (wall, 0.88),
        "before a far wall": (wall, 0.9),
        "just behind a wall": (wall, 1.03),
        "behind a wall": (wall, 1.12),
        "before a high wall": (high, 0.93),
        "behind a high wall": (high, 1.07),
        "before a door": (door, 0.9),
        "behind a door": (door, 1.1),
        "before a window": (window, 0.87),
        "behind a window": (window, 1.13),
        "far clear sight": (wall + thing + floor + ceiling, 0.7),
        "at a thing": (thing, 1.0),
        "before a thing": (thing, 0.88),
        "behind a tall thing": (tall, 1 + 0.75 / ranges),
        "behind a lintel": (beyond, 1.07 * lintels),
        "behind a far lintel": (beyond, 1.07 * lintels),
    }
