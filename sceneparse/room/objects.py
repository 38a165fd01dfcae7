"""The things in the room, each with its box and what holds it up."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import nearest_filled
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
    points, sound = _object_points(parsed, samples, instances)
    extents, masks = [], []
    for number, category in enumerate(instances.categories):
        masks.append(mask := instances.labels == number)
        inner = np.flatnonzero(mask & sound if (mask & sound).sum() > 0.3 * mask.sum() else mask)
        inner = inner[np.linspace(0, len(inner) - 1, min(len(inner), _MOST_POINTS)).astype(int)]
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


def _object_points(parsed: Parsed, samples: Samples, instances: Instances) -> tuple[Array, Array]:
    """Each pixel's point in the plan frame, and whether it can be trusted.

    The evidence has an object's shape, and its planes agree with the floor about its distance. On its
    rim, depth blurs into the background, so the tangent planes from just inside are continued there.
    """
    labels, depth = instances.labels, samples.raw_depth.copy()
    own = instances.owners[samples.labels] == labels
    for number in range(len(instances.categories)):
        if (shared := (mask := labels == number) & own).any():
            depth[mask] *= np.median(samples.depth[shared] / samples.raw_depth[shared])
    marks, cross = labels.astype(np.float32), np.ones((3, 3), np.uint8)
    rim = cv2.erode(marks, cross) != cv2.dilate(marks, cross)
    source = nearest_filled(np.arange(labels.size).reshape(labels.shape), rim)[rim]
    normals, inside = samples.normals.reshape(-1, 3)[source], depth.ravel()[source]
    ratio = dot(normals, samples.rays.reshape(-1, 3)[source]) / np.minimum(dot(normals, samples.rays[rim]), -1e-3)
    sound = ~rim
    sound[rim] = (labels.ravel()[source] == labels[rim]) & (np.abs(ratio - 1) < 0.06)
    depth[rim] = np.where(sound[rim], inside * ratio, depth[rim])
    return samples.at(depth), sound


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
