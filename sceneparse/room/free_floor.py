"""The floor that was seen to be clear."""

from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.records import Role
from sceneparse.room.polygons import areal, filled, traced
from sceneparse.room.records import SceneObject
from sceneparse.room.survey import SeenSurface, Survey

_CELL = 0.025  # metres
_REACH = 10.0  # further away, a pixel covers too much floor to vouch for it
_HEADROOM = 1.5  # what is lower than this blocks the floor under it
_CAUTION = 0.5  # the share of the scale's expected error that is allowed for
_MANY, _APART = 6, 0.7  # views, and metres between them, that make a walk
_SMALLEST = 0.02  # square metres


def free_floor(
    survey: Survey, stretch: float, extent: shapely.Geometry, objects: Iterable[SceneObject], scale_error: float
) -> shapely.Geometry:
    """What was seen of the floor, less a margin, and less the shadows of all that is low over it.

    Args:
        stretch: from the survey's lengths to the metres of `extent` and `objects`.
    """
    eyes = np.array([view.eye[:2] for view in survey.views]) * stretch
    floors = _floors(survey)
    ground = shapely.transform(
        shapely.union_all([shapely.Polygon(), *(s.ground for s in floors)]), lambda xy: xy * stretch
    )
    region = areal(extent.intersection(ground).intersection(shapely.multipoints(eyes).buffer(_REACH)))
    if region.area < _SMALLEST:
        return shapely.Polygon()
    corner = np.array(region.bounds[:2]) - 4 * _CELL
    columns, rows = size = (np.ceil((region.bounds[2:] - corner) / _CELL).astype(int) + 4).tolist()
    free = filled(shapely.transform(region, lambda xy: (xy - corner) / _CELL), size, size)
    obstacles, solid = blocked_floor(survey, stretch, objects)
    places = np.rint((obstacles - corner) / _CELL).astype(int)
    places = places[((places >= 0) & (places < size)).all(1)]
    free[places[:, 1], places[:, 0]] = False
    walked = _was_walked(survey)
    margin = 0 if walked else 0.05 if survey.is_measured else 0.08
    free = cv2.distanceTransform(free.view(np.uint8), cv2.DIST_L2, 3) * _CELL > margin + 1.5 * _CELL

    shape = shapely.transform(traced(free, (columns, rows)), lambda xy: corner + xy * _CELL)
    shape = areal(shape.intersection(region))
    if not walked:
        shape = areal(shape.difference(solid.buffer(margin, join_style="mitre")))
    if not (survey.is_measured or walked):  # all may be nearer than it seems
        shrink, eye = 1 - _CAUTION * scale_error, eyes.mean(0)
        shape = areal(shape.intersection(shapely.transform(shape, lambda xy: eye + (xy - eye) * shrink)))
    parts = shapely.get_parts(shape)
    return areal(shapely.GeometryCollection(list(parts[shapely.area(parts) >= _SMALLEST])))


def _was_walked(survey: Survey) -> bool:
    """Whether it was seen from many sides, so that its own points say more than boxes and margins do."""
    eyes = np.array([view.eye for view in survey.views])
    return len(eyes) >= _MANY and float(np.linalg.norm(np.ptp(eyes, axis=0))) > _APART


def _floors(survey: Survey) -> list[SeenSurface]:
    return [floor for floor in survey.with_role(Role.FLOOR) if abs(np.median(floor.points.places[:, 2])) < 0.25]


def blocked_floor(
    survey: Survey, stretch: float, objects: Iterable[SceneObject]
) -> tuple[Array, shapely.Geometry]:
    """The places on the plan of what is low over the floor or may not be floor; and low objects' footprints."""
    points, floors = survey.points, [floor.id for floor in _floors(survey)]
    places, on_floor = points.places * stretch, np.isin(points.surfaces, floors)
    raised = (places[:, 2] > 0.04) & (places[:, 2] < _HEADROOM) & (points.measured | ~on_floor)
    low = [o.footprint for o in objects if o.box.centre[1] - o.box.size[1] / 2 < _HEADROOM]
    floor = points.share("floor", "rug")
    doubtful = on_floor & (floor < 0.6)
    if _was_walked(survey):
        doubtful &= ~points.measured & (floor < 0.4)
    return places[raised | doubtful, :2], shapely.union_all([shapely.Polygon(), *low])
