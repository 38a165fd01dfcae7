"""The walls, found by sweeping the view from left to right.

From where the camera stands, an empty room shows one wall in each compass direction, whatever its
shape. Every upright plane of a few directions and a ladder of distances is a candidate, and dynamic
programming finds the sequence that best explains the pixels, with a price on each corner and step.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import minimum_filter1d

from sceneparse.core.geometry import Array
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.room.samples import Samples

SLICES = 112
_STEP = 0.02  # between rungs of the ladder, in log metres
_LOOSE = 0.15  # the error in log distance between a wall and what stands near it
_GRAZING = 0.03  # the cosine below which a ray misses a wall


@dataclass(frozen=True)
class Costs:
    """What a pixel pays for each disagreement, where the wrong role costs 1; and prices, in whole photos."""

    tolerance: float = 0.08  # the error in log distance at which a pixel pays in full
    before: float = 0.4  # a wall pixel that lies before the wall
    lintel: float = 2.0  # times more above head height, so that a doorway does not end its wall
    beyond: float = 0.3  # a wall pixel that lies beyond the wall
    turned: float = 0.5  # a wall pixel that faces another way
    outside: float = 0.5  # an object that lies beyond the wall
    tall: float = 0.3  # how far tall furniture speaks for the wall behind it
    corner: float = 0.004
    step: float = 0.016
    bordered: float = 0.3  # the share of those prices where the graph has a border between two walls


COSTS = Costs()


@dataclass(frozen=True)
class Run:
    """A wall between two bearings. `bearing` is that of its nearest point, `distance` metres from the camera."""

    bearing: float
    distance: float
    first: float
    last: float


def bearings(directions: Array, heading: float) -> Array:
    """Radians clockwise from the plan's v axis, within half a turn of `heading`."""
    return (np.arctan2(directions[..., 0], directions[..., 1]) - heading + np.pi) % (2 * np.pi) - np.pi + heading


def sweep(
    samples: Samples, lid_depth: Array, facings: Array, heading: float, seams: Array, costs: Costs
) -> list[Run]:
    """The walls from left to right.

    Args:
        samples: a few thousand pixels.
        lid_depth: the depth at which each ray meets the floor or a ceiling; infinite if it never does.
        facings: the bearings that a wall's nearest point may have.
        heading: the bearing of the middle of the view.
        seams: (n, 2): the bearing of each stretch of a border between walls, and its share of a wall's height.
    """
    angles = bearings(samples.rays, heading).ravel()
    edges = np.linspace(angles.min(), angles.max() + 1e-6, SLICES + 1)
    slices = (np.searchsorted(edges, angles, "right") - 1).clip(0, SLICES - 1)
    reach = np.log(np.percentile(samples.depth, [2, 99]))
    ladder = np.arange(reach[0] - 1.0, reach[1] + 1.0, _STEP, dtype=np.float32)
    by_range = _slice_costs(samples, lid_depth, slices, facings, ladder, costs)

    def rungs(at: Array) -> Array:
        """(bearings, facings, distances): the rung of the range at which each candidate is met."""
        cosines = np.cos(at[:, None] - facings)
        shifts = np.where(cosines > _GRAZING, np.rint(-np.log(cosines.clip(_GRAZING)) / _STEP), len(ladder))
        return np.minimum(shifts.astype(int)[..., None] + np.arange(len(ladder)), len(ladder) - 1)

    spacing = edges[1] - edges[0]
    support = (np.abs(edges[:, None] - seams[:, 0]) < spacing) @ seams[:, 1]
    discounts = 1 - (1 - costs.bordered) * (support / 0.5).clip(0, 1)
    path = _cheapest_path(
        np.take_along_axis(by_range, rungs((edges[1:] + edges[:-1]) / 2), 2), rungs(edges), discounts, costs
    )
    starts = [at for at in range(SLICES) if at == 0 or path[at] != path[at - 1]]
    return [
        Run(float(facings[path[a][0]]), float(np.exp(ladder[path[a][1]])), float(edges[a]), float(edges[b]))
        for a, b in zip(starts, [*starts[1:], SLICES], strict=True)
    ]


def _slice_costs(
    samples: Samples, lid_depth: Array, slices: Array, facings: Array, ladder: Array, costs: Costs
) -> Array:
    """(slices, facings, ranges): what each slice's pixels pay for a wall at that level range from the camera."""
    level = np.hypot(samples.rays[..., 0], samples.rays[..., 1]).ravel().clip(1e-6)
    roles = (samples.roles * samples.solid[..., None]).reshape(-1, 4) / np.float32(level.size)
    heights, normals = samples.points[..., 2].ravel(), samples.normals.reshape(-1, 3)
    # Glass shows another room, a door may stand open, and all three say only that a wall is there.
    glass, door = samples.share("window", "mirror").ravel(), samples.share("door").ravel()
    lid = (roles[:, FLOOR] + roles[:, CEILING]) * (1 - samples.share("mirror").ravel())
    wall = roles[:, WALL] * (1 - 0.9 * samples.share("mirror").ravel() - 0.5 * (glass + door)).clip(0.0)
    upright = np.abs(normals[:, 2]) < 0.5
    tall = roles[:, OBJECT] * costs.tall * upright * ((heights - 1.0) / 0.6).clip(0, 1)
    high = 1 + costs.lintel * ((heights - 1.8) / 0.3).clip(0, 1)

    def summed(weights: Array, values: Array) -> Array:
        return sparse.csr_array((weights, (slices, np.arange(len(slices)))), (SLICES, len(slices)), "f") @ values

    ranges = samples.depth.ravel() * level
    hits = (ladder < np.log(lid_depth.ravel() * level).astype(np.float32)[:, None]).astype(np.float32)
    gap = (ladder - np.log(ranges)[:, None]) / np.float32(costs.tolerance)
    before, beyond = np.square(gap.clip(0, 1)) * hits, np.square(gap.clip(-1, 0)) * hits
    wide = gap * np.float32(costs.tolerance / _LOOSE)
    outside, lintel = np.square((wide + np.float32(0.3)).clip(-1, 0)) * hits, (wide - 1).clip(0, 1) * hits
    loose = (wide - (np.log1p(0.4 / ranges) / _LOOSE).astype(np.float32)[:, None]).clip(0, 3) * hits
    shared = (
        summed(lid - roles[:, WALL] * high - tall + 1e-3 * roles[:, OBJECT], hits)
        + summed(wall * costs.before, before)
        + summed(wall * (high - 1) * costs.before, lintel)
        + summed(wall * costs.beyond, beyond)
        + summed(roles[:, OBJECT] * costs.outside, outside)
        + summed(tall / 9, loose)
    )
    turns = [((1 + normals[:, :2] @ (np.sin(f), np.cos(f))) / 0.25).clip(0, 1) for f in facings]
    return np.stack([shared + summed((wall + tall) * turn * costs.turned, hits) for turn in turns], 1)


def _cheapest_path(prices: Array, rungs: Array, discounts: Array, costs: Costs) -> list[tuple[int, int]]:
    """(facing, distance) for each slice. Two walls make a corner where they are met at the same range."""
    totals = [prices[0]]
    for price, rung, discount in zip(prices[1:], rungs[1:], discounts[1:].tolist(), strict=False):
        at_range = np.full(price.shape[1], np.inf, np.float32)
        np.minimum.at(at_range, rung.ravel(), totals[-1].ravel())
        turned = np.minimum(
            minimum_filter1d(at_range, 3) + costs.corner * discount, at_range.min() + costs.step * discount
        )
        totals.append(price + np.minimum(totals[-1], turned[rung]))
    path = [divmod(int(totals[-1].argmin()), prices.shape[2])]
    for total, rung, discount in zip(totals[-2::-1], rungs[-2:0:-1], discounts[-2:0:-1], strict=True):
        change = np.where(np.abs(rung - rung[path[-1]]) <= 1, costs.corner, costs.step) * discount
        change[path[-1]] = 0
        path.append(divmod(int((total + change).argmin()), prices.shape[2]))
    return path[::-1]
