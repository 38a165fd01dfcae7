"""Active cells become regions, and the edges between them become the regions' relations."""

from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
import shapely

from sceneparse.cells.graph import Basis
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, resized_labels
from sceneparse.core.raster import nearest_filled, rasterized, renumbered
from sceneparse.core.records import CONCAVE, OCCLUDING, SMOOTH, Kind
from sceneparse.proposals.candidates import FREE
from sceneparse.solver.solving import Solved

KINDS = tuple(Kind)
NO_EDGE = -1
_NO_PLANE = 0.3  # a cell less likely than this to find a plane is a scrap


@dataclass(frozen=True, eq=False)
class Relations:
    """What the solved edges say about each ordered pair of regions."""

    odds: Array  # (n, n, kinds), which sum to 1; all 0 where no edge joins the two
    hides: Array  # (n, n): whether the first is in front, if either is
    corners: Array  # (n, n): whether they meet in a corner of the room

    def along(self, sides: Array) -> tuple[Array, Array]:
        """For each pair: the index of its `Kind` or `NO_EDGE`, and the side that is in front or -1."""
        a, b = sides.T
        kinds = np.where(self.odds[a, b].any(1), self.odds[a, b].argmax(1), NO_EDGE)
        return kinds, np.select([kinds != OCCLUDING, self.hides[a, b], self.hides[b, a]], [-1, 0, 1], -1)


@dataclass(frozen=True, eq=False)
class Dissolved:
    """A row for each region of `labels`."""

    labels: Array
    axes: Array
    planar: Array
    edited: Array  # whether it holds a cell that the user added or constrained
    relations: Relations


def dissolve(cells: nx.Graph, size: Size) -> Dissolved:
    """Cells on one plane with a smooth edge between them join. Where cells overlap, edits lie on top."""
    if any("active" not in cell for cell in cells.nodes.values()):
        raise InputError("some cells have not been solved; call sceneparse.solve(cells) first")
    basis: Basis = cells.graph["basis"]
    solved: Solved = cells.graph["solved"]
    active = {name: cell for name, cell in cells.nodes.items() if cell["active"]}
    if not active:
        raise InputError("no cell is active, so there is nothing to decode")
    for name, cell in active.items():
        if not getattr(cell.get("polygon"), "area", 0) > 0 or cell.get("axis") not in (0, 1, 2, None):
            raise InputError(
                f"cell {name!r} needs a shapely `polygon` in pixels, and an `axis` of 0, 1, 2 or None"
            )
    number, polygons = (
        {name: i for i, name in enumerate(active)},
        np.array([c["polygon"] for c in active.values()]),
    )
    axes = np.array([FREE if cell.get("axis") is None else cell["axis"] for cell in active.values()])
    planar = np.array([cell.get("planar", True) for cell in active.values()], bool)
    edited = np.array([name in solved.constrained or name not in basis.proposed for name in active])
    sides = basis.camera.rays(shapely.get_coordinates(shapely.centroid(polygons))) @ basis.camera.axes.T > 0
    planes = np.column_stack([axes, planar, sides[np.arange(len(axes)), axes] & (axes != FREE)])

    edges = [(a, b, edge) for a, b, edge in cells.edges(active, data=True) if b in active]
    # The front one of each pair comes first.
    pairs = np.array(
        [(number[b], number[a]) if e.get("front") == b else (number[a], number[b]) for a, b, e in edges], int
    ).reshape(-1, 2)
    votes = np.array([_votes(edge, solved.weights) for *_, edge in edges]).reshape(-1, len(KINDS) + 2)
    areas = shapely.area(polygons)
    odds = np.array([edge.get("odds", {}).get("smooth", 0) for *_, edge in edges])
    scraps = (
        np.array([cell.get("potentials", {}).get("plane", 1) < _NO_PLANE for cell in active.values()]) & ~edited
    )
    regions = _joined(pairs, votes[:, : len(KINDS)].argmax(1) == SMOOTH, odds, planes, areas, scraps)
    order = np.lexsort((-areas, edited))
    labels = np.append(regions[order], -1)[rasterized(polygons[order], basis.size, size, outside=-1)]
    seen = np.unique(resized_labels(labels, basis.maps.size))
    if not len(seen := seen[seen >= 0]):
        raise InputError("no active cell lies in the photo")
    labels = renumbered(nearest_filled(labels, missing) if (missing := ~np.isin(labels, seen)).any() else labels)
    index = np.full(len(regions), -1)
    index[seen] = np.arange(len(seen))
    relations = _relations(index[regions[pairs]], votes, len(seen))
    return Dissolved(labels, axes[seen], planar[seen], np.bincount(regions, edited)[seen] > 0, relations)


def _votes(edge: dict, weights: Mapping[str, float]) -> list[float]:
    """What speaks for each kind of border, for a corner, and for the edge's `front`.

    That is the weighted potentials or, where an edge earns nothing, its weighted odds.
    """
    earned, odds = edge.get("potentials", {}), edge.get("odds", {})

    def vote(name: str, kind: str) -> float:
        own = max(earned[name], 0) + 1e-9 * odds.get(kind, 1) if name in earned else 0
        return own * max(weights.get(name, 1), 1e-12)

    convex, concave, occluding, smooth = (vote(kind, kind) for kind in KINDS)
    room = vote("room", Kind.CONCAVE) * (weights.get("room", 1) > 0)
    return [convex, concave + room, occluding, smooth, room, occluding * (edge.get("front") is not None)]


def _joined(pairs: Array, smooth: Array, odds: Array, planes: Array, areas: Array, scraps: Array) -> Array:
    """Each cell's region, named by its largest cell.

    Cells on one plane join across a `smooth` edge. A scrap joins a larger neighbour if its `odds` favour that.
    """
    small, large = np.take_along_axis(pairs, areas[pairs].argsort(1), 1).T
    alike, joined = smooth & (planes[small] == planes[large]).all(1), nx.utils.UnionFind()
    loose = scraps[small] & (odds > 0.5)
    order = np.flatnonzero(loose)[odds[loose].argsort()]
    hosts = dict(zip(small[order].tolist(), large[order].tolist(), strict=True))
    for pair in (*zip(small[alike].tolist(), large[alike].tolist(), strict=True), *hosts.items()):
        joined.union(*pair)
    roots = np.array([joined[cell] for cell in range(len(areas))])
    largest = np.zeros(len(areas), int)
    largest[roots[np.argsort(areas)]] = np.argsort(areas)
    return largest[roots]


def _relations(pairs: Array, votes: Array, count: int) -> Relations:
    """`pairs` are of regions, or -1 for one that is not seen."""
    sums = np.zeros((count + 1, count + 1, votes.shape[1]))
    np.add.at(sums, tuple(pairs.T), votes)
    sums = sums[:count, :count]
    both, ahead = sums + sums.swapaxes(0, 1), sums[..., -1]
    odds = both[..., : len(KINDS)] / (both[..., : len(KINDS)].sum(-1, keepdims=True) + 1e-300)
    return Relations(odds, ahead > ahead.T, (odds.argmax(-1) == CONCAVE) & (both[..., -2] > 0))
