"""From a label map to polygons that tile it, by way of borders that can be moved onto straight lines."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array, Size, dot, homogeneous, sampled, size_of, sums_by_label, unit
from sceneparse.core.raster import final_hosts, frame_of, rasterized, ring_edges, unique_pairs

_GRID = 2.0**-16  # snap-rounding keeps the noding of nearly parallel lines valid
_THINNEST = 0.003  # of the map's width


@dataclass(frozen=True, eq=False)
class Segments:
    """Straight pieces of border. Walking along one, its first side is toward (-dy, dx)."""

    ends: Array  # (n, 2, 2) pixels
    sides: Array  # (n, 2) labels

    @property
    def lengths(self) -> Array:
        return np.hypot(*(self.ends[:, 1] - self.ends[:, 0]).T)

    @property
    def middles(self) -> Array:
        return (self.ends[:, 0] + self.ends[:, 1]) / 2

    @property
    def toward_first(self) -> Array:
        """(n, 2): the unit step across each segment to its first side."""
        return unit((self.ends[:, 1] - self.ends[:, 0]) @ [[0, 1], [-1, 0]])

    def __getitem__(self, chosen: Array) -> "Segments":
        return Segments(self.ends[chosen], self.sides[chosen])

    def divided(self, longest: float) -> "Segments":
        """The same borders, in pieces no longer than `longest`."""
        counts = np.ceil(self.lengths / longest).clip(1).astype(int)
        whole = np.repeat(np.arange(len(counts)), counts)
        steps = (np.arange(len(whole)) - (counts.cumsum() - counts)[whole])[:, None] + [0, 1]
        start, end = self.ends[whole, :1], self.ends[whole, 1:]
        return Segments(start + (end - start) * (steps / counts[whole, None])[..., None], self.sides[whole])

    def moved_onto(self, lines: Array, size: Size, reach: float) -> "Segments":
        """Each segment on its own line (a, b, c), with a**2 + b**2 = 1; a line of zeros asks for nothing.

        An end that several segments share goes to where their lines meet, unless that is over `reach` past them.
        An end on the frame slides along it.
        """
        corners, corner = np.unique(self.ends @ [1, 1j], return_inverse=True)
        points, across = np.column_stack([corners.real, corners.imag]), lines[:, None, :2].repeat(2, 1)
        distances = dot(homogeneous(self.ends), lines[:, None])
        free = (points > -0.5) & (points < np.subtract(size, 0.5))
        across = across * free[corner]
        stiffness = sums_by_label(corner, across[..., None] * across[..., None, :], len(points)).reshape(-1, 2, 2)
        pull = sums_by_label(corner, -across * distances[..., None], len(points))[..., None]
        exact, damped = (np.linalg.solve(stiffness + give * np.eye(2), pull)[..., 0] for give in (1e-9, 0.05))
        allowed = np.full(len(points), float(reach))
        np.maximum.at(allowed, corner, reach + 4 * np.abs(distances))
        points += np.where(dot(exact, exact)[:, None] < allowed[:, None] ** 2, exact, damped)
        return replace(self, ends=points.clip(-0.5, np.subtract(size, 0.5))[corner])

    def stepped_onto(self, lines: Array, tolerance: float) -> "Segments":
        """Where an end misses its segment's line, a short step leads from it to the line."""
        misses = dot(homogeneous(self.ends), lines[:, None])
        inward = (np.abs(misses) / 2 / (self.lengths[:, None] + 1e-9)).clip(max=0.3)
        feet = self.ends - misses[..., None] * lines[:, None, :2]
        feet += (feet[:, ::-1] - feet) * inward[..., None]
        off = np.abs(misses) > tolerance
        feet = np.where(off[..., None], feet, self.ends)
        steps = np.stack(
            [np.stack([self.ends[:, 0], feet[:, 0]], 1), np.stack([feet[:, 1], self.ends[:, 1]], 1)], 1
        )
        return Segments(
            np.concatenate([feet, steps[off]]), np.concatenate([self.sides, self.sides[np.nonzero(off)[0]]])
        )


def trace_borders(labels: Array, tolerance: float) -> Segments:
    """The borders between labels, smoothed, and simplified to within `tolerance` pixels. Junctions stay put."""
    runs = np.concatenate([_runs(labels), _runs(labels.T)[..., ::-1]])
    if not len(runs):
        return Segments(np.zeros((0, 2, 2)), np.zeros((0, 2), int))
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(runs)))
    points, chain = shapely.get_coordinates(shapely.segmentize(chains, 1.0001), return_index=True)
    points, first = points.round() - 0.5, np.flatnonzero(np.diff(chain, prepend=-1))
    middles, across = (
        (points[first] + points[first + 1]) / 2,
        (points[first + 1] - points[first]) @ [[0, 1], [-1, 0]],
    )
    sides = np.column_stack([sampled(labels, middles + half * across) for half in (0.5, -0.5)])
    inner = 1 + np.flatnonzero(chain[:-2] == chain[2:])
    for _ in range(2):
        points[inner] = (points[inner - 1] + points[inner] + points[inner + 1]) / 3
    lines = shapely.simplify(shapely.linestrings(points, indices=chain), tolerance, preserve_topology=False)
    points, chain = shapely.get_coordinates(lines, return_index=True)
    starts = np.flatnonzero((chain[:-1] == chain[1:]) & np.diff(points, axis=0).any(1))
    return Segments(points[starts[:, None] + [0, 1]], sides[chain[starts]])


def _runs(labels: Array) -> Array:
    """(n, 2, 2): level stretches along which two labels differ and neither changes."""
    rows, columns = np.nonzero(labels[:-1] != labels[1:])
    above, below = labels[rows, columns], labels[rows + 1, columns]
    goes_on = (np.diff(rows) == 0) & (np.diff(columns) == 1) & (np.diff(above) == 0) & (np.diff(below) == 0)
    starts, ends = np.r_[True, ~goes_on][: len(rows)], np.r_[~goes_on, True][: len(rows)]
    corners = np.column_stack([columns, rows + 1.0])
    return np.stack([corners[starts], corners[ends] + [1, 0]], 1)


def tiling(borders: Segments, labels: Array, smallest: Array | float) -> tuple[Array, Array]:
    """The polygons that `borders` enclose, and the label under each. One label may have several.

    A polygon of less than its label's `smallest` share of the map joins its closest neighbour.
    """
    size, count = size_of(labels), int(labels.max()) + 1
    chains = shapely.line_merge(shapely.multilinestrings(borders.ends)) if len(borders.ends) else None
    lines = [frame_of(size).exterior, *shapely.simplify(shapely.get_parts(chains), 1e-3, preserve_topology=False)]
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all(lines, grid_size=_GRID)]))
    half = size[0] // 2, size[1] // 2
    under = rasterized(faces, size, half) * count + labels[1 : 2 * half[1] : 2, 1 : 2 * half[0] : 2]
    votes = np.bincount(under.ravel(), minlength=len(faces) * count).reshape(len(faces), count)
    owners, least = votes.argmax(1), np.broadcast_to(smallest, count) * labels.size
    while len(faces) > 1:
        areas, shared = shapely.area(faces), shared_borders(faces)
        scraps = (areas < least[owners]) | (2 * areas / shapely.length(faces) < _THINNEST * size[0])
        rank = np.lexsort((areas, ~scraps)).argsort()
        pairs, row = unique_pairs(*shared.sides.T)
        low, high = np.where((rank[pairs[:, 0]] < rank[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1]).T
        alike = owners[low] == owners[high]
        order = np.lexsort((np.bincount(row, shared.lengths), alike))
        order = order[(scraps[low] | alike)[order]]
        if not len(order):
            break
        hosts = final_hosts(len(faces), low[order], high[order])  # the longest border comes last
        for host in np.unique(hosts[hosts != np.arange(len(faces))]):
            faces[host] = shapely.union_all(faces[hosts == host], grid_size=_GRID)
        faces, owners = faces[np.unique(hosts)], owners[np.unique(hosts)]
    return faces, owners


def shared_borders(polygons: Array) -> Segments:
    """The borders between polygons of one tiling, with the smaller index as first side."""
    starts, ends, owners = ring_edges(polygons)
    corners = np.unique(np.concatenate([starts, ends]) @ [1, 1j], return_inverse=True)[1].reshape(2, -1)
    edge = unique_pairs(*corners)[1]
    order = np.lexsort((owners, edge))
    twins = np.flatnonzero(np.diff(edge[order]) == 0)
    first, second = order[twins], order[twins + 1]
    return Segments(np.stack([starts[first], ends[first]], 1), np.column_stack([owners[first], owners[second]]))


def lifted_areas(polygons: Array, p: Array, rays_of: Callable[[Array], Array]) -> Array:
    """The area of each polygon of pixels on its plane `1 / depth = p . ray`, by the shoelace formula in space."""
    *pixels, owners = ring_edges(polygons)
    starts, ends = (rays / dot(rays, p[owners])[:, None] for rays in map(rays_of, pixels))
    return np.abs(np.bincount(owners, dot(np.cross(starts, ends), unit(p)[owners]), len(polygons))) / 2
