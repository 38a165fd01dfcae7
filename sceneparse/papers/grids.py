"""Three grids of cells. Two pencils cut the photo into rectangles of a plane along their axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from sceneparse.cells.pencils import angles_around
from sceneparse.core.geometry import Array, clipped, project, unit
from sceneparse.core.raster import frame_of
from sceneparse.evidence.complete import CompleteEvidence

_FAR = 1e4  # in plane distances: where a cell that reaches the vanishing line is cut off
_NEAR = 1e-3


@dataclass(frozen=True, eq=False)
class Grids:
    polygons: Array  # in pixels of the maps
    axes: Array  # each cell's normal
    index: Array  # (3, height, width): each grid's cell at every pixel of the maps
    wedges: Array  # (3, height, width): each pencil's wedge there

    def __len__(self) -> int:
        return len(self.polygons)

    @cached_property
    def pixels(self) -> Array:
        """How many pixels of the maps each cell holds."""
        return np.bincount(self.index.ravel(), minlength=len(self))

    def sums(self, maps: Array) -> Array:
        """Each cell's sum of the (height, width, 3) map's channel for its own axis."""
        return np.bincount(self.index.ravel(), np.moveaxis(maps, -1, 0).ravel(), len(self))


def make_grids(maps: CompleteEvidence, pencils: list[Array]) -> Grids:
    """Every cell that holds a pixel centre of the maps."""
    directions = np.where(maps.directions == 0, 1e-12, maps.directions)
    wedges = np.stack([np.searchsorted(p[1:-1], angles_around(directions, a)) for a, p in enumerate(pencils)])
    corners, index = [], []
    axes: list[int] = []
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        keys, cell = np.unique(wedges[u] * len(pencils[v]) + wedges[v], return_inverse=True)
        about_u, about_v = np.divmod(keys, len(pencils[v]))
        # On the plane at distance 1, the angle about v fixes the u coordinate, and the other way round.
        turn_v = pencils[v][about_v[:, None] + [0, 1, 1, 0]]
        turn_u = pencils[u][about_u[:, None] + [0, 0, 1, 1]]
        points = np.empty((len(keys), 4, 3))
        points[..., axis] = np.sign(np.cos(turn_v.mean(1, keepdims=True)))
        points[..., u] = np.sin(turn_v) / np.abs(np.cos(turn_v)).clip(1 / _FAR)
        points[..., v] = np.cos(turn_u) / np.abs(np.sin(turn_u)).clip(1 / _FAR)
        index.append(cell.reshape(wedges[0].shape) + len(axes))
        corners.append(unit(points) @ maps.axes)
        axes += [axis] * len(keys)
    polygons, cells = _in_photo(np.concatenate(corners), maps), np.stack(index)
    for lost in np.flatnonzero(~(shapely.area(polygons) > 0)):  # its only pixels lie on the vanishing line itself
        pixel = np.argwhere(cells == lost)[0, :0:-1]
        polygons[lost] = shapely.Point(pixel).buffer(1e-3)
    return Grids(polygons, np.array(axes), cells, wedges)


def _in_photo(corners: Array, maps: CompleteEvidence) -> Array:
    ahead = (corners[..., 2] > _NEAR).all(1)
    polygons = np.empty(len(corners), object)
    polygons[ahead] = shapely.polygons(project(maps.K, corners[ahead]))
    near = np.array([0, 0, _NEAR])
    for cell in np.flatnonzero(~ahead):
        polygons[cell] = shapely.Polygon(project(maps.K, clipped(corners[cell] - near, [near]) + near))
    left, top, right, bottom = frame = frame_of(maps.size).bounds
    bounds = shapely.bounds(polygons)
    past = (bounds[:, :2] < (left, top)).any(1) | (bounds[:, 2:] > (right, bottom)).any(1)
    polygons[past] = shapely.clip_by_rect(polygons[past], *frame)
    return polygons
