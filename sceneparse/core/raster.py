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


def rasterized(polygons: Sequence[shapely.Polygon] | Array, photo: Size, size: Size, outside: int = 0) -> Array:
    """The number of the last polygon over each pixel centre of the photo, resized to `size`; or else `outside`.

    Neighbours that share an edge neither overlap nor leave gaps.
    """
    parts, numbers = shapely.get_parts(polygons, return_index=True)
    starts, ends, owners = ring_edges(parts)
    starts, ends = ((points + 0.5) * size / photo - 0.5 for points in (starts, ends))
    downward = (starts[:, 1] < ends[:, 1])[:, None]
    top, bottom = np.where(downward, starts, ends), np.where(downward, ends, starts)
    edge, rows = _ranges(*(np.ceil(points[:, 1]).clip(0, size[1]).astype(int) for points in (top, bottom)))
    along = (rows - top[edge, 1]) / (bottom - top)[edge, 1]
    columns = np.ceil(top[edge, 0] + along * (bottom - top)[edge, 0]).clip(0, size[0]).astype(int)
    # In reading order, each polygon's crossings pair up into runs of pixels.
    total = size[0] * size[1]
    owners, crossings = np.divmod(np.sort(owners[edge] * (total + 1) + rows * size[0] + columns), total + 1)
    cuts, cut = np.unique(np.r_[crossings, 0, total], return_inverse=True)
    run, stretch = _ranges(cut[:-2:2], cut[1:-2:2])
    labels = np.full(len(cuts) - 1, -1, np.int32)
    np.maximum.at(labels, stretch, numbers[owners[::2][run]].astype(np.int32))
    return np.where(labels < 0, outside, labels).repeat(np.diff(cuts)).reshape(size[::-1])


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every whole number from each start up to its stop, after the index of that range."""
    index = np.repeat(np.arange(len(starts)), stops - starts)
    return index, np.arange(len(index)) - ((stops - starts).cumsum() - stops)[index]


def frame_of(size: Size) -> shapely.Polygon:
    """The outline of a photo: half a pixel beyond its outer pixel centres."""
    return shapely.box(-0.5, -0.5, size[0] - 0.5, size[1] - 0.5)
