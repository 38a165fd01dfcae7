"""The floor that was seen to be clear."""

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array, resized, sampled, scaling, transformed
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import FLOOR, Role
from sceneparse.room.polygons import areal, traced
from sceneparse.room.records import SceneObject
from sceneparse.room.samples import Samples

_CELL = 0.025  # metres
_REACH = 10.0  # further away, a pixel covers too much floor to vouch for it
_HEADROOM = 1.5  # what is lower than this blocks the floor under it
_CAUTION = 0.5  # the share of the scale's expected error that is allowed for
_SMALLEST = 0.02  # square metres


def free_floor(
    parsed: Parsed, samples: Samples, extent: shapely.Geometry, objects: tuple[SceneObject, ...]
) -> shapely.Geometry:
    """Cells whose pixels surely show floor, less a margin, and less the shadows of all that is low over them."""
    region = extent.intersection(shapely.Point(samples.frame.eye[:2]).buffer(_REACH))
    if parsed.floor is None or region.area < _SMALLEST:
        return shapely.Polygon()
    measured = np.zeros(samples.labels.shape, bool)
    if parsed.evidence.measured is not None:
        measured = resized(parsed.evidence.measured, samples.size) > 0.5
    raw = samples.at(samples.raw_depth)
    level = np.array([s.role == Role.FLOOR for s in parsed.surfaces])[samples.labels] & (
        np.abs(samples.points[..., 2]) < 0.05
    )
    clear = level & (samples.roles[..., FLOOR] > 0.8) & ~(measured & (np.abs(raw[..., 2]) > 0.04))
    clear = cv2.erode(clear.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)

    corner = np.array(region.bounds[:2]) - 4 * _CELL
    columns, rows = (np.ceil((region.bounds[2:] - corner) / _CELL).astype(int) + 4).tolist()
    free = _seen_cells(clear, corner + np.indices((columns, rows)).T * _CELL, parsed, samples)
    heights = np.where(measured, raw[..., 2], samples.points[..., 2])
    low = samples.solid & (heights > 0.04) & (heights < _HEADROOM) & (measured | ~level)
    places = np.rint((np.where(measured[..., None], raw, samples.points)[low][:, :2] - corner) / _CELL).astype(int)
    places = places[((places >= 0) & (places < (columns, rows))).all(1)]
    free[places[:, 1], places[:, 0]] = False
    margin = 0.05 if measured.mean() > 0.5 else 0.08
    free = cv2.distanceTransform(free.view(np.uint8), cv2.DIST_L2, 3) * _CELL > margin + _CELL / 2

    shape = shapely.transform(traced(free, (columns, rows)), lambda xy: corner + xy * _CELL)
    blocking = [
        o.footprint.buffer(margin, join_style="mitre")
        for o in objects
        if o.box.centre[1] - o.box.size[1] / 2 < _HEADROOM
    ]
    shape = shape.intersection(region).difference(shapely.union_all([shapely.Polygon(), *blocking]))
    if not measured.any():  # all may be nearer than it seems
        shrink, eye = 1 - _CAUTION * parsed.scale_error, samples.frame.eye[:2]
        shape = areal(shape).intersection(shapely.transform(areal(shape), lambda xy: eye + (xy - eye) * shrink))
    parts = shapely.get_parts(areal(shape))
    return areal(shapely.GeometryCollection(list(parts[shapely.area(parts) >= _SMALLEST])))


def _seen_cells(clear: Array, cells: Array, parsed: Parsed, samples: Samples) -> Array:
    """Whether the pixel of each place on the floor is in the photo and `clear`."""
    points = samples.frame.to_camera(np.dstack([cells, np.zeros(cells.shape[:2])]))
    ahead = points[..., 2] > 0.05
    points[~ahead] = 0, 0, 1
    pixels = transformed(scaling(parsed.size, samples.size), parsed.camera.pixels(points))
    return ahead & sampled(np.pad(clear, 1), pixels + 1)
