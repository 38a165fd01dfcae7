"""What holds for every scene, checked on seeded random rooms under every kind of evidence."""

import numpy as np
import pytest
import shapely
from rooms import furnished

import sceneparse
from sceneparse.core.geometry import degrees_between, dot, pixel_rays, project, rays_through
from sceneparse.core.raster import frame_of

SOURCES = {
    "exact": lambda room: room.parse(),
    "normals": lambda room: room.parse(evidence=room.normals_only),
    "network": lambda room: sceneparse.parse(room.image),
    "primitives": lambda room: sceneparse.parse(room.image, evidence="primitives"),
    "measured": lambda room: sceneparse.parse(room.image, intrinsics=room.K, depth=room.truth.depth),
}


def check_polygons(scene):
    polygons = np.array([surface.polygon for surface in scene.surfaces])
    frame, areas = frame_of(scene.size), shapely.area(polygons)
    assert all(polygon.geom_type == "Polygon" and polygon.is_valid for polygon in polygons)
    assert areas.sum() == pytest.approx(frame.area)
    assert shapely.union_all(polygons).symmetric_difference(frame).area < 1e-6 * frame.area
    assert (np.diff(areas) <= 1e-6).all() and areas.min() > 0.001 * frame.area
    rows, columns = np.random.default_rng(0).integers(scene.labels.shape, size=(500, 2)).T
    assert shapely.distance(polygons[scene.labels[rows, columns]], shapely.points(columns, rows)).max() < 1e-6


def check_arrays(scene):
    assert np.isfinite(scene.depth).all() and scene.depth.min() > 0
    assert 0 <= scene.confidence.min() <= scene.confidence.max() <= 1 and 0 <= scene.reliability <= 1
    points = pixel_rays(scene.camera.K, scene.size) * scene.depth[..., None]
    for surface in scene.surfaces:
        own = scene.labels == surface.id
        assert surface.offset > 0 and surface.area > 0
        if surface.planar and own.any():
            assert np.abs(points[own] @ surface.normal + surface.offset).max() < 1e-3 * scene.depth[own].max()
            assert degrees_between(scene.normals[own], surface.normal).max() < 0.1
        twin = next(other for other in scene.surfaces if other.plane == surface.plane)
        assert twin.offset == surface.offset and np.array_equal(twin.normal, surface.normal)


def check_graph(scene):
    assert list(scene.graph) == [surface.id for surface in scene.surfaces]
    for a in scene.surfaces:
        for b in scene.surfaces[a.id + 1 :]:
            borders = scene.graph.edges[a.id, b.id]["borders"] if scene.graph.has_edge(a.id, b.id) else ()
            shared = a.polygon.boundary.intersection(b.polygon.boundary).length
            assert sum(border.line.length for border in borders) == pytest.approx(shared, abs=1e-3)
            for border in borders if a.planar and b.planar else ():
                ray = rays_through(scene.camera.K, np.mean(border.line.coords[:2], axis=0))
                depths = {surface.id: surface.depth_along(ray) for surface in (a, b)}
                if border.kind == "occluding":
                    assert depths[border.front] <= min(depths.values()) * 1.002
                else:
                    assert border.front is None and max(depths.values()) < 1.06 * min(depths.values())


def check_floor(scene):
    for surface in scene.surfaces if scene.floor and scene.evidence.measured is None else ():
        heights = np.array(scene.polygon_3d(surface, frame="room").exterior.coords)[:, 1]
        assert scene.floor.facing != "up" or heights.min() > -0.101 * scene.camera.height


def check_mesh(scene):
    geometry, to_camera = scene.to_mesh().geometry, np.linalg.inv(scene.camera.pose)
    assert list(geometry) == [f"{surface.id}_{surface.role}" for surface in scene.surfaces]
    for surface, mesh in zip(scene.surfaces, geometry.values(), strict=True):
        assert (dot(mesh.face_normals, scene.camera.pose[:3, 3] - mesh.triangles_center) >= 0).all()
        pixels = project(scene.camera.K, mesh.vertices @ to_camera[:3, :3].T + to_camera[:3, 3])
        assert shapely.distance(surface.polygon, shapely.points(pixels)).max() < 1e-3
        if surface.planar:
            assert mesh.area == pytest.approx(surface.area, rel=1e-3)


def check_all(scene):
    for check in (check_polygons, check_arrays, check_graph, check_floor, check_mesh):
        check(scene)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("seed", range(4))
def test_random_rooms(seed, source):
    check_all(SOURCES[source](furnished(seed)))


NOT_ROOMS = {
    "blank": np.full((240, 320, 3), 200, np.uint8),
    "black": np.zeros((16, 16, 3), np.uint8),
    "noise": np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8),
    "strip": np.linspace(0, 1, 40 * 320 * 3).reshape(320, 40, 3),
}


@pytest.mark.parametrize("evidence", ["network", "primitives"])
@pytest.mark.parametrize("name", NOT_ROOMS)
def test_a_picture_of_no_room_gives_a_valid_scene_of_low_reliability(name, evidence):
    scene = sceneparse.parse(NOT_ROOMS[name], evidence=evidence)
    check_all(scene)
    assert scene.reliability < 0.2
