"""Users' polygons, which add a region to a mask or remove one from it."""

from numbers import Real
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, size_of
from sceneparse.core.raster import frame_of, rasterized
from sceneparse.room.polygons import areal

Polygons = shapely.Geometry | ArrayLike | list[Any] | tuple[Any, ...]


def region_of(given: Any, photo: Size) -> shapely.Geometry:
    """The part of the photo that a polygon, its corners, or a list of either covers."""
    if given is None:
        return shapely.Polygon()
    try:
        if not isinstance(given, shapely.Geometry) and not (len(given) and _is_point(given[0])):
            return shapely.union_all([region_of(each, photo) for each in _listed(given)])
        polygon = given if isinstance(given, shapely.Geometry) else shapely.Polygon(given)
        if not np.isfinite(shapely.get_coordinates(polygon)).all():
            raise ValueError
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"a region is a shapely polygon, three or more corners (column, row), or a list of those; "
            f"not {' '.join(repr(given).split()):.60}"
        ) from error
    region = areal(areal(polygon).intersection(frame_of(photo)))
    if region.area < 1 and not polygon.is_empty:
        raise InputError(
            "a region covers no pixel of the {}x{} photo; its corners are (column, row) in pixels".format(*photo)
        )
    return region


def add_region(mask: Array, region: shapely.Geometry) -> None:
    """No pixel outside the region changes: its outline is softened inwards."""
    if region.area:
        np.maximum(mask, np.minimum(*_drawn(region, size_of(mask))), out=mask)


def remove_region(mask: Array, region: shapely.Geometry) -> None:
    """Every pixel inside the region becomes 0: its outline is softened outwards."""
    if region.area:
        np.minimum(mask, 1 - np.maximum(*_drawn(region, size_of(mask))), out=mask)


def _drawn(region: shapely.Geometry, size: Size) -> tuple[Array, Array]:
    hard = (rasterized([shapely.Polygon(), *shapely.get_parts(region)], size, size) > 0).astype(np.float32)
    return hard, cv2.GaussianBlur(hard, (3, 3), 0)


def _is_point(given: Any) -> bool:
    return isinstance(given, tuple | list | np.ndarray) and len(given) == 2 and isinstance(given[0], Real)


def _listed(given: Any) -> list[Any]:
    if not isinstance(given, tuple | list | np.ndarray):
        raise TypeError
    return list(given)
