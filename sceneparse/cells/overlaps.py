"""Which cells cannot be active together, found with an R-tree."""

import numpy as np
import shapely
from rtree.index import Index, Property

from sceneparse.core.geometry import Array
from sceneparse.core.raster import unique_pairs

PAPER_IOU = 0.2


def exclusive_pairs(polygons: Array, layers: Array, rule: str) -> Array:
    """(n, 2) grid cells that overlap enough. Cells of one layer never overlap, so they are not tested.

    By the "centre" rule one covers the centre of the other, which for convex cells means roughly
    half of it. Unlike "iou", that also excludes a small cell inside a large one.
    """
    if rule == "centre":
        a, b = _covered(polygons, shapely.get_coordinates(shapely.centroid(polygons)))
    else:
        a, b = _boxes_meeting(polygons, *np.hsplit(shapely.bounds(polygons), 2))
    a, b = unique_pairs(a[layers[a] != layers[b]], b[layers[a] != layers[b]])[0].T
    if rule == "iou":
        shared, areas = shapely.area(shapely.intersection(polygons[a], polygons[b])), shapely.area(polygons)
        return np.column_stack([a, b])[shared > PAPER_IOU * (areas[a] + areas[b] - shared)]
    return np.column_stack([a, b])


def overlapping_pairs(polygons: Array, fragments: Array) -> Array:
    """(n, 2) unions of fragments that overlap: both cover a point inside some fragment."""
    covers = np.zeros((len(polygons), len(fragments)), np.float32)
    covers[_covered(polygons, shapely.get_coordinates(shapely.point_on_surface(fragments)))] = 1
    return np.argwhere(np.triu(covers @ covers.T, 1))


def _covered(polygons: Array, points: Array) -> tuple[Array, Array]:
    polygon, point = _boxes_meeting(polygons, points, points)
    inside = shapely.intersects_xy(polygons[polygon], *points[point].T)
    return polygon[inside], point[inside]


def _boxes_meeting(polygons: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Each polygon, with every box from `low` to `high` that its own bounds meet."""
    properties = Property(leaf_capacity=16, index_capacity=16, near_minimum_overlap_factor=4)
    tree = Index((np.arange(len(low)), low.copy(), high.copy()), properties=properties)
    found, counts = tree.intersection_v(*(corner.copy() for corner in np.hsplit(shapely.bounds(polygons), 2)))
    return np.repeat(np.arange(len(polygons)), counts.astype(int)), found
