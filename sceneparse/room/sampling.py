"""One photo's surface graph, with points and classes on its nodes."""

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.classes import CHANNEL, CLASSES
from sceneparse.core.dense import depth_map, label_map, ray_map
from sceneparse.core.geometry import Array, Size, dot, resized_labels, size_of, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import frame_of
from sceneparse.core.records import Kind, Role, Surface
from sceneparse.room.frame import PlanFrame
from sceneparse.room.polygons import areal
from sceneparse.room.survey import Plane, Points, SeenSurface, Survey, View

PIXELS = 112 * 84
_NEAREST, _FARTHEST = 0.02, 200.0  # metres
_RELIEF = 0.2  # of its depth, that a point may lie off its object's plane
_KINDS = tuple(Kind)


def survey_of(parsed: Parsed, frame: PlanFrame, pixels: int = PIXELS) -> Survey:
    """Margins are left out. `frame` places the photo's camera, and `pixels` is how many points are taken."""
    size = size_with_area(parsed.size, pixels)
    labels = label_map(parsed, size).clip(0, len(parsed.surfaces) - 1)
    order = np.argsort(labels.ravel().astype(np.int16), kind="stable")
    ends = np.append(0, np.bincount(labels.ravel(), minlength=len(parsed.surfaces)).cumsum())
    points, instances = sampled_points(parsed, frame, labels)[order], parsed.evidence.instances
    if instances is not None:
        instances = resized_labels(instances, size).reshape(labels.size, -1)[order]
    graph = nx.Graph()
    for surface in parsed.solid_surfaces:
        rows = slice(ends[surface.id], ends[surface.id + 1])
        own = points[rows] if rows.stop > rows.start else _lone_point(surface, parsed, frame, points, order, size)
        instance = instances[rows].mean(0) if instances is not None and rows.stop > rows.start else None
        normal = frame.axes @ surface.normal
        plane = Plane(normal, surface.offset - float(normal @ frame.eye))
        ground = shapely.Polygon()
        if surface.role == Role.FLOOR:
            ground = on_plan(surface.polygon, surface.normal, surface.offset, parsed, frame)
        graph.add_node(
            surface.id, seen=SeenSurface(surface.id, surface.role, surface.planar, plane, own, ground, instance)
        )
    for (a, b), borders in parsed.borders.items():
        if a in graph and b in graph:
            kinds, lengths = [_KINDS.index(x.kind) for x in borders], [x.line.length for x in borders]
            graph.add_edge(a, b, spans=np.bincount(kinds, lengths, len(_KINDS)) / parsed.camera.K[0, 0])
    return Survey(graph, (view_of(parsed, frame),))


def view_of(parsed: Parsed, frame: PlanFrame) -> View:
    margins = [surface.polygon for surface in parsed.surfaces if surface.role == Role.MARGIN]
    picture = frame_of(parsed.size).difference(shapely.union_all(margins)) if margins else frame_of(parsed.size)
    picture = shapely.segmentize(picture.convex_hull, max(parsed.size) / 12)
    return View(frame.eye, frame.axes, areal(shapely.transform(picture, lambda xy: parsed.camera.rays(xy)[:, :2])))


def sampled_points(parsed: Parsed, frame: PlanFrame, labels: Array) -> Points:
    """A point for each pixel of a label map, row by row. Where a sensor measured it, it lies there."""
    evidence, size = parsed.evidence, size_of(labels)
    rays, depth = ray_map(parsed, size), depth_map(parsed, labels)
    planar = np.array([surface.planar for surface in parsed.surfaces])[labels]
    normals = np.array([surface.normal for surface in parsed.surfaces], np.float32)[labels]
    normals[~planar] = resized_labels(evidence.normals, size)[~planar]
    if evidence.classes is None:
        usual = [CHANNEL.get(surface.role, CHANNEL["other"]) for surface in parsed.surfaces]
        classes = np.eye(len(CLASSES), dtype=np.float32)[usual][labels]
    else:
        classes = resized_labels(evidence.classes, size)
    measured = np.zeros(labels.shape, bool)
    if evidence.depth is not None:
        raw = resized_labels(evidence.depth, size)
        for own in (labels == s.id for s in parsed.surfaces if s.role == Role.OBJECT and s.planar):
            depth[own] *= _relief(raw[own] / depth[own], classes[own])
        if evidence.measured is not None:
            measured = resized_labels(evidence.measured, size) > 0.5
            depth = np.where(measured, raw, depth)
    across, down = np.gradient(rays[..., 0], axis=1), np.gradient(rays[..., 1], axis=0)
    turn, eye = frame.axes.T.astype(np.float32), frame.eye.astype(np.float32)
    return Points(
        (rays * depth.clip(_NEAREST, _FARTHEST)[..., None]).reshape(-1, 3) @ turn + eye,
        normals.reshape(-1, 3) @ turn,
        np.broadcast_to(eye, (labels.size, 3)),
        (np.abs(across * down) / dot(rays, rays) ** 1.5).ravel() + np.float32(1e-12),
        classes.reshape(labels.size, -1),
        measured.ravel(),
        labels.ravel(),
    )


def _relief(ratios: Array, classes: Array) -> Array:
    """The evidence has an object's shape, and its plane, which was solved with the floor, its distance."""
    if not len(ratios):
        return ratios
    ratios = ratios / np.sort(ratios)[len(ratios) // 2]
    return np.where((np.abs(ratios - 1) < _RELIEF) & (classes[:, classes.sum(0).argmax()] > 0.5), ratios, 1)


def _lone_point(
    surface: Surface, parsed: Parsed, frame: PlanFrame, points: Points, order: Array, size: Size
) -> Points:
    """For a surface that falls between the samples: the nearest of them, moved onto it."""
    pixel = np.array(surface.polygon.representative_point().coords[0])
    column, row = ((pixel + 0.5) * size / parsed.size).astype(int).clip(0, np.subtract(size, 1))
    point, ray = points[order == row * size[0] + column], parsed.camera.rays(pixel)
    point.places[0] = frame.from_camera(ray * np.clip(surface.depth_along(ray), _NEAREST, _FARTHEST))
    point.normals[0], point.surfaces[0] = frame.axes @ surface.normal, surface.id
    return point


def on_plan(
    region: shapely.Geometry, normal: Array, offset: float, parsed: Parsed, frame: PlanFrame
) -> shapely.Geometry:
    """The shadow on the plan of a region of the photo that lies on a plane of the camera frame."""

    def lifted(pixels: Array) -> Array:
        rays = parsed.camera.rays(pixels)
        return frame.from_camera(rays * (offset / (rays @ -normal).clip(offset / _FARTHEST))[:, None])[:, :2]

    bent = parsed.camera.distortion is not None
    return areal(shapely.transform(shapely.segmentize(region, max(parsed.size) / 30) if bent else region, lifted))
