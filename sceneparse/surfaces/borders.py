"""The kind of every stretch of border, read from the planes on its two sides."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from sceneparse.core.folds import is_concave
from sceneparse.core.geometry import Array, dot, rays_through, sampled, scaling, transformed, unit
from sceneparse.core.raster import ring_edges, unique_pairs
from sceneparse.core.records import CONCAVE, CONVEX, OCCLUDING, Border, Kind, Surface
from sceneparse.evidence.view import View

TOUCHING = 0.05  # relative step in depth under which two surfaces are taken to join
CLOSED = 1e-3
_FLAT, _FLAT_CLUTTER = np.cos(np.radians([15, 30]))
_PROBE = 0.012  # how far to each side dense evidence is read, in photo diagonals
_SMOOTH, _BEHIND = 3, 4
_KINDS = (Kind.CONVEX, Kind.CONCAVE, Kind.OCCLUDING, Kind.SMOOTH, Kind.OCCLUDING)


def typed_borders(surfaces: Sequence[Surface], view: View) -> dict[tuple[int, int], tuple[Border, ...]]:
    """For each pair of neighbours, smaller id first, their borders from longest to shortest."""
    starts, ends, a, b = _shared_edges([surface.polygon for surface in surfaces])
    if not len(a):
        return {}
    p = np.array([-surface.normal / surface.offset for surface in surfaces])
    planar = np.array([surface.planar for surface in surfaces])
    starts, ends, a, b = _split_where_planes_cross(starts, ends, a, b, p, planar, view.camera.K)
    kinds, confidences = _classify(starts, ends, a, b, p, planar, view)

    keys, group = np.unique(np.column_stack([a, b, kinds]), axis=0, return_inverse=True)
    order, lengths = np.argsort(group, kind="stable"), np.linalg.norm(ends - starts, axis=-1)
    pieces = shapely.multilinestrings(
        shapely.linestrings(np.stack([starts, ends], 1)[order]), indices=group[order]
    )
    lines, owners = shapely.get_parts(shapely.line_merge(pieces), return_index=True)
    sureness = np.bincount(group, confidences * lengths) / np.bincount(group, lengths)
    borders = defaultdict(list)
    for index in np.argsort(-shapely.length(lines), kind="stable"):
        first, second, kind = keys[owners[index]].tolist()
        front = {OCCLUDING: first, _BEHIND: second}.get(kind)
        borders[first, second].append(Border(_KINDS[kind], front, lines[index], float(sureness[owners[index]])))
    return {pair: tuple(found) for pair, found in sorted(borders.items())}


def _shared_edges(polygons: list[shapely.Polygon]) -> tuple[Array, Array, Array, Array]:
    """Edges with the smaller id on their left, toward (-dy, dx), and the two ids."""
    starts, ends, owners = ring_edges(polygons)
    vertices = np.unique(np.concatenate([starts, ends]) @ [1, 1j], return_inverse=True)[1].reshape(2, -1)
    edge = unique_pairs(*vertices)[1]
    order = np.lexsort((owners, edge))
    twins = np.flatnonzero(np.diff(edge[order]) == 0)
    left, right = order[twins], order[twins + 1]
    return starts[left], ends[left], owners[left], owners[right]


def _steps(first: Array, second: Array) -> Array:
    """The relative step between two inverse depths; positive where the first is nearer."""
    return (first - second) / np.maximum(np.maximum(first, second), 1e-9)


def _split_where_planes_cross(
    starts: Array, ends: Array, a: Array, b: Array, p: Array, planar: Array, K: Array
) -> tuple[Array, Array, Array, Array]:
    rays = rays_through(K, np.stack([starts, ends]))
    gaps, steps = dot(p[a] - p[b], rays), _steps(dot(p[a], rays), dot(p[b], rays))
    cut = planar[a] & planar[b] & (gaps.prod(0) < 0) & (np.abs(steps).min(0) > TOUCHING)
    middles = starts[cut] + (ends - starts)[cut] * (gaps[0, cut] / (gaps[0, cut] - gaps[1, cut]))[:, None]
    shortened = ends.copy()
    shortened[cut] = middles
    return np.vstack([starts, middles]), np.vstack([shortened, ends[cut]]), np.r_[a, a[cut]], np.r_[b, b[cut]]


def _classify(
    starts: Array, ends: Array, a: Array, b: Array, p: Array, planar: Array, view: View
) -> tuple[Array, Array]:
    K, maps, to_map = view.camera.K, view.maps, scaling(view.photo.size, view.size)
    along = starts + (ends - starts) * np.linspace(0.1, 0.9, 5)[:, None, None]
    leftward = unit((ends - starts) @ [[0, 1], [-1, 0]]) * _PROBE * np.hypot(*view.photo.size)
    rays = rays_through(K, along)

    def beside(array: Array, side: float) -> Array:
        return sampled(array, transformed(to_map, along + side * leftward))

    flat = planar[a] & planar[b]
    normals = [-unit(p[a]), -unit(p[b])]
    inverse = [dot(p[a], rays), dot(p[b], rays)]
    for index, (own, side) in enumerate(((a, 1), (b, -1))):
        normals[index] = np.where(planar[own, None], normals[index], unit(beside(maps.normals, side).sum(0)))
        if maps.depth is not None:
            inverse[index] = np.where(planar[own], inverse[index], 1 / beside(maps.depth, side / 2))
    steps = _steps(*inverse)
    step, closed = steps.mean(0), flat & (np.abs(steps).max(0) < CLOSED)
    seen = np.full((len(a), 3), 0.0) if maps.edges is None else beside(maps.edges, 0).mean(0)

    pair = unique_pairs(a, b)[1]
    has_fold = np.bincount(pair, closed & (dot(*normals) < _FLAT))[pair] > 0  # two planes meet along one line only
    # Dense depth is noisy beside a plane's, so there the edge evidence has a say too.
    slack = np.where(flat, TOUCHING, TOUCHING * 2 ** (1 + 3 * (seen[:, :OCCLUDING].max(-1) - seen[:, OCCLUDING])))
    joins = closed | ((np.abs(step) < slack) & ~has_fold)
    rightward = rays_through(K, starts - leftward) - rays_through(K, starts)
    fold = np.where(is_concave(normals[0], normals[1], rays[2], rightward), CONCAVE, CONVEX)
    fold[dot(*normals) > np.where(flat, _FLAT, _FLAT_CLUTTER)] = _SMOOTH
    kinds = np.where(joins, fold, np.where(step > 0, OCCLUDING, _BEHIND))

    by_geometry = np.where(joins, 1 - np.abs(step) / slack, np.tanh(np.abs(step) / (3 * TOUCHING)))
    if maps.edges is None:
        return kinds, by_geometry / 2
    support = np.column_stack([seen, 1 - seen.max(-1), seen[:, OCCLUDING]])[np.arange(len(a)), kinds]
    return kinds, (by_geometry + support) / 2
