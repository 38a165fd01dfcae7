"""The planes of the empty room."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import CEILING, FLOOR, Kind, Role
from sceneparse.room import lids
from sceneparse.room.polygons import outline_rays
from sceneparse.room.samples import Samples
from sceneparse.room.sweep import COSTS, SLICES, Costs, Run, bearings, sweep, tally

_THINNING = 3
_OBLIQUE = np.radians(10)  # a wall turned further than this from every other has a direction of its own
_SAME_DISTANCE = 0.06
_DOOR_TOP = 2.15  # metres; a border that stays under this may be only a door's edge


@dataclass(frozen=True, eq=False)
class Layout:
    """Planes as in `lids`, and the walls from left to right. Each wall begins where the last one ends."""

    floor: Array
    ceilings: list[Array]
    runs: list[Run]
    heading: float


def wall_plane(run: Run) -> Array:
    return np.array([np.sin(run.bearing), np.cos(run.bearing), 0]) / run.distance


def run_map(runs: list[Run], rays: Array, heading: float) -> Array:
    """The number of the wall that lies in each ray's compass direction."""
    return np.searchsorted([run.last for run in runs[:-1]], bearings(rays, heading))


def wall_depth(runs: list[Run], rays: Array, heading: float) -> Array:
    planes = np.array([wall_plane(run) for run in runs], np.float32)[run_map(runs, rays, heading)]
    return 1 / np.einsum("...i,...i->...", planes, rays).clip(1e-3)


def find_layout(parsed: Parsed, samples: Samples, costs: Costs = COSTS) -> Layout:
    """Walls are found under the surfaces' floor and ceiling; if they then suggest other heights, once more."""
    samples = samples.thinned(_THINNING if min(samples.size) >= 4 * _THINNING else 1)
    middle = samples.rays.mean((0, 1))
    heading, facings = float(np.arctan2(middle[0], middle[1])), _facings(parsed, samples)

    seams = _seams(parsed, samples, heading)

    def walls(floor: Array, ceilings: list[Array]) -> list[Run]:
        runs = sweep(
            tally(samples, lids.lid_depth([floor, *ceilings], samples.rays), facings, heading), seams, costs
        )
        return _joined([_on_its_surface(run, parsed, samples, heading) for run in runs], heading)

    floor, ceilings = lids.floor_plane(parsed, samples), lids.ceiling_planes(parsed, samples)
    runs = walls(floor, ceilings)
    depth, changed = wall_depth(runs, samples.rays, heading), False
    if parsed.floor is None and (lowered := lids.level_lid(samples, depth, FLOOR, floor)) is not None:
        floor, changed = lowered, lowered is not floor
    if len(ceilings) < 2 and not any(plane[:2].any() for plane in ceilings):
        guess = ceilings[0] if ceilings else None
        if (level := lids.level_lid(samples, depth, CEILING, guess)) is not None and level is not guess:
            ceilings, changed = [level], True
    return Layout(floor, ceilings, walls(floor, ceilings) if changed else runs, heading)


def _facings(parsed: Parsed, samples: Samples) -> Array:
    """The room's four directions, and those of its larger oblique walls."""
    found = list(np.arange(4) * np.pi / 2)
    for surface in parsed.surfaces:
        normal = samples.frame.axes @ surface.normal
        large = surface.polygon.area > 0.01 * parsed.size[0] * parsed.size[1]
        if surface.role == Role.WALL and surface.planar and large and abs(normal[2]) < 0.35 and len(found) < 8:
            bearing = np.arctan2(-normal[0], -normal[1])
            if np.cos(bearing - np.array(found)).max() < np.cos(_OBLIQUE):
                found.append(bearing)
    return np.array(found)


def _seams(parsed: Parsed, samples: Samples, heading: float) -> Array:
    """(n, 2): the folds and occlusions between walls, in short stretches, as `sweep` takes them."""
    stretches = [np.zeros((0, 2))]
    for pair, borders in parsed.borders.items():
        sides = [parsed.surfaces[end] for end in pair]
        if all(side.role == Role.WALL and side.planar for side in sides) and sides[0].plane != sides[1].plane:
            for border in (border for border in borders if border.kind != Kind.SMOOTH):
                rays = outline_rays(parsed, border.line)
                depth = np.minimum(*(side.depth_along(rays) for side in sides))
                rays = rays @ samples.frame.axes.T
                heights = samples.frame.eye[2] + rays[:, 2] * depth
                rises = np.abs(np.diff(heights)) * np.where(heights[1:] + heights[:-1] > 2 * _DOOR_TOP, 2.5, 0.25)
                stretches.append(np.column_stack([bearings(rays[1:] + rays[:-1], heading), rises]))
    return np.vstack(stretches)


def _on_its_surface(run: Run, parsed: Parsed, samples: Samples, heading: float) -> Run:
    """The ladder is coarse. A wall that a surface shows takes that surface's own plane."""
    angles, plane = bearings(samples.rays, heading), wall_plane(run)
    near = (angles >= run.first) & (angles <= run.last)
    near &= np.abs(samples.rays @ plane * samples.depth - 1) < _SAME_DISTANCE
    near &= samples.normals @ plane * run.distance < -np.cos(_OBLIQUE)
    near &= np.array([s.role == Role.WALL and s.planar for s in parsed.surfaces])[samples.labels]
    if near.sum() < 4:
        return run
    own = near & (samples.labels == np.bincount(samples.labels[near]).argmax())
    bearing = float(np.arctan2(*-samples.normals[own][0, :2].astype(float)))
    centre = (samples.rays[own] * samples.depth[own, None]).mean(0, float)
    distance = float(centre[:2] @ (np.sin(bearing), np.cos(bearing)))
    return replace(run, bearing=bearing, distance=distance) if distance > 0.01 else run


def _joined(runs: list[Run], heading: float) -> list[Run]:
    """Neighbours on one plane become one wall, and those that cross near their border meet exactly there."""
    joined, slack = [runs[0]], 4 * (runs[-1].last - runs[0].first) / SLICES
    for run in runs[1:]:
        last = joined[-1]
        if np.linalg.norm(wall_plane(run) - wall_plane(last)) * run.distance < 0.03:
            wider = max(last, run, key=lambda each: each.last - each.first)
            joined[-1] = replace(wider, first=last.first, last=run.last)
        else:
            joined.append(run)
    for a, b in pairwise(range(len(joined))):
        left, right = joined[a], joined[b]
        x, y, _ = wall_plane(left) - wall_plane(right)
        crossing = min(bearings(np.array([[y, -x], [-y, x]]), heading), key=lambda at: abs(at - left.last))
        if abs(crossing - left.last) < slack and left.first < crossing < right.last:
            joined[a], joined[b] = replace(left, last=float(crossing)), replace(right, first=float(crossing))
    return joined
