"""The walls, found by sweeping the view from left to right.

From where the camera stands, an empty room shows one wall in each compass direction, whatever its
shape. Every upright plane of a few directions and a ladder of distances is a candidate, and dynamic
programming finds the sequence that best explains the pixels, with a price on each corner and step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from sceneparse.core.geometry import Array
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.room.samples import Samples

SLICES = 112
_STEP = 0.02  # between rungs of the ladder, in log metres
_HEAD_HEIGHT = 2.0  # metres
_GRAZING = 0.03  # the cosine below which a ray misses a wall


@dataclass(frozen=True)
class Costs:
    """What a pixel pays for each disagreement with a wall; and, in whole photos, the price of changing walls."""

    lid: float = 0.4  # floor or ceiling where the wall should show
    missed: float = 2.6  # wall where the floor or the ceiling should show
    before: float = 0.25  # wall that lies before it
    beyond: float = 0.2  # wall that lies beyond it
    turned: float = 0.25  # wall that faces another way
    outside: float = 0.4  # an object that lies beyond it
    lintel: float = 1.2  # wall above head height that lies well before it, or where the ceiling should show
    through: float = 0.4  # the relief for what shows under a lintel at its distance
    tall: float = 0.3  # tall furniture that does not stand against it
    corner: float = 0.003  # one that points out of the room, as most do
    jutting: float = 0.024  # a corner that points into it
    step: float = 0.032
    bordered: float = 0.25  # the share of those three prices where the graph has a border between walls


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


@dataclass(frozen=True, eq=False)
class Tallies:
    """How much of the photo disagrees with each candidate wall.

    Attributes:
        edges: the bearings between which the slices lie.
        facings: the bearings that a wall's nearest point may have.
        ladder: logarithms of level distances from the camera.
        terms: by the names of `Costs`, (slices, facings or 1, rungs), for a wall that is met at that rung.
    """

    edges: Array
    facings: Array
    ladder: Array
    terms: dict[str, Array]


def tally(samples: Samples, lid_depth: Array, facings: Array, heading: float) -> Tallies:
    """`lid_depth` is where each ray meets the floor or a ceiling, and `heading` the middle of the view."""
    angles = bearings(samples.rays, heading).ravel()
    edges = np.linspace(angles.min(), angles.max() + 1e-6, SLICES + 1)
    slices = (np.searchsorted(edges, angles, "right") - 1).clip(0, SLICES - 1)
    level = np.hypot(samples.rays[..., 0], samples.rays[..., 1]).ravel().clip(1e-6)
    reach = np.log(np.percentile(samples.depth, [2, 99]))
    ladder = np.arange(reach[0] - 1.0, reach[1] + 1.0, _STEP)
    count, ranges = len(ladder), samples.depth.ravel() * level

    def rung(metres: Array) -> Array:
        return np.rint((np.log(metres) - ladder[0]) / _STEP).clip(0, count).astype(int)

    own, last = rung(ranges), rung(lid_depth.ravel() * level)  # a ray meets only the walls before `last`

    def ramp(weights: Array, start: Array | float, span: float = 0.0, until: Array | int = last) -> Array:
        """Sums by slice of weights that rise over `span` log metres from rung `start`, and end at `until`."""
        steps = max(1, round(span / _STEP))
        rises = np.minimum(np.rint(start + np.arange(steps)[:, None]).clip(0).astype(int), until)
        cells = slices * (count + 1)
        changes = np.bincount((cells + rises).ravel(), np.tile(weights / steps, steps), SLICES * (count + 1))
        changes -= np.bincount(cells + until, weights, len(changes))
        return changes.reshape(SLICES, -1).cumsum(1)[:, None, :count].astype(np.float32)

    def hit(weights: Array, until: Array | int = last) -> Array:
        return ramp(weights, np.zeros(len(weights)), until=until)

    def nearer(weights: Array, slack: float, span: float) -> Array:
        """For walls more than `slack` before the pixel's own point."""
        return hit(weights) - ramp(weights, own - (slack + span) / _STEP + 1, span)

    roles = (samples.roles * samples.solid[..., None]).reshape(-1, 4) / level.size
    heights, normals = samples.points[..., 2].ravel(), samples.normals.reshape(-1, 3)
    # A mirror shows another room, glass shows none, a door may stand open and a curtain hangs in folds.
    mirror, window, curtain = (samples.share(name).ravel() for name in ("mirror", "window", "curtain"))
    door = samples.doors.ravel()
    floor, ceiling = roles[:, FLOOR] * (1 - mirror), roles[:, CEILING] * (1 - mirror)
    wall = roles[:, WALL] * (1 - 0.95 * mirror - 0.85 * door - 0.5 * window - 0.7 * curtain).clip(0)
    things = roles[:, OBJECT] * (1 - mirror)
    tall = things * (np.abs(normals[:, 2]) < 0.5) * ((heights - 1.0) / 0.6).clip(0, 1)
    high = wall * ((heights - _HEAD_HEIGHT) / 0.15).clip(0, 1)
    at_range = ramp(high, own - 3, until=np.minimum(own + 4, count))
    lintels = (at_range / (0.04 * hit(roles.sum(1), count) + 1e-9)).clip(0, 1)
    turns = [
        ((1 + normals[:, :2] @ (np.sin(facing), np.cos(facing)) - 0.02) / 0.25).clip(0, 1) for facing in facings
    ]
    backs = rung(ranges + 0.4)
    terms = {
        "lid": hit(floor + ceiling + 1e-3 * things),
        "missed": -hit(roles[:, WALL] * (1 - 0.7 * door)),
        "before": ramp(wall, own + 2, 0.08),
        "beyond": nearer(wall, 0.02, 0.08),
        "turned": np.concatenate([hit(wall * turn) for turn in turns], 1),
        "outside": nearer(things, 0.05, 0.15),
        "lintel": ramp(high, own + 8, 0.1) - hit(high),
        "through": -lintels * nearer(wall + things + 2 * floor, 0.15, 0.1),
        "tall": np.concatenate([hit(tall * (0.5 * turn - 1)) for turn in turns], 1) + ramp(tall / 3, backs, 0.4),
    }
    return Tallies(edges, facings, ladder, terms)


def sweep(tallies: Tallies, seams: Array, costs: Costs) -> list[Run]:
    """The walls from left to right.

    Args:
        seams: (n, 2): the bearing of each stretch of a border between walls, and how much of a corner it shows.
    """
    edges, facings, ladder = tallies.edges, tallies.facings, tallies.ladder

    def rungs(at: Array) -> Array:
        """(bearings, facings, distances): the rung of the range at which each candidate is met."""
        cosines = np.cos(at[:, None] - facings)
        shifts = np.where(cosines > _GRAZING, np.rint(-np.log(cosines.clip(_GRAZING)) / _STEP), len(ladder))
        return np.minimum(shifts.astype(int)[..., None] + np.arange(len(ladder)), len(ladder) - 1)

    by_range = np.asarray(sum(term * np.float32(getattr(costs, name)) for name, term in tallies.terms.items()))
    prices = np.take_along_axis(by_range, rungs((edges[1:] + edges[:-1]) / 2), 2)
    support = (np.abs(edges[:, None] - seams[:, 0]) < edges[1] - edges[0]) @ seams[:, 1]
    path = _cheapest_path(prices, rungs(edges), facings, 1 - (1 - costs.bordered) * support.clip(0, 1), costs)
    starts = [at for at in range(SLICES) if at == 0 or path[at] != path[at - 1]]
    return [
        Run(float(facings[path[a][0]]), float(np.exp(ladder[path[a][1]])), float(edges[a]), float(edges[b]))
        for a, b in zip(starts, [*starts[1:], SLICES], strict=True)
    ]


def _cheapest_path(
    prices: Array, rungs: Array, facings: Array, discounts: Array, costs: Costs
) -> list[tuple[int, int]]:
    """(facing, distance) for each slice. Two walls make a corner where they are met at the same range."""
    turns = np.sin(facings - facings[:, None])  # from a row's wall to a column's; positive to the right
    corners = np.select([turns > 0.1, turns < -0.1], [costs.corner, costs.jutting], costs.step).astype(np.float32)
    rows, totals = np.arange(len(facings))[:, None] * prices.shape[2], [prices[0]]
    for price, rung, discount in zip(prices[1:], rungs[1:] + rows, discounts[1:].tolist(), strict=False):
        at_range = np.full(price.size, np.inf, np.float32)
        np.minimum.at(at_range, rung.ravel(), totals[-1].ravel())
        near = minimum_filter1d(at_range.reshape(price.shape), 3)
        turned = np.minimum(
            (near[:, None] + corners[..., None] * discount).min(0), near.min() + costs.step * discount
        )
        totals.append(price + np.minimum(totals[-1], turned.take(rung)))
    path = [divmod(int(totals[-1].argmin()), prices.shape[2])]
    for total, rung, discount in zip(totals[-2::-1], rungs[-2:0:-1], discounts[-2:0:-1], strict=True):
        change = np.where(np.abs(rung - rung[path[-1]]) <= 1, corners[:, path[-1][0], None], costs.step) * discount
        change[path[-1]] = 0
        path.append(divmod(int((total + change).argmin()), prices.shape[2]))
    return path[::-1]
