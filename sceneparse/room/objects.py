"""The things in the room, each with its box and what holds it up."""

from dataclasses import replace

import cv2
import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import FLOOR, Role
from sceneparse.room.boxes import MEASURED, PREDICTED, Extent, Sighting, fit_extent, turned_axes
from sceneparse.room.frame import PlanFrame
from sceneparse.room.instances import Instances
from sceneparse.room.polygons import traced
from sceneparse.room.records import Box, Face, SceneObject, Wall
from sceneparse.room.samples import Samples

_LOOKOUT = 3  # pixels past an outline at which a neighbour is compared
_MOST_POINTS = 1500
_TOUCHING = 0.15  # metres


def find_objects(
    parsed: Parsed, samples: Samples, instances: Instances, faces: tuple[Face, ...]
) -> tuple[SceneObject, ...]:
    walls = tuple(face for face in faces if isinstance(face, Wall))
    depth, sightings = sight_objects(samples, instances)
    measured = parsed.evidence.measured is not None and parsed.evidence.measured.mean() > 0.5
    extents = [
        fit_extent(sighting, samples.frame.eye, walls, MEASURED if measured else PREDICTED)
        for sighting in sightings
    ]
    tops, objects = _tops(parsed, samples, instances, samples.at(depth)), []
    for number, (category, extent) in enumerate(zip(instances.categories, extents, strict=True)):
        support, base = _support(number, extents, tops, parsed, faces, samples.frame)
        extent = replace(extent, low=np.append(extent.low[:2], min(base, extent.high[2] - 0.01)))
        objects.append(
            SceneObject(
                id=number,
                category=category,
                name=instances.names[number],
                surfaces=tuple(np.flatnonzero(instances.owners == number).tolist()),
                polygon=traced(instances.labels == number, parsed.size),
                box=_in_room_frame(extent, samples.frame, parsed),
                footprint=extent.footprint,
                support=support,
            )
        )
    return tuple(objects)


def sight_objects(samples: Samples, instances: Instances) -> tuple[Array, list[Sighting]]:
    """The depth of every pixel, and what is seen of each object.

    The evidence has an object's shape, and its surfaces, which were solved together with the floor, its distance.
    """
    labels, depth = instances.labels, samples.raw_depth.copy()
    marks = labels.astype(np.float32)
    rim, thick_rim = (cv2.morphologyEx(marks, cv2.MORPH_GRADIENT, np.ones((n, n), np.uint8)) > 0 for n in (3, 5))
    blockers = np.pad(
        np.where(samples.solid, np.where(samples.roles[..., FLOOR] > 0.5, np.inf, depth), 0), _LOOKOUT
    )
    padded, own = np.pad(labels, _LOOKOUT, constant_values=-1), instances.owners[samples.labels] == labels
    steps, sightings = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]]) * _LOOKOUT + _LOOKOUT, []
    for number, category in enumerate(instances.categories):
        mask = labels == number
        edge = mask & rim
        edge[[0, -1]], edge[:, [0, -1]] = mask[[0, -1]], mask[:, [0, -1]]
        rows, columns = np.nonzero(edge)
        around = rows + steps[:, :1], columns + steps[:, 1:]
        hidden = ((padded[around] != number) & (blockers[around] < 0.98 * samples.raw_depth[edge])).any(0)
        if (shared := mask & own).any():
            depth[mask] *= np.median(samples.depth[shared] / samples.raw_depth[shared])
        # Along the outline, depth blurs into the background.
        inner = next(part for part in (mask & ~thick_rim, mask & ~rim, mask) if part.sum() >= 0.4 * mask.sum())
        chosen = np.flatnonzero(inner)[:: 1 + inner.sum() // _MOST_POINTS]
        points = samples.rays.reshape(-1, 3)[chosen] * depth.reshape(-1, 1)[chosen] + samples.frame.eye
        sightings.append(
            Sighting(category, points, samples.normals.reshape(-1, 3)[chosen], samples.rays[edge], ~hidden)
        )
    return depth, sightings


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
    extents: list[Extent],
    tops: list[tuple[int, int, float, shapely.Geometry]],
    parsed: Parsed,
    faces: tuple[Face, ...],
    frame: PlanFrame,
) -> tuple[int | None, float]:
    """The surface that holds an object up, and the height of the object's underside."""
    extent, floor = extents[number], parsed.floor
    bottom, top, footprint = extent.low[2], extent.high[2], extent.footprint
    if bottom < _TOUCHING:
        return (floor.id, 0.0) if floor else (None, bottom)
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
    if under:
        return min(under)[1:]
    above = frame.to_camera([*footprint.centroid.coords[0], top])
    for face in faces:
        if isinstance(face, Wall):
            near = shapely.LineString([face.start, face.end]).distance(footprint) < _TOUCHING and bottom > 0.6
        else:
            near = face.role == Role.CEILING and face.normal @ above + face.offset < (0.9 if bottom > 1.4 else 0.2)
        if near and face.surfaces:
            return face.surfaces[0], bottom
    return None, bottom


def _in_room_frame(extent: Extent, frame: PlanFrame, parsed: Parsed) -> Box:
    centre = frame.to_camera((extent.low + extent.high) / 2 @ turned_axes(extent.yaw))
    pose = parsed.camera.pose
    return Box(pose[:3, :3] @ centre + pose[:3, 3], (extent.high - extent.low)[[0, 2, 1]], extent.yaw)
