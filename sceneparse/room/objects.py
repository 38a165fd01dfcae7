"""The things in the room, each with its box and what holds it up."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.room.boxes import BUILDS, Extent, fit_extent, turned_axes
from sceneparse.room.frame import PlanFrame
from sceneparse.room.instances import Instances
from sceneparse.room.polygons import traced
from sceneparse.room.records import Box, Face, SceneObject, Wall
from sceneparse.room.samples import Samples

_ON_FLOOR = "bed", "sofa", "chair", "table", "fridge", "toilet", "bathtub", "person"
_MOST_POINTS = 1500
_TOUCHING = 0.15  # metres


def find_objects(
    parsed: Parsed, samples: Samples, instances: Instances, faces: tuple[Face, ...]
) -> tuple[SceneObject, ...]:
    walls = tuple(face for face in faces if isinstance(face, Wall))
    # A plane agrees with the floor and the walls better than the evidence does, but only where it is the object's.
    own = (instances.owners[samples.labels] == instances.labels) & (instances.labels >= 0)
    on_plane = own & np.array([surface.planar for surface in parsed.surfaces])[samples.labels]
    points, extents, masks = samples.at(np.where(own, samples.depth, samples.raw_depth)), [], []
    for number, category in enumerate(instances.categories):
        masks.append(instances.labels == number)
        inner = _inner_pixels(masks[-1], own, on_plane)
        found = points.reshape(-1, 3)[inner].astype(float), samples.normals.reshape(-1, 3)[inner]
        extents.append(fit_extent(*found, category, samples.frame.eye, walls))
    tops, objects = _tops(parsed, samples, instances, points), []
    for number, (category, extent, mask) in enumerate(zip(instances.categories, extents, masks, strict=True)):
        support, base = _support(number, category, extents, tops, parsed, faces, samples.frame)
        extent = replace(extent, low=np.append(extent.low[:2], min(base, extent.high[2] - 0.01)))
        objects.append(
            SceneObject(
                id=number,
                category=category,
                name=instances.names[number],
                surfaces=tuple(np.flatnonzero(instances.owners == number).tolist()),
                polygon=traced(mask, parsed.size),
                box=_in_room_frame(extent, samples.frame, parsed),
                footprint=extent.footprint,
                support=support,
            )
        )
    return tuple(objects)


def _inner_pixels(mask: Array, own: Array, on_plane: Array) -> Array:
    """Flat indices of some pixels of sound depth: on a plane, or off the rim, which blurs into the background."""
    inner = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) | (mask & on_plane)
    chosen = next(choice for choice in (inner & own, inner, mask) if choice.sum() >= 0.4 * mask.sum())
    indices = np.flatnonzero(chosen)
    return indices[np.linspace(0, len(indices) - 1, min(len(indices), _MOST_POINTS)).astype(int)]


def _tops(
    parsed: Parsed, samples: Samples, instances: Instances, points: Array
) -> list[tuple[int, int, float, shapely.Geometry]]:
    """The surface, its object, its height and its shape on the plan, for each that faces up, off the floor."""
    tops = []
    for surface in parsed.surfaces:
        if surface.role == Role.OBJECT and surface.normal @ samples.frame.axes[2] > 0.85:
            seen = points[::2, ::2][samples.labels[::2, ::2] == surface.id]
            if len(seen):
                shape = shapely.convex_hull(shapely.linestrings(np.vstack([seen[:, :2], seen[:1, :2]])))
                tops.append((surface.id, int(instances.owners[surface.id]), float(np.median(seen[:, 2])), shape))
    return tops


def _support(
    number: int,
    category: str,
    extents: list[Extent],
    tops: list[tuple[int, int, float, shapely.Geometry]],
    parsed: Parsed,
    faces: tuple[Face, ...],
    frame: PlanFrame,
) -> tuple[int | None, float]:
    """The surface that holds an object up, and the height of the object's underside."""
    extent, floor = extents[number], parsed.floor
    bottom, top, footprint = extent.low[2], extent.high[2], extent.footprint
    grounded = bottom < BUILDS[category].grounded
    if bottom < _TOUCHING or (grounded and category in _ON_FLOOR):
        return (floor.id, 0.0) if floor else (None, min(bottom, 0.0))
    under = [
        (abs(bottom - height) + shape.distance(footprint.centroid), surface, height)
        for surface, owner, height, shape in tops
        if owner != number
        and -_TOUCHING < bottom - height < 2 * _TOUCHING
        and top > height - 0.02
        and shape.distance(footprint) < _TOUCHING
        and (
            owner < 0
            or (extents[owner].low[2] < bottom - 0.1 and extents[owner].footprint.area > 0.7 * footprint.area)
        )
    ]
    if under and not (grounded and bottom < 0.4):
        return min(under)[1:]
    if grounded:
        return (floor.id, 0.0) if floor else (None, min(bottom, 0.0))
    above = frame.to_camera([*footprint.centroid.coords[0], top])
    for face in faces:
        if isinstance(face, Wall):
            near = shapely.LineString([face.start, face.end]).distance(footprint) < _TOUCHING and bottom > 0.6
        else:
            near = face.role == Role.CEILING and face.normal @ above + face.offset < (
                0.9 if category == "lamp" else 0.2
            )
        if near and face.surfaces:
            return face.surfaces[0], bottom
    return None, bottom


def _in_room_frame(extent: Extent, frame: PlanFrame, parsed: Parsed) -> Box:
    centre = frame.to_camera((extent.low + extent.high) / 2 @ turned_axes(extent.yaw))
    pose = parsed.camera.pose
    return Box(pose[:3, :3] @ centre + pose[:3, 3], (extent.high - extent.low)[[0, 2, 1]], extent.yaw)
