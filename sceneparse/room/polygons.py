"""Polygons: cut by straight lines, traced from masks, and carried from 3D into the photo."""

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array, Size, homogeneous, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import frame_of, rasterized


def areal(geometry: shapely.Geometry) -> shapely.Geometry:
    """A valid polygon or multipolygon, without the lines and points that an overlay can leave."""
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(geometry)))
    parts = parts[shapely.area(parts) > 1e-9]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(list(parts)) if len(parts) else shapely.Polygon()


def polygon_of(points: Array) -> shapely.Geometry:
    return areal(shapely.Polygon(points[:, :2])) if len(points) > 2 else shapely.Polygon()


def traced(mask: Array, size: Size, tolerance: float = 0.8) -> shapely.Geometry:
    """The outline of a mask, in the pixels of a picture of `size` that it covers."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return shapely.Polygon()
    # A contour runs through the centres of the outer pixels. Grown by one, those are the mask's corners.
    window = np.pad(mask[top : top + height, left : left + width].view(np.uint8).repeat(2, 0).repeat(2, 1), (0, 1))
    window = cv2.dilate(window, np.ones((2, 2), np.uint8))
    contours, tree = cv2.findContours(window, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] / 2 + (left, top)) * size / size_of(mask) - 0.5 for contour in contours]
    parts = [
        shapely.Polygon(ring, [rings[hole] for hole in np.flatnonzero(tree[0, :, 3] == number)])
        for number, ring in enumerate(rings)
        if tree[0, number, 3] < 0
    ]
    return areal(shapely.simplify(shapely.MultiPolygon(parts), tolerance * size[0] / mask.shape[1]))


def filled(geometry: shapely.Geometry, photo: Size, size: Size) -> Array:
    """The mask, at `size`, of a geometry in the photo's pixels."""
    return rasterized([areal(geometry)], photo, size, outside=1) == 0


def field_of_view(parsed: Parsed) -> Array:
    """(4, 3): rays, in the camera frame, at the corners of a rectangle that holds all of the photo's."""
    outline = shapely.segmentize(frame_of(parsed.size), max(parsed.size) / 16)
    rays = parsed.camera.rays(shapely.get_coordinates(outline))[:, :2]
    return homogeneous(shapely.get_coordinates(shapely.box(*rays.min(0), *rays.max(0)))[:4])


def in_photo(parsed: Parsed, straight: shapely.Geometry) -> shapely.Geometry:
    """The pixels of a region of the plane z = 1, as far as the photo shows it."""
    if parsed.camera.distortion is not None:
        straight = shapely.segmentize(straight, 0.03)
    bent = shapely.transform(straight, lambda xy: parsed.camera.pixels(homogeneous(xy)))
    return areal(areal(bent).intersection(frame_of(parsed.size)))
