"""What each point says about which places of the plan lie in the room.

A point of floor or ceiling says that the room is where its ray meets that level. A point of wall says that the
room is just before it and not just behind. Each sort of vote has a fitted weight.
"""

import numpy as np

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array
from sceneparse.room.levels import Levels
from sceneparse.room.lines import HEAD_HEIGHT, Line
from sceneparse.room.survey import Points

# The sign of each. Those for the room are positive.
VOTES = {
    "floor": 1, "ceiling": 1, "wall where a level would show": -1,
    "just before a wall": 1, "before a wall": 1, "just behind a wall": -1, "behind a wall": -1,
    "before a high wall": 1, "behind a high wall": -1, "before a door": 1, "behind a door": -1,
    "before a window": 1, "behind a window": -1, "at a thing": 1, "before a thing": 1, "behind a tall thing": -1,
    "behind a lintel": -1,
}  # fmt: skip
_UNMEASURED = 0.1  # the weight of a predicted point among measured ones
_FARTHEST_LEVEL = 1.6  # times a wall's own distance; further on there may be another part of the room


def votes_of(
    points: Points, levels: Levels, lines: list[Line], beams: list[int], measured: bool
) -> tuple[Array, Array, Array]:
    """For each vote: its place on the plan, its index in `VOTES`, and its signed steradians."""
    weights = points.weights * ~np.isin(points.surfaces, beams)
    weights *= np.where(points.measured | (not measured), 1, _UNMEASURED).astype(np.float32)
    lintel = np.full(len(points), np.inf, np.float32)
    for line in (line for line in lines if len(line.overhead)):
        through, shares = line.passes_under(points)
        lintel[through] = np.minimum(lintel, shares)[through]
    beyond = np.isfinite(lintel)
    level = 1 / levels.met_by(points)[1].clip(1e-3)
    heights, ranges = points.places[:, 2], np.hypot(*points.rays[:, :2].T).clip(0.05)
    wall, door = points.share("wall", "picture", "trim"), points.share("door")
    window, thing = points.share("window", "curtain"), points.share(*CATEGORIES)
    high = wall * ((heights - HEAD_HEIGHT) / 0.15).clip(0, 1)
    tall = thing * (np.abs(points.normals[:, 2]) < 0.5) * ((heights - 1) / 0.6).clip(0, 1)
    shares_and_reaches: list[tuple[Array, Array | float]] = [
        (points.share("floor", "rug") * (points.rays[:, 2] < 0), level),
        (points.share("ceiling") * (points.rays[:, 2] > 0), level),
        ((wall + window + points.share("mirror")) * (level < _FARTHEST_LEVEL), level),
        (wall, 0.97), (wall, 0.88), (wall, 1.03), (wall, 1.12),
        (high, 0.93), (high, 1.07), (door, 0.9), (door, 1.1),
        (window, 0.87), (window, 1.13), (thing, 1.0), (thing, 0.88), (tall, 1 + 0.75 / ranges),
        (beyond, 1.07 * lintel),
    ]  # fmt: skip
    places, sorts, amounts = [], [], []
    for sort, (sign, (share, reach)) in enumerate(zip(VOTES.values(), shares_and_reaches, strict=True)):
        rows = np.flatnonzero((share > 0.1) & (beyond == (share is beyond)))
        places.append(
            points.eyes[rows, :2] + points.rays[rows, :2] * np.broadcast_to(reach, len(points))[rows, None]
        )
        sorts.append(np.full(len(rows), sort))
        amounts.append(sign * share[rows] * weights[rows])
    return np.concatenate(places), np.concatenate(sorts), np.concatenate(amounts)
