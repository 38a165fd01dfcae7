"""An upright box around an object's points, with its hidden sides guessed from its category and the walls."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from sceneparse.core.geometry import Array, unit
from sceneparse.room.survey import Points

_BACKED = ("bed", "sofa", "cabinet", "shelves", "fridge", "toilet", "bathtub")  # usually stand against a wall
_COMPACT = ("chair", "lamp", "person", "sink", "toilet")
_HEADED = ("bed", "toilet")  # with a short side to that wall
_SQUARE = np.radians(15)  # furniture this close to a wall's direction stands square to it
_TRIMMED = 2.5  # percent of the points that may lie outside each side
_THINNEST = 0.04  # metres
_SCRAP = 0.35  # of its usual length; from less than this, no whole piece is guessed
_STRAYS = 8  # rays that may cross a hidden space
_GAP = 0.5  # metres to a wall, under which furniture that is usually backed touches it
_NEXT_ROOM = 0.3  # metres past a wall
_SMALLEST_NOOK = 0.5  # metres


@dataclass(frozen=True, eq=False)
class Extent:
    """A box in the plan frame: from `low` to `high` along axes turned anticlockwise by `yaw`.

    Attributes:
        points: (n, 3) what was seen of the object, along those axes.
        nook: the corner that an L-shaped object leaves free, along those axes.
    """

    low: Array
    high: Array
    yaw: float
    points: Array
    nook: shapely.Geometry | None = None

    @cached_property
    def footprint(self) -> shapely.Polygon:
        shape = whole = shapely.box(*self.low[:2], *self.high[:2])
        if self.nook is not None and (shape := whole.difference(self.nook)).area < 0.1 * whole.area:
            shape = whole
        return shapely.transform(shape, lambda xy: xy @ turned_axes(self.yaw)[:2, :2])

    def moved(self, axis: int, outward: int, place: float) -> "Extent":
        """With one side somewhere else, but not past the opposite one."""
        low, high = self.low.copy(), self.high.copy()
        if outward > 0:
            high[axis] = max(place, low[axis] + _THINNEST)
        else:
            low[axis] = min(place, high[axis] - _THINNEST)
        return replace(self, low=low, high=high)

    def side(self, axis: int, outward: int) -> float:
        return float((self.high if outward > 0 else self.low)[axis])


def turned_axes(yaw: float) -> Array:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def fit_extent(points: Points, category: str, usual: Array, walls: Array, others: Points) -> Extent:
    """Args:
    usual: the width and the length of a thing of its category.
    walls: (n, 2, 2) their starts and ends, with the room to the right.
    others: a sample of all that was seen. The box does not grow into the space that their rays cross.
    """
    if (own := points.share(category) > 0.2).mean() > 0.5:
        points = points[own]
    if category in _COMPACT:  # what shows between a chair's slats, or round a lamp, is not that thing
        ranges = np.linalg.norm(points.rays, axis=1)
        points = points[
            np.abs(ranges - np.percentile(ranges, 35, method="nearest")) <= 0.1 + np.hypot(*usual) * 0.8
        ]
    yaw = _yaw(points, walls)
    axes = turned_axes(yaw)
    places, eye, walls = points.places @ axes.T, points.eyes.mean(0) @ axes.T, walls @ axes[:2, :2].T
    low, high = np.percentile(places, [_TRIMMED, 100 - _TRIMMED], axis=0)
    grow = np.maximum((high - low) * _TRIMMED / 100, (_THINNEST - high + low) / 2)
    box = Extent(low - grow, high + grow, yaw, places)
    if category in ("cabinet", "shelves", "sofa", "table"):
        box = replace(box, nook=_nook(box, eye))
    if category != "other" and (box.high - box.low)[:2].max() > _SCRAP * usual.max():
        sights = others.eyes @ axes.T, others.rays @ axes.T
        lacking = (usual[[1, 0] if _long_axis(box, category) == 0 else [0, 1]] - (box.high - box.low)[:2]).clip(0)
        for axis in np.argsort(-lacking / usual.max()).tolist():
            box = _grown(box, axis, lacking[axis], _hidden_beyond(box, axis, *sights), walls, category in _BACKED)
    for wall in walls:
        box = _before(box, wall)
    return box


def _grown(box: Extent, axis: int, lacking: float, hidden: Array, walls: Array, backed: bool) -> Extent:
    """Longer by what it lacks, into the `hidden` metres beyond its two sides, and on to a wall close behind."""
    gaps = np.full(2, np.inf)
    for across, outward, place in filter(None, (_backing(box, wall) for wall in walls)):
        if across == axis:
            gaps[int(outward > 0)] = min(
                gaps[int(outward > 0)], max(0, outward * (place - box.side(axis, outward)))
            )
    free = np.minimum(hidden, gaps)
    growth = np.minimum(free, lacking * (capped := free.clip(0, lacking) ** 2) / max(capped.sum(), 1e-9))
    touches = backed & (gaps < growth + _GAP) & (gaps < hidden + _GAP / 2)
    growth = np.where(touches, gaps, np.minimum(growth, (lacking - (gaps[touches]).sum()).clip(0)))
    return box.moved(axis, -1, box.low[axis] - growth[0]).moved(axis, 1, box.high[axis] + growth[1])


def _hidden_beyond(box: Extent, axis: int, eyes: Array, rays: Array) -> Array:
    """The metres beyond its low and its high side that no ray crossed, at the height of most of its points."""
    other, middle, size = 1 - axis, (box.low + box.high) / 2, box.high - box.low
    bottom, top = np.percentile(box.points[:, 2], [20, 70]) + np.array([-0.08, 0])
    slabs = np.array([middle[other] + size[other] * np.array([-0.3, 0.3]), [bottom, top]]).T
    shares = (slabs[:, None] - eyes[:, [other, 2]]) / (rays[:, [other, 2]] + 1e-12)
    enters, leaves = shares.min(0).max(1).clip(0), shares.max(0).min(1).clip(max=0.92)
    crossed = (
        eyes[enters < leaves, axis] + np.array([enters, leaves])[:, enters < leaves] * rays[enters < leaves, axis]
    )
    hidden = []
    for outward in (-1, 1):
        past = outward * (crossed - box.side(axis, outward))
        nearest = np.sort(past.min(0)[past.max(0) > 0.05])
        hidden.append(max(0, nearest[_STRAYS]) if len(nearest) > _STRAYS else np.inf)
    return np.array(hidden)


def kept_apart(first: Extent, second: Extent) -> tuple[Extent, Extent]:
    """Two boxes that overlap, with the one side moved back that gives up least of what was seen."""
    options = []
    for number, (own, other) in enumerate(((first, second), (second, first))):
        shared = (
            shapely.get_coordinates(own.footprint.intersection(other.footprint)) @ turned_axes(own.yaw)[:2, :2].T
        )
        for axis, outward in ((0, -1), (0, 1), (1, -1), (1, 1)):
            place = outward * (outward * shared[:, axis]).min()
            lost = (outward * (own.points[:, axis] - place) > 0.1).mean()
            shrunk = outward * (own.side(axis, outward) - place) / (own.high - own.low)[axis]
            options.append((lost + 0.3 * shrunk, number, own.moved(axis, outward, place)))
    _, number, moved = min(options, key=lambda option: option[0])
    return (first, moved) if number else (moved, second)


def _yaw(points: Points, walls: Array) -> float:
    """The direction that its upright sides share, or that of the nearest wall if they say little else."""
    usual = 1 + 0j
    if len(walls):
        centre = shapely.Point(points.places[:, :2].mean(0))
        start, end = walls[shapely.distance(shapely.linestrings(walls), centre).argmin()]
        usual = complex(*unit(end - start)) ** 4
    found = ((points.normals[:, 0] + 1j * points.normals[:, 1]) ** 4).mean() + 0.1 * usual
    return float(np.angle(usual if abs(np.angle(found * np.conj(usual))) < 4 * _SQUARE else found) / 4)


def _long_axis(box: Extent, category: str) -> int:
    """A headboard or a cistern is at one end of the long axis, and a sofa's back runs along it."""
    size, heights = box.high - box.low, box.points[:, 2]
    evidence = (size[1] - size[0]) / max(size[:2])
    if category in (*_HEADED, "sofa"):
        spread = box.points[heights >= np.percentile(heights, 88), :2].std(0)
        evidence += (spread[0] - spread[1]) / (spread.sum() + 0.05) * (1.5 if category in _HEADED else -1.5)
    return int(evidence > 0)


def _nook(box: Extent, eye: Array) -> shapely.Geometry | None:
    """The largest empty corner toward the camera, if the object runs round two of its sides."""
    toward, size = np.where(2 * eye[:2] > (box.low + box.high)[:2], 1, -1), (box.high - box.low)[:2]
    if size.min() < 2 * _SMALLEST_NOOK:
        return None
    corner = np.where(toward > 0, box.high[:2], box.low[:2])
    inward = (corner - box.points[:, :2]) * toward
    edges = [np.linspace(0, side, 25) for side in size]
    filled = np.histogramdd(inward.clip(0, size), edges)[0].cumsum(0).cumsum(1) / len(inward)
    widths, depths = edges[0][1:, None], edges[1][1:]
    fits = (filled < 0.01) & (np.minimum(widths, depths) > _SMALLEST_NOOK)
    areas = widths * depths * (fits & (np.minimum(size[0] - widths, size[1] - depths) > 0.25))
    if areas.max() < 0.3 * size.prod():
        return None
    i, j = np.unravel_index(areas.argmax(), areas.shape)
    return shapely.box(*(corner - toward * (widths[i, 0], depths[j])), *(corner + 100 * toward)).envelope


def _backing(box: Extent, wall: Array) -> tuple[int, int, float] | None:
    """If a wall of its room runs along a box's side: that side's axis and sign, and the wall's place."""
    run = wall[1] - wall[0]
    across = int(np.abs(run).argmin())
    along, outward = 1 - across, 1 if (-run[1], run[0])[across] > 0 else -1
    shared = min(wall[:, along].max() + 0.3, box.high[along]) - max(wall[:, along].min() - 0.3, box.low[along])
    if abs(run[across]) > 0.1 * abs(run[along]) or shared < 0.5 * (box.high - box.low)[along]:
        return None
    place = float(wall[:, across].mean())
    return None if outward * (np.median(box.points[:, across]) - place) > _NEXT_ROOM else (across, outward, place)


def _before(box: Extent, wall: Array) -> Extent:
    """The box, cut off at a wall that runs behind it. One that is all past the wall is pushed out of it."""
    if not (backing := _backing(box, wall)):
        return box
    across, outward, place = backing
    if outward * (place - box.side(across, outward)) >= 0:
        return box
    front = outward * min(
        outward * box.side(across, -outward), outward * place - min((box.high - box.low)[across], 0.1)
    )
    return box.moved(across, -outward, front).moved(across, outward, place)
