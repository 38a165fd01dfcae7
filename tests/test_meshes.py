import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from furnished import CABINET, parse_room
from rooms import CORNER_POSE

from sceneparse.core.distortion import Distortion
from sceneparse.export.gltf import empty_scene
from sceneparse.export.scene_file import from_json
from sceneparse.export.textures import filled_in

SHIFT = CORNER_POSE[:3, 3] * (1, 0, 1)
BLOCK = "cabinet", [((-1.0, 0, -1.7), (0.2, 0.8, -1.0))]


@pytest.fixture(scope="module")
def furnished():
    return parse_room([BLOCK, CABINET])[0].rescaled(camera_height=1.5)


def distance_along(mesh, start, direction):
    """To the first triangle that faces a ray of the world; brute force."""
    triangles = np.vstack([part.triangles for part in mesh.geometry.values()]) + SHIFT
    a, b, c = triangles.transpose(1, 0, 2)
    facing = np.cross(b - a, c - a) @ direction < -1e-9
    columns = np.stack([np.broadcast_to(direction, a.shape), a - b, a - c], -1)[facing]
    t, u, v = np.linalg.solve(columns, (a - start)[facing, :, None])[..., 0].T
    return t[(t > 0) & (u >= 0) & (v >= 0) & (u + v <= 1)].min(initial=np.inf)


def test_a_complete_mesh_has_floor_behind_the_furniture_and_furniture_with_a_back(furnished):
    seen, whole = furnished.to_mesh(), furnished.to_mesh(complete=True)
    behind = np.array([-0.7, 0.4, -2.2])
    for direction, metres in (((0, -1, 0), 0.4), ((0, 0, 1), 0.5), ((0, 0, -1), 0.8)):
        assert distance_along(seen, behind, np.array(direction)) == np.inf
        assert distance_along(whole, behind, np.array(direction)) == pytest.approx(metres, abs=0.1)


def test_a_complete_mesh_looks_the_same_from_the_camera(furnished):
    whole = furnished.to_mesh(complete=True)
    for column, row in np.random.default_rng(0).integers((480, 360), size=(12, 2)):
        ray = furnished.camera.axes @ furnished.camera.rays([column, row])
        depth = distance_along(whole, CORNER_POSE[:3, 3], ray)
        assert depth == pytest.approx(furnished.depth[row, column], rel=0.03)


def test_filling_spreads_the_paint_and_not_the_picture():
    picture = np.full((80, 120, 3), 200, np.uint8)
    picture[10:40, 40:80], picture[40:, 30:90] = (255, 0, 0), 0
    known, plain = picture.any(-1), picture[..., 1] > 0
    result = filled_in(picture, known, plain)
    assert np.abs(result[~known] - 200.0).max() < 3 and (result[20, 60] == (255, 0, 0)).all()


def gltf_tree(data):
    return json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])


@pytest.mark.parametrize(
    ("complete", "change", "scale"),
    [
        (False, lambda mesh: mesh, 1),
        (True, lambda mesh: mesh, 1),
        (False, lambda mesh: mesh.copy(), 1),
        (False, copy.deepcopy, 1),
        (True, lambda mesh: mesh.scaled(100).copy(), 100),
        (False, lambda mesh: mesh.scaled([2, 2, 2]), 2),
    ],
)
def test_a_glb_is_unlit_and_has_the_photos_camera(furnished, tmp_path, complete, change, scale):
    change(furnished.to_mesh(complete)).export(tmp_path / "room.glb")
    tree = gltf_tree((tmp_path / "room.glb").read_bytes())
    assert all(material["pbrMetallicRoughness"]["baseColorFactor"] == [1] * 4 for material in tree["materials"])
    assert all("KHR_materials_unlit" in material["extensions"] for material in tree["materials"])
    assert "KHR_materials_unlit" in tree["extensionsUsed"]
    lens = tree["cameras"][0]["perspective"]
    assert lens["aspectRatio"] == pytest.approx(4 / 3)
    assert np.tan(lens["yfov"] / 2) == pytest.approx(180 / furnished.camera.K[1, 1])
    (node,) = (node for node in tree["nodes"] if "camera" in node)
    pose = np.reshape(node["matrix"], (4, 4)).T
    assert pose[:3, 3] == pytest.approx([0, 1.5 * scale, 0]) and -pose[:3, 2] == pytest.approx(
        CORNER_POSE[:3, 2], abs=0.02
    )


@pytest.mark.parametrize(
    ("shift", "lens", "kept"),
    [((0, 0), None, True), ((1, -1), None, True), ((4, -3), None, False), ((0, 0), (-0.1, 0, 0, 0), False)],
)
def test_a_glbs_camera_lines_up_with_the_photo_or_is_left_out(scene, shift, lens, kept):
    K = scene.camera.K.copy()
    K[:2, 2] += shift
    camera = replace(scene.camera, K=K, distortion=lens and Distortion(lens))
    mesh = empty_scene(replace(from_json(scene.to_json().encode(), "scene"), camera=camera))
    mesh.add_geometry(trimesh.creation.box())
    tree = gltf_tree(mesh.copy().export(file_type="glb"))
    assert ("cameras" in tree) == kept
    if kept:
        (node,) = (node for node in tree["nodes"] if "camera" in node)
        pixels = np.random.default_rng(0).uniform((0, 0), (479, 359), (200, 2))
        points = trimesh.transform_points(3 * camera.rays(pixels), camera.pose)
        x, y, z = trimesh.transform_points(points, np.linalg.inv(np.reshape(node["matrix"], (4, 4)).T)).T
        view = tree["cameras"][0]["perspective"]
        shown = np.column_stack([x / view["aspectRatio"], -y]) / -z[:, None] / np.tan(view["yfov"] / 2)
        assert np.abs((shown + 1) * (240, 180) - 0.5 - pixels).max() < (2.4 if any(shift) else 1e-3)


@pytest.mark.parametrize("change", [lambda mesh: mesh, lambda mesh: mesh.scaled(2)])
def test_a_ply_has_the_photos_colours(scene, room, tmp_path, change):
    (mesh := change(scene.to_mesh())).export(tmp_path / "room.ply")
    loaded = trimesh.load(tmp_path / "room.ply", process=False)
    assert loaded.visual.kind == "vertex" and loaded.bounds == pytest.approx(mesh.bounds, abs=1e-4)
    floor = loaded.visual.vertex_colors[np.abs(loaded.vertices[:, 1]) < 1e-3, :3]
    assert floor.mean(0) == pytest.approx(room.image[scene.labels == scene.floor.id].mean(0), abs=15)


def test_the_point_cloud_is_coloured_and_labelled_in_a_ply_too(furnished):
    cloud = furnished.to_point_cloud()
    assert np.array_equal(cloud.colors[:, :3], furnished.image.reshape(-1, 3))
    assert cloud.vertices[200 * 480 + 100] == pytest.approx(furnished.point_at(100, 200, "room"), abs=1e-3)
    block = cloud.vertices[cloud.vertex_attributes["object"] == 0] + SHIFT
    assert np.percentile(block, [1, 99], axis=0) == pytest.approx(np.array(BLOCK[1][0]), abs=0.08)
    columns = [("place", "<f4", 3), ("colour", "u1", 4), ("surface", "<i4"), ("object", "<i4")]
    for twin in (cloud, cloud.copy(), copy.copy(cloud), copy.deepcopy(cloud)):
        rows = np.frombuffer(twin.export(file_type="ply").partition(b"end_header\n")[2], columns)
        assert np.array_equal(rows["surface"], furnished.labels.ravel())
        assert np.array_equal(rows["colour"], cloud.colors)
