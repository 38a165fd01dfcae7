"""The room's outline as a program over cells of the plan, for any number of viewpoints.

The walls' lines cut the plan into convex cells, and the active ones are the room. A cell earns its votes. A
border between an active cell and another costs little where wall was seen. Around a crossing of two lines, four
cells a, b, c and d make (a - b + c - d) ** 2 corners, so corners have a price in pair terms too.
"""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot, sums_by_label
from sceneparse.room.lines import Line
from sceneparse.room.votes import VOTES
from sceneparse.solver.solving import solve

PRICES = ("seen wall", "unseen wall", "seen corner", "unseen corner", "jutting corner")
TERMS = (*VOTES, *PRICES)
_SEEN_WALL, _UNSEEN_WALL, _SEEN_CORNER, _UNSEEN_CORNER, _JUTTING = range(len(VOTES), len(TERMS))
_NEAR_CORNER = 0.3  # metres
_HAIR = 1e-6
_QUADRANTS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


@dataclass(frozen=True, eq=False)
class PlanCells:
    """Attributes:
    polygons: the cells within the enclosure.
    unary: (cells, terms) what each earns of each of `TERMS` if it is active.
    pairs, products: (n, 2) cells, and (n, terms) what they earn if both are.
    stood_in: whether a camera stood in each.
    """

    polygons: Array
    unary: Array
    pairs: Array
    products: Array
    stood_in: Array

    def graph(self, weights: Array, bonus: Array | float = 0) -> nx.Graph:
        """The cell graph, under a weight for each term. A `bonus` for each cell serves the fitting of those."""
        unary, products = self.unary @ weights + bonus, self.products @ weights
        at_stake = np.abs(unary) + np.bincount(self.pairs.ravel(), np.abs(products).repeat(2), len(unary))
        cells = nx.Graph()
        cells.add_nodes_from(
            (cell, {"polygon": polygon, "potentials": {"inside": value}})
            for cell, (polygon, value) in enumerate(
                zip(self.polygons, np.where(self.stood_in, at_stake + 1e-3, unary).tolist(), strict=True)
            )
        )
        cells.add_edges_from(
            (a, b, {"potentials": {"outline": value}})
            for (a, b), value in zip(self.pairs.tolist(), products.tolist(), strict=True)
        )
        return cells

    def solved(self, weights: Array, bonus: Array | float = 0) -> Array:
        """Whether each cell is active."""
        solve(cells := self.graph(weights, bonus))
        return np.array([active for _, active in cells.nodes(data="active")])

    def earned(self, active: Array) -> Array:
        """How much of each term a choice of cells earns."""
        return active @ self.unary + active[self.pairs].all(1) @ self.products

    def outline(self, active: Array) -> shapely.Polygon:
        """The largest connected part of the active cells in which a camera stood, without its holes."""
        parts = shapely.get_parts(shapely.union_all(self.polygons[active]))
        entered = shapely.contains(parts[:, None], shapely.centroid(self.polygons[self.stood_in])).any(1)
        ring = parts[(shapely.area(parts) * entered).argmax()].exterior
        return shapely.orient_polygons(shapely.Polygon(ring).simplify(1e-5), exterior_cw=True)


def plan_cells(
    lines: list[Line], votes: tuple[Array, Array, Array], eyes: Array, in_view: shapely.Geometry
) -> PlanCells:
    """The last four `lines` enclose the room. Outside `in_view`, its outline is free."""
    arrangement = _Arrangement(lines)
    count, (places, sorts, amounts) = len(arrangement.polygons), votes
    # One more cell stands for all that is outside the enclosure, and is never active.
    unary = np.bincount(arrangement.cells_at(places) * len(TERMS) + sorts, amounts, (count + 1) * len(TERMS))
    unary = unary.reshape(count + 1, -1)
    pairs, products = [], []

    def add_square(cells: Array, signs: Array, prices: Array) -> None:
        """Charges each row's `prices` times (signs . active[cells]) ** 2."""
        for i in range(len(signs)):
            unary[:] -= sums_by_label(cells[:, i], prices, count + 1)
            for j in range(i):
                pairs.append(cells[:, [i, j]])
                products.append(-2 * signs[i] * signs[j] * prices)

    shapely.prepare(in_view)
    sides, prices = _borders(arrangement, eyes, in_view)
    add_square(sides, np.array([1, -1]), prices)
    around, prices = _crossings(arrangement, eyes, in_view)
    add_square(around, signs := np.array([1, -1, 1, -1]), prices)
    # The first cell around a crossing faces the camera, so the sum is 1 at a corner of the room and -1 where one
    # juts in. With the square, this charges only the second.
    jutting = np.zeros_like(prices)
    jutting[:, _JUTTING] = 0.5
    add_square(around, signs, jutting)
    unary[:, _JUTTING] += np.bincount(around.ravel(), np.tile(signs / 2, len(around)), count + 1)

    both, values = np.sort(np.concatenate(pairs), 1), np.concatenate(products)
    unary += sums_by_label(both[:, 0], values * (both[:, :1] == both[:, 1:]), count + 1)
    kept = (both[:, 0] < both[:, 1]) & (both[:, 1] < count)
    keys, rows = np.unique(both[kept] @ (count, 1), return_inverse=True)
    stood_in = np.bincount(arrangement.cells_at(eyes), minlength=count + 1)[:count] > 0
    summed = sums_by_label(rows, values[kept], len(keys)) if len(keys) else np.zeros((0, len(TERMS)))
    return PlanCells(arrangement.polygons, unary[:count], np.stack(np.divmod(keys, count), 1), summed, stood_in)


class _Arrangement:
    """Cells are told apart by the side of each line that they lie on."""

    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        self.normals, self.offsets = np.array([x.normal for x in lines]), np.array([x.offset for x in lines])
        self.directions = np.array([line.direction for line in lines])
        self.feet = -self.offsets[:, None] * self.normals
        slants = self.directions @ self.normals.T
        with np.errstate(divide="ignore", invalid="ignore"):
            self.along = -(self.feet @ self.normals.T + self.offsets) / slants  # each row's line, to a column's
        self.along[np.abs(slants) < 1e-9] = np.nan
        self.crossings = self.feet[:, None] + self.along[..., None] * self.directions[:, None]
        self.along[~(self.crossings @ self.normals[-4:].T + self.offsets[-4:] > -_HAIR).all(-1)] = np.nan
        reach = 2 * np.abs(self.offsets[-4:]).max() + 1
        strokes = shapely.linestrings(self.feet[:, None] + [[-reach], [reach]] * self.directions[:, None])
        polygons = shapely.get_parts(shapely.polygonize([shapely.union_all(strokes)]))
        keys = self._keys(shapely.get_coordinates(shapely.centroid(polygons)))
        enclosed = keys >> (len(lines) - 4) == 15
        self._sorted, first = np.unique(keys[enclosed], return_index=True)
        self.polygons = polygons[enclosed][first]

    def _keys(self, places: Array) -> Array:
        return ((places @ self.normals.T > -self.offsets) @ 2.0 ** np.arange(len(self.lines))).astype(np.int64)

    def cells_at(self, places: Array) -> Array:
        """The number of cells, for a place outside them all."""
        keys = self._keys(places)
        cells = np.searchsorted(self._sorted, keys).clip(0, len(self._sorted) - 1)
        return np.where(self._sorted[cells] == keys, cells, len(self._sorted))


def _borders(cut: _Arrangement, eyes: Array, in_view: shapely.Geometry) -> tuple[Array, Array]:
    """The two cells beside each stretch of a line, and its prices: the angle that it fills from nearby."""
    along = np.sort(cut.along, 1)
    line, step = np.nonzero(np.diff(along, axis=1) > 10 * _HAIR)
    low, high = along[line, step], along[line, step + 1]
    ends = cut.feet[line, None] + np.column_stack([low, high])[..., None] * cut.directions[line, None]
    stretches = shapely.linestrings(ends)
    shown = shapely.intersects(in_view, stretches)
    line, low, high, ends = line[shown], low[shown], high[shown], ends[shown]
    visible = shapely.intersection(stretches[shown], in_view)
    middles = shapely.get_coordinates(shapely.centroid(visible))
    lengths, seen = shapely.length(visible), np.zeros(len(line))
    for number in np.unique(line):
        seen[line == number] = cut.lines[number].was_seen(low[line == number], high[line == number])
    seen, distances = np.minimum(seen, lengths), np.linalg.norm(middles[:, None] - eyes, axis=-1).min(1)
    prices = np.zeros((len(line), len(TERMS)))
    prices[:, [_SEEN_WALL, _UNSEEN_WALL]] = np.column_stack([seen, lengths - seen]) / (1 + distances[:, None])
    beside = ends.mean(1)[:, None] + [[_HAIR], [-_HAIR]] * cut.normals[line, None]
    return cut.cells_at(beside), prices


def _crossings(cut: _Arrangement, eyes: Array, in_view: shapely.Geometry) -> tuple[Array, Array]:
    """The four cells around each crossing in view, from the one toward the nearest camera, and its prices."""
    a, b = np.nonzero(np.triu(np.isfinite(cut.along), 1))
    shown = shapely.contains_xy(in_view, *cut.crossings[a, b].T)
    a, b = a[shown], b[shown]
    places = cut.crossings[a, b]
    toward = eyes[np.linalg.norm(places[:, None] - eyes, axis=-1).argmin(1)] - places
    # A step along one line crosses the other, to the camera's side of it.
    steps = [
        cut.directions[i]
        * np.sign(dot(cut.directions[i], cut.normals[j]) * (dot(toward, cut.normals[j]) + 1e-12))[:, None]
        for i, j in ((a, b), (b, a))
    ]
    around = cut.cells_at(places[:, None] + 100 * _HAIR * _QUADRANTS @ np.stack(steps, 1))
    reached = np.array(
        [
            line.was_seen(at - _NEAR_CORNER, at + _NEAR_CORNER) > 0
            for line, at in zip(cut.lines, cut.along, strict=True)
        ]
    )
    prices, seen = np.zeros((len(a), len(TERMS))), reached[a, b] & reached[b, a]
    prices[:, _SEEN_CORNER], prices[:, _UNSEEN_CORNER] = seen, ~seen
    return around, prices
