"""An upright box around an object.

Predicted depth is the least exact thing known about furniture, so it is only one witness. The box
should also touch the planes that graze the object's outline, stand on the floor, stay inside the
walls and be of a usual size. Once its direction is fixed all of that is linear in its six sides,
and robust least squares weighs one against another.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.room.records import Wall

_SQUARE = np.radians(15)  # furniture this close to a wall's direction stands square to it
_LOW, _HIGH, _STRETCH, _ONE = np.split(np.eye(8), [3, 6, 7])  # the unknowns, and a constant


class Build(NamedTuple):
    """What is usual for a category, in metres. A size is a mean and a standard deviation.

    Attributes:
        grounded: it stands on the floor if it is seen to reach this close to it; the rest is hidden.
        backed: whether it usually stands against a wall.
        boxy: whether it fills the top of its box, unlike a chair.
    """

    short: tuple[float, float]
    long: tuple[float, float]
    height: tuple[float, float]
    grounded: float
    backed: bool = False
    boxy: bool = True


BUILDS = {
    "bed": Build((1.4, 0.35), (2.08, 0.1), (1.0, 0.35), 1.0, backed=True, boxy=False),
    "sofa": Build((0.9, 0.1), (1.9, 0.45), (0.85, 0.12), 1.0, backed=True, boxy=False),
    "chair": Build((0.53, 0.1), (0.6, 0.13), (0.88, 0.12), 0.9, boxy=False),
    "table": Build((0.65, 0.2), (1.1, 0.5), (0.67, 0.16), 1.0),
    "cabinet": Build((0.48, 0.12), (1.1, 0.9), (0.9, 0.5), 0.95, backed=True),
    "shelves": Build((0.32, 0.08), (0.95, 0.7), (1.3, 0.9), 0.6, backed=True),
    "fridge": Build((0.7, 0.1), (0.8, 0.13), (1.72, 0.25), 1.2, backed=True),
    "television": Build((0.15, 0.1), (0.85, 0.35), (0.6, 0.2), 0.0),
    "toilet": Build((0.41, 0.05), (0.69, 0.08), (0.77, 0.1), 0.8, backed=True, boxy=False),
    "sink": Build((0.43, 0.08), (0.56, 0.18), (0.25, 0.3), 0.2, boxy=False),
    "bathtub": Build((0.76, 0.12), (1.65, 0.2), (0.58, 0.12), 0.8, backed=True),
    "lamp": Build((0.3, 0.12), (0.32, 0.15), (0.6, 0.6), 0.3, boxy=False),
    "person": Build((0.42, 0.12), (0.57, 0.15), (1.6, 0.35), 1.3, boxy=False),
    "other": Build((0.2, 0.4), (0.35, 0.7), (0.3, 0.8), 0.15),
}


@dataclass(frozen=True)
class Errors:
    """The standard deviation of each witness. Those of depth and outlines are shares of the distance."""

    stretch: float = 0.035  # of an object's depth as a whole
    seen_side: float = 0.011
    hidden_side: float = 0.05
    outline: float = 0.011
    loose_outline: float = 0.04  # along the top of what is not boxy
    wall: float = 0.13  # metres
    size: float = 1.0  # times the category's own
    trimmed: float = 1.5  # percent of the points that may lie outside each side


PREDICTED = Errors()
MEASURED = Errors(stretch=0.003, seen_side=0.003, hidden_side=0.01, trimmed=2.0)


@dataclass(frozen=True, eq=False)
class Sighting:
    """What the photo shows of one object, in the plan frame.

    Attributes:
        points, normals: (n, 3), over its inside.
        outline: (m, 3) rays along its outline.
        free: for each of those, whether the object really ends there, and is not hidden or cut off.
    """

    category: str
    points: Array
    normals: Array
    outline: Array
    free: Array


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


class _Claim(NamedTuple):
    """That `row . unknowns` is 0 within `error`; or, if `at_most`, that it is not above 0."""

    row: Array
    error: float
    at_most: bool = False


def turned_axes(yaw: float) -> Array:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def fit_extent(seen: Sighting, eye: Array, walls: tuple[Wall, ...], errors: Errors) -> Extent:
    """The box that agrees best with all the witnesses. It reaches the floor if the object stands there."""
    yaw, build = _yaw(seen.points, seen.normals, walls), BUILDS[seen.category]
    axes = turned_axes(yaw)
    points = (seen.points - eye) @ axes.T
    ranges = np.linalg.norm(points, axis=1)  # what shows between a chair's slats is not the chair
    points = points[np.abs(ranges - np.percentile(ranges, 35, method="nearest")) <= _most(build.long) * 0.8]
    low, high = np.percentile(points, [errors.trimmed, 100 - errors.trimmed], axis=0)
    distance = float(np.linalg.norm(low + high) / 2) + 0.3
    claims = [
        _Claim(_STRETCH[0] - _ONE[0], errors.stretch),
        _Claim(_HIGH[2] - _LOW[2] - build.height[0] * _ONE[0], build.height[1] * errors.size),
        *_depth_claims(low, high, distance, errors),
        *_outline_claims(seen.outline @ axes.T, seen.free, distance, build.boxy, errors),
    ]
    for wall in walls:
        claims += _wall_claims(
            (np.array([wall.start, wall.end]) - eye[:2]) @ axes[:2, :2].T, low, high, build, errors
        )
    grounded = low[2] + eye[2] < build.grounded
    if grounded:
        claims.append(_Claim(_LOW[2] + eye[2] * _ONE[0], 1e-3))
    fits = []
    orders = [(build.short, build.long), (build.long, build.short)][
        :: 1 if high[0] - low[0] < high[1] - low[1] else -1
    ]
    for sizes in orders[: 1 + (build.long[0] > 1.3 * build.short[0] and seen.category != "other")]:
        usual = [
            _Claim(_HIGH[k] - _LOW[k] - mean * _ONE[0], spread * errors.size)
            for k, (mean, spread) in enumerate(sizes)
        ]
        usual += [
            _Claim(_HIGH[k] - _LOW[k] - _most(size) * _ONE[0], size[1] / 4, at_most=True)
            for k, size in enumerate(sizes)
        ]
        fits.append(_solved(claims + usual, np.array([*low[:2], -eye[2] if grounded else low[2], *high, 1, 1])))
    low, high = min(fits, key=lambda fit: fit[0])[1][:6].reshape(2, 3) + axes @ eye
    low[2] = 0 if grounded else low[2]
    return Extent(low, np.maximum(high, low + 0.02), yaw)


def _most(size: tuple[float, float]) -> float:
    return size[0] + 3.5 * size[1]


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


def _depth_claims(low: Array, high: Array, distance: float, errors: Errors) -> Iterator[_Claim]:
    """The box holds the points. A side that faces the camera lies on them; a hidden one may lie further."""
    for axis in range(3):
        for outward, side, place in ((-1, _LOW, low), (1, _HIGH, high)):
            inside = outward * (place[axis] * _STRETCH[0] - side[axis])
            if outward * place[axis] < 0:
                yield _Claim(inside, errors.seen_side * distance)
            else:
                yield _Claim(inside, errors.hidden_side * distance, at_most=True)
                yield _Claim(inside, 3 * errors.hidden_side * distance)


def _outline_claims(rays: Array, free: Array, distance: float, boxy: bool, errors: Errors) -> Iterator[_Claim]:
    """Seen along each of its axes, the box fills the angle that the outline does."""
    for a, b in ((0, 1), (0, 2), (1, 2)):
        flat = rays[:, a] + 1j * rays[:, b]
        angles = np.angle(flat * np.conj(flat.mean()))
        if np.ptp(angles) > 2.6:  # the camera looks down this axis through the box
            continue
        order, few = np.argsort(angles), 1 + len(angles) // 50
        for turn, outermost in ((1j, order[:few]), (-1j, order[-few:])):
            inward = turn * flat[outermost].mean()
            inward /= max(abs(inward), 1e-9)
            corner = [
                (_LOW if part > 0 else _HIGH)[axis] * part for axis, part in ((a, inward.real), (b, inward.imag))
            ]
            yield _Claim(corner[0] + corner[1], errors.outline * distance, at_most=True)
            if free[outermost].mean() > 0.5:
                loose = not boxy and b == 2 and inward.imag < 0
                yield _Claim(corner[0] + corner[1], (errors.loose_outline if loose else errors.outline) * distance)


def _wall_claims(ends: Array, low: Array, high: Array, build: Build, errors: Errors) -> Iterator[_Claim]:
    """The box stays before a parallel wall that runs behind it, and may well touch it."""
    run = ends[1] - ends[0]
    across = int(np.abs(run).argmin())
    along = 1 - across
    shared = min(ends[:, along].max() + 0.3, high[along]) - max(ends[:, along].min() - 0.3, low[along])
    if abs(run[across]) > 0.05 * abs(run[along]) or shared < 0.4 * (high - low)[along]:
        return
    place = ends[:, across].mean()
    outward = np.sign(place)
    side, back, front = (_HIGH, high, low) if outward > 0 else (_LOW, low, high)
    if outward * (front[across] - place) < 0.3:  # otherwise it is in the next room
        past = outward * (side[across] - place * _ONE[0])
        yield _Claim(past, 0.02, at_most=True)
        # A front may be all that shows of a cupboard, but a bed shows its top.
        if build.backed and outward * (place - back[across]) < (
            build.short[0] + 0.15 if build.short[0] < 1 else 0.3
        ):
            yield _Claim(past, errors.wall)


def _solved(claims: list[_Claim], start: Array) -> tuple[float, Array]:
    """The cost and the unknowns, by reweighted least squares. A wild claim loses its say; a bound never does."""
    rows = np.array([claim.row / claim.error for claim in claims])
    bounds, unknowns = np.array([claim.at_most for claim in claims]), start
    for step in range(8):
        residuals = rows @ unknowns
        weighted = rows[:, :-1].T * np.where(
            bounds, (residuals > 0) / np.hypot(1, residuals), 1 / (1 + residuals**2 / 2)
        )
        best = np.append(np.linalg.solve(weighted @ rows[:, :-1], -weighted @ rows[:, -1]), 1)
        if np.abs(best - unknowns).max() < 0.004:
            break
        unknowns = best if step < 3 else (best + unknowns) / 2  # a bound may otherwise switch on and off
    residuals = rows @ unknowns
    return float(np.where(bounds, np.hypot(1, residuals.clip(0)), np.log1p(residuals**2 / 2)).sum()), unknowns
