"""Active cells become regions, and the edges between them become the regions' relations."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import cv2
import networkx as nx
import numpy as np
import shapely

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, resized_labels, scaling, transformed
from sceneparse.core.raster import nearest_filled, renumbered
from sceneparse.core.records import Kind
from sceneparse.proposals.candidates import FREE

Relations = dict[tuple[int, int], tuple[Kind, int | None]]  # by two regions, in either order: kind and front
KINDS = tuple(Kind)
_SUBPIXEL_BITS = 2
_FINER = 3  # OpenCV paints half a pixel past an outline, so it is given smaller pixels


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
    edited = np.array(
        [name in cells.graph["constrained"] or name not in cells.graph["proposed"] for name in active]
    )
    camera = cells.graph["camera"]
    sides = camera.rays(shapely.get_coordinates(shapely.centroid(polygons))) @ camera.axes.T > 0
    planes = list(zip(axes.tolist(), planar, sides[np.arange(len(axes)), axes] & (axes != FREE), strict=True))

    edges = [(number[a], number[b], e) for a, b, e in cells.edges(active, data=True) if b in active]
    joined = nx.utils.UnionFind()
    for a, b, edge in edges:
        if planes[a] == planes[b] and _strongest(_kinds_of(edge)) == Kind.SMOOTH:
            joined.union(a, b)
    regions = np.array([joined[cell] for cell in range(len(active))])
    order = np.lexsort((-shapely.area(polygons), edited))
    labels = painted(polygons[order], regions[order] + 1, cells.graph["size"], size).astype(int) - 1
    seen = np.unique(resized_labels(labels, cells.graph["maps"].size))
    if not len(seen := seen[seen >= 0]):
        raise InputError("no active cell lies in the photo")
    labels = renumbered(nearest_filled(labels, missing) if (missing := ~np.isin(labels, seen)).any() else labels)

    index = dict(zip(seen.tolist(), range(len(seen)), strict=True))
    votes: dict[tuple, dict[tuple, float]] = defaultdict(lambda: defaultdict(float))
    for a, b, edge in edges:
        if (first := index.get(regions[a])) is not None and (second := index.get(regions[b], first)) != first:
            front = index.get(regions[number[edge["front"]]]) if edge.get("front") in number else None
            for kind, value in _kinds_of(edge).items():
                for pair in ((first, second), (second, first)):
                    votes[pair][kind, front if kind == Kind.OCCLUDING else None] += value + 1e-6
    relations = {pair: _strongest(counts) for pair, counts in votes.items()}
    return Dissolved(labels, axes[seen], planar[seen], np.bincount(regions, edited)[seen] > 0, relations)


def _kinds_of(edge: dict) -> dict[Kind, float]:
    return {kind: edge["potentials"][kind] for kind in KINDS if kind in edge.get("potentials", ())}


def _strongest(values: dict) -> Any:
    return max(values, key=values.__getitem__, default=None)


def painted(polygons: Array, values: Array, photo: Size, size: Size) -> Array:
    """A float map of `size` with each polygon's value, later ones on top, and 0 elsewhere."""
    size = _FINER * size[0], _FINER * size[1]
    parts, owners = shapely.get_parts(polygons, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points = transformed(scaling(photo, size), shapely.get_coordinates(rings)).clip(-1e6, 1e6)
    points = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
    grouped: list[list[Array]] = [[] for _ in polygons]
    for owner, ring in zip(
        owners[part], np.split(points, shapely.get_num_coordinates(rings).cumsum()), strict=False
    ):
        grouped[owner].append(ring)
    canvas = np.zeros(size[::-1], np.float32)
    for own, value in zip(grouped, values.tolist(), strict=True):
        cv2.fillPoly(canvas, own, value, shift=_SUBPIXEL_BITS)
    return canvas[_FINER // 2 :: _FINER, _FINER // 2 :: _FINER]
