"""An upright box around an object, from the sides that the camera sees."""

from dataclasses import dataclass

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.room.records import Wall

_SQUARE = np.radians(12)  # furniture this close to a wall's direction stands square to it


@dataclass(frozen=True)
class Build:
    """What is usual for a category, in metres.

    Attributes:
        short, long: the least that its shorter and its longer side on the plan measure.
        grounded: it stands on the floor if it is seen to reach this close to it; the rest is hidden.
        backed: it stands against a wall if it is seen to reach this close to it.
    """

    short: float
    long: float
    grounded: float
    backed: float


BUILDS = {
    "bed": Build(0.9, 1.9, 1.0, 0.4),
    "sofa": Build(0.8, 1.2, 1.0, 0.35),
    "chair": Build(0.45, 0.45, 0.9, 0.0),
    "table": Build(0.45, 0.45, 1.0, 0.15),
    "cabinet": Build(0.33, 0.4, 0.95, 0.7),
    "shelves": Build(0.28, 0.4, 0.7, 0.5),
    "fridge": Build(0.58, 0.6, 1.2, 0.85),
    "television": Build(0.08, 0.3, 0.0, 0.0),
    "toilet": Build(0.36, 0.6, 0.8, 0.3),
    "sink": Build(0.35, 0.4, 0.2, 0.2),
    "bathtub": Build(0.7, 1.4, 0.8, 0.4),
    "lamp": Build(0.2, 0.2, 0.3, 0.0),
    "person": Build(0.3, 0.4, 1.3, 0.0),
    "other": Build(0.05, 0.05, 0.15, 0.0),
}


@dataclass(frozen=True, eq=False)
class Extent:
    """A box in the plan frame: from `low` to `high` along axes turned anticlockwise by `yaw`."""

    low: Array
    high: Array
    yaw: float

    @property
    def footprint(self) -> shapely.Polygon:
        upright = shapely.box(*self.low[:2], *self.high[:2])
        return shapely.transform(upright, lambda xy: xy @ turned_axes(self.yaw)[:2, :2])


def turned_axes(yaw: float) -> Array:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def fit_extent(points: Array, normals: Array, category: str, eye: Array, walls: tuple[Wall, ...]) -> Extent:
    """The box of the points, grown away from the camera to its category's usual size or to the wall behind it."""
    yaw, build = _yaw(points, normals, walls), BUILDS[category]
    axes = turned_axes(yaw)
    low, high = np.percentile(points @ axes.T, [0.5, 99.5], axis=0)
    eye, least = axes @ eye, np.empty(2)
    least[np.argsort((high - low)[:2])] = build.short, build.long
    if category == "other":  # small things are about as deep as they are wide or high
        least[:] = min(0.3, 0.6 * np.median(high - low))
    for axis in (0, 1):
        missing = max(0.0, least[axis] - (high - low)[axis])
        onward = 1.0 if eye[axis] < low[axis] else 0.0 if eye[axis] > high[axis] else 0.5
        low[axis], high[axis] = low[axis] - missing * (1 - onward), high[axis] + missing * onward
    for wall in walls:
        _meet_wall(low, high, axes[:2, :2] @ wall.start, axes[:2, :2] @ wall.end, build, least)
    return Extent(low, np.maximum(high, low + 0.01), yaw)


def _yaw(points: Array, normals: Array, walls: tuple[Wall, ...]) -> float:
    """The direction that its upright sides share, or that of the nearest wall if they say little else."""
    sides = (normals[:, 0] + 1j * normals[:, 1]) ** 4
    centre = shapely.Point(points[:, :2].mean(0))
    nearest = min(
        walls, key=lambda wall: shapely.LineString([wall.start, wall.end]).distance(centre), default=None
    )
    usual = 1 if nearest is None else complex(*nearest.direction) ** 4
    found = sides.mean() + 0.04 * usual
    return float(np.angle(usual if abs(np.angle(found * np.conj(usual))) < 4 * _SQUARE else found) / 4)


def _meet_wall(low: Array, high: Array, start: Array, end: Array, build: Build, least: Array) -> None:
    """In place: a side that is near a parallel wall, or has passed it, moves onto it."""
    across = int(np.abs(end - start).argmin())
    along = 1 - across
    first, last = sorted((start[along], end[along]))
    shared = min(last, high[along]) - max(first, low[along])
    if abs(end - start)[across] > 0.05 * (last - first) or shared < 0.4 * (high - low)[along]:
        return
    place, outward = start[across], np.sign((start[1] - end[1], end[0] - start[0])[across])
    back, front = (high, low) if outward > 0 else (low, high)
    gap, thin = outward * (place - back[across]), (high - low)[across] <= (high - low)[along]
    if -0.7 < gap <= 0 or (
        gap > 0 and ((gap < 0.12 and build.backed) or (thin and gap + build.short < build.backed + 0.1))
    ):
        depth = max(outward * (place - front[across]), min(least[across], build.short))
        back[across], front[across] = place, place - outward * depth
