"""Which cells cannot be active together, found with an R-tree."""

import numpy as np
import shapely
from rtree.index import Index, Property

from sceneparse.core.geometry import Array
from sceneparse.core.raster import unique_pairs

PAPER_IOU = 0.2


def exclusive_pairs(polygons: Array, layers: Array, rule: str) -> Array:
    """(n, 2) cells that overlap enough. Cells of one layer never overlap, so they are not tested.

    By the "centre" rule one covers the centre of the other, which for convex cells means roughly
    half of it. Unlike "iou", that also excludes a small cell inside a large one.
    """
    bounds = shapely.bounds(polygons)
    low, high = bounds[:, :2].copy(), bounds[:, 2:].copy()
    centres = centres_of(polygons)
    # Points make a tree whose nodes do not overlap, which is faster to search.
    stored = (centres, centres) if rule == "centre" else (low, high)
    tree = Index(
        (np.arange(len(polygons)), *stored),
        properties=Property(leaf_capacity=16, index_capacity=16, near_minimum_overlap_factor=4),
    )
    found, counts = tree.intersection_v(low, high)
    asked = np.repeat(np.arange(len(polygons)), counts.astype(int))
    rivals = (layers[asked] != layers[found]) & ((rule == "centre") | (asked < found))
    asked, found = asked[rivals], found[rivals]
    if rule == "centre":
        overlap = shapely.intersects_xy(polygons[asked], *centres[found].T)
    else:
        shared, areas = (
            shapely.area(shapely.intersection(polygons[asked], polygons[found])),
            shapely.area(polygons),
        )
        overlap = shared > PAPER_IOU * (areas[asked] + areas[found] - shared)
    return unique_pairs(asked[overlap], found[overlap])[0]


def centres_of(polygons: Array) -> Array:
    """Centroids; a polygon that bends around its centroid gets another point inside it."""
    centres = shapely.get_coordinates(shapely.centroid(polygons))
    outside = ~shapely.intersects_xy(polygons, *centres.T)
    centres[outside] = shapely.get_coordinates(shapely.point_on_surface(polygons[outside]))
    return centres
