"""Label maps: their neighbours, their connected parts, and exact drawing from polygons."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy import ndimage

from sceneparse.core.geometry import Array, Size


def border_pixels(labels: Array) -> tuple[Array, Array]:
    """Flat indices of the two pixels of every side-by-side pair whose labels differ."""
    index = np.arange(labels.size).reshape(labels.shape)
    across, down = index[:, :-1][labels[:, :-1] != labels[:, 1:]], index[:-1][labels[:-1] != labels[1:]]
    return np.concatenate([across, down]), np.concatenate([across + 1, down + labels.shape[1]])


def unique_pairs(a: Array, b: Array) -> tuple[Array, Array]:
    """(n, 2) distinct unordered pairs, smaller first, and the row of each given pair."""
    base = int(max(a.max(initial=0), b.max(initial=0))) + 1
    keys, rows = np.unique(np.minimum(a, b).astype(np.int64) * base + np.maximum(a, b), return_inverse=True)
    return np.stack(np.divmod(keys, base), -1), rows


def renumbered(labels: Array) -> Array:
    """Non-negative labels as 0, 1, 2... with no gaps, in their order."""
    return (np.bincount(labels.ravel()) > 0).cumsum()[labels] - 1


def final_hosts(count: int, guests: Array, hosts: Array) -> Array:
    """Where each of `count` regions ends up when `guests` join `hosts`, which may join others in turn.

    The last of a guest's hosts stands. They must not form a loop.
    """
    final = np.arange(count)
    final[guests] = hosts
    while (final[final] != final).any():
        final = final[final]
    return final


def nearest_filled(array: Array, missing: ArrayLike) -> Array:
    """`array` with each missing pixel replaced by the nearest other."""
    return array[tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))]


def ring_edges(polygons: Sequence[shapely.Polygon] | Array) -> tuple[Array, Array, Array]:
    """The start, end and polygon number of every edge. Shells run one way and holes the other."""
    rings, owners = shapely.get_rings(shapely.orient_polygons(polygons), return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    within = ring[:-1] == ring[1:]
    return points[:-1][within], points[1:][within], owners[ring[:-1][within]]


def rasterized(polygons: Sequence[shapely.Polygon] | Array, photo: Size, size: Size) -> Array:
    """The number of the polygon under each pixel centre, for polygons that tile a photo.

    Each edge steps the label of every pixel to its right, so neighbours neither overlap nor leave gaps.
    """
    starts, ends, owners = ring_edges(polygons)
    starts, ends = ((points + 0.5) * size / photo - 0.5 for points in (starts, ends))
    downward = (starts[:, 1] < ends[:, 1])[:, None]
    top, bottom = np.where(downward, starts, ends), np.where(downward, ends, starts)
    first, last = (np.ceil(points[:, 1]).clip(0, size[1]).astype(int) for points in (top, bottom))
    edge = np.repeat(np.arange(len(first)), last - first)
    rows = np.arange(len(edge)) - np.repeat((last - first).cumsum() - last, last - first)
    along = (rows - top[edge, 1]) / (bottom - top)[edge, 1]
    columns = np.ceil(top[edge, 0] + along * (bottom - top)[edge, 0]).clip(0).astype(int)
    inside = columns < size[0]
    steps = np.zeros((size[1], size[0]), np.int32)
    np.add.at(steps, (rows[inside], columns[inside]), np.where(downward[:, 0], -owners, owners)[edge[inside]])
    return np.cumsum(steps, axis=1, out=steps)


def frame_of(size: Size) -> shapely.Polygon:
    """The outline of a photo: half a pixel beyond its outer pixel centres."""
    return shapely.box(-0.5, -0.5, size[0] - 0.5, size[1] - 0.5)
