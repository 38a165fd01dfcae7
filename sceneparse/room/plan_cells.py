"""The room's outline as a program over cells of the plan, for any number of viewpoints.

The walls' lines cut the plan into convex cells, and the active ones are the room. A cell earns its votes. A
border between an active cell and another costs little where wall was seen. Corners are nodes with a price
too: around a crossing of two lines, four cells make a corner where a - b + c - d is 1 or -1.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot
from sceneparse.room.lines import Line
from sceneparse.room.votes import VOTES
from sceneparse.solver.program import Constraint
from sceneparse.solver.solving import solve

PRICES = ("area", "seen wall", "unseen wall", "seen corner", "unseen corner", "seen jut", "unseen jut")
TERMS = (*VOTES, *PRICES)
_AREA, _SEEN_WALL, _UNSEEN_WALL, _SEEN_CORNER, _UNSEEN_CORNER = range(len(VOTES), len(TERMS) - 2)
_NEAR_CORNER = 0.3  # metres
_PILLAR = 0.5  # square metres
_HAIR = 1e-6
_QUADRANTS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


@dataclass(frozen=True, eq=False)
class PlanCells:
    """Prices and votes have a column for each of `TERMS`. One past the last cell is all that is never inside.

    Attributes:
        polygons: the cells within the enclosure.
        votes: what each earns if it is active.
        borders, border_prices: (n, 2) cells, and what is paid if only one is active.
        crossings, corner_prices: (n, 4) cells in order from the camera's side, and what a corner there costs.
            One that juts into the room also pays the price two columns on.
        eyes, stood_in: where the cameras stood, and whether one did in each cell.
    """

    polygons: Array
    votes: Array
    borders: Array
    border_prices: Array
    crossings: Array
    corner_prices: Array
    eyes: Array
    stood_in: Array

    def solved(self, weights: Array) -> Array:
        """Whether each cell is active, under a weight for each term."""
        count, borders = len(self.polygons), self.border_prices @ weights
        edges = np.bincount(self.borders.ravel(), borders.repeat(2), count + 1)
        cells = nx.Graph()
        for cell, (polygon, votes) in enumerate(zip(self.polygons, self.votes @ weights, strict=True)):
            cells.add_node(cell, polygon=polygon, potentials={"votes": votes, "outline": -edges[cell]})
        for (a, b), price in zip(self.borders.tolist(), borders, strict=True):
            if max(a, b) < count and a != b:
                cells.add_edge(a, b, potentials={"outline": 2 * price})
        rules = [Constraint({cell: 1}, at_least=1) for cell in np.flatnonzero(self.stood_in).tolist()]
        prices, juts = self.corner_prices @ weights, self.corner_prices[:, :-2] @ weights[2:]
        for number, (around, price, jut) in enumerate(zip(self.crossings, prices, juts, strict=True)):
            cells.add_node(("inner", number), potentials={"corner": -price})
            cells.add_node(("jutting", number), potentials={"corner": -price - jut})
            signs = np.bincount(around, (1, -1, 1, -1), count + 1)[:count]
            sums: dict[Hashable, float] = {cell: signs[cell] for cell in np.flatnonzero(signs).tolist()}
            rules.append(Constraint(sums | {("inner", number): -1, ("jutting", number): 1}, 0, 0))
        solve(cells, rules)
        return np.array([cells.nodes[cell]["active"] for cell in range(count)])

    def outline(self, active: Array) -> shapely.Polygon:
        """The largest connected part of the active cells in which a camera stood, as one ring.

        A small hole in it is a pillar, and is filled. A large one is a wall, and takes what it hides with it.
        """
        room = self._entered(shapely.union_all(self.polygons[active]))
        for hole in shapely.polygons(list(room.interiors)) if room.interiors else ():
            if hole.area > _PILLAR:
                corners = shapely.get_coordinates(hole)
                shadows = [shapely.multipoints([*corners, *(eye + 1e3 * (corners - eye))]) for eye in self.eyes]
                rest = room.difference(shapely.intersection_all(shapely.convex_hull(shadows)))
                room = self._entered(rest) if rest.area else room
        return shapely.orient_polygons(shapely.Polygon(room.exterior).simplify(1e-5), exterior_cw=True)

    def _entered(self, shape: shapely.Geometry) -> shapely.Polygon:
        parts = shapely.get_parts(shape)
        return parts[
            (shapely.area(parts) * (1e-9 + shapely.intersects(parts, shapely.multipoints(self.eyes)))).argmax()
        ]


def plan_cells(
    lines: list[Line], votes: tuple[Array, Array, Array], eyes: Array, in_view: shapely.Geometry
) -> PlanCells:
    """The last four `lines` enclose the room. Outside `in_view`, its outline is free."""
    cut = _Arrangement(lines)
    count, (places, sorts, amounts) = len(cut.polygons), votes
    earned = np.bincount(cut.cells_at(places) * len(TERMS) + sorts, amounts, (count + 1) * len(TERMS))
    earned = earned.reshape(count + 1, -1)[:count]
    # What nothing votes for, such as the far side of a wall, is not in the room.
    distances = shapely.distance(shapely.centroid(cut.polygons), shapely.multipoints(eyes))
    earned[:, _AREA] = -shapely.area(cut.polygons) / (1 + distances) ** 2
    stood_in = np.bincount(cut.cells_at(eyes), minlength=count + 1)[:count] > 0
    shapely.prepare(in_view)
    prices = *_borders(cut, eyes, in_view), *_crossings(cut, eyes, in_view)
    return PlanCells(cut.polygons, earned, *prices, eyes, stood_in)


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
