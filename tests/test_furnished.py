"""Furnished rooms, built from a library of two small models that the tests write."""

import zipfile

import numpy as np
import pytest
import shapely
import trimesh

from sceneparse.core.classes import CHANNEL
from sceneparse.learn.furnished import views
from sceneparse.learn.furnished.casting import Camera
from sceneparse.learn.furnished.catalogue import KINDS, catalogue, parts_of
from sceneparse.learn.furnished.finishes import Finish, plain
from sceneparse.learn.furnished.flatness import flat_faces
from sceneparse.learn.furnished.furnishing import furnished_room
from sceneparse.learn.furnished.lighting import photograph
from sceneparse.learn.furnished.parts import at, bounds, box, cushion, turned
from sceneparse.learn.furnished.room import Light, Room
from sceneparse.learn.furnished.truth import soup_of, truth_of
from sceneparse.learn.furnished.viewpoints import framed_view

GREY = plain(0.5)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A sofa and a chair. Both are a cone along z, which the chair's entry stands upright."""
    folder = tmp_path_factory.mktemp("libraries")
    entries = [
        {"name": "Sofa", "width": 200, "depth": 90, "height": 80},
        {"name": "Chair", "width": 40, "depth": 50, "height": 90, "modelRotation": "1 0 0 0 0 1 0 -1 0"},
        {"name": "Chair", "width": 40, "depth": 50, "height": 90, "category": "Exterior"},
    ]
    common = {"model": "/cone/cone.obj", "category": "Living room"}
    lines = [f"{key}#{n}={value}" for n, entry in enumerate(entries) for key, value in (common | entry).items()]
    with zipfile.ZipFile(folder / "small.sh3f", "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", "\r\n".join(lines))
        cone = trimesh.creation.cone(1, 2, 8).export(file_type="obj")
        archive.writestr("cone/cone.obj", f"mtllib cone.mtl\nusemtl red\n{cone}")
        archive.writestr("cone/cone.mtl", "newmtl red\nKd 1 0 0\n")
    return folder


@pytest.fixture(scope="module")
def truths(libraries):
    pytest.importorskip("embreex")
    found = []
    for seed in range(8):
        room = furnished_room(np.random.default_rng(seed), catalogue(libraries))
        soup, owners = soup_of(room)
        if camera := framed_view(room, soup, owners):
            small = Camera(camera.pose, camera.fov, camera.width // 3, camera.height // 3)
            found.append(truth_of(room, soup, owners, small))
    assert len(found) >= 6
    return found


@pytest.fixture
def renderer():
    for name in ("embreex", "mitsuba", "pyoidn"):
        pytest.importorskip(name)


def square_room():
    plan = np.array([[0.0, 0], [4, 0], [4, 4], [0, 4]])
    return Room(np.random.default_rng(0), {}, plan, height=2.5, knee=1.0, run=1.5)


def world_points(view, depth="depth"):
    v, u = np.indices(view[depth].shape)
    points = np.stack([u, v, np.ones_like(u)], -1) @ np.linalg.inv(view["K"]).T * view[depth][..., None]
    return points @ view["pose"][:3, :3].T + view["pose"][:3, 3]


def test_models_are_sorted_by_kind_and_loaded_upright_at_true_size(libraries):
    models = catalogue(libraries)
    assert {kind for kind in KINDS if models[kind]} == {"sofa", "chair", "desk chair"}
    (chair,) = models["chair"]
    (part,) = parts_of(chair)
    np.testing.assert_allclose(bounds([part]), [[-0.2, 0, -0.25], [0.2, 0.9, 0.25]], atol=1e-6)
    points = part.triangles.reshape(-1, 3)
    np.testing.assert_allclose(points[points[:, 1] > 0.01] - [0, 0.9, 0], 0, atol=1e-6)
    assert part.finish.mean[0] > 10 * part.finish.mean[1]


def test_missing_furniture_names_the_package(tmp_path):
    with pytest.raises(FileNotFoundError, match="sweethome3d-furniture"):
        views.stored_view(0, tmp_path, 0, tmp_path)


def test_space_is_given_once_and_only_inside_the_room():
    room, cube = square_room(), [box((-0.5, 0.5), (0, 1.2), (-0.5, 0.5), GREY)]
    assert room.put("other", cube, at(2, 0, 2))
    assert not room.put("other", cube, at(3.1, 0, 2, np.pi / 4))
    assert room.put("other", cube, at(3.1, 0, 2))
    assert room.put("other", cube, at(2, 1.2, 2))
    assert not room.put("other", cube, at(0.4, 0, 2))
    assert not room.put("other", cube, at(2, 0, 0.55))  # under the slope
    assert [thing.instance for thing in room.things] == [1, 2, 3]


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ([box((0, 1), (0, 1), (0, 1), GREY)], 6),
        ([box((0, 1), (0, 1), (0, 1), GREY), box((2, 3), (0, 1), (0, 1), GREY)], 12),
        ([box((0, 0.03), (0, 1), (0, 0.03), GREY)], 0),
        ([cushion((1, 1, 1), GREY, 1)], 0),
        ([turned([(0.4, 0), (0.4, 1)], GREY)], 0),
    ],
    ids=["cube", "coplanar but apart", "leg", "ball", "drum"],
)
def test_flat_faces_are_connected_wide_and_not_curved(parts, count):
    triangles = np.concatenate([part.moved(at(yaw=0.3, pitch=0.2)).triangles for part in parts])
    faces = flat_faces(triangles, np.arange(len(triangles)))
    assert len(set(faces) - {-1}) == count


def test_textures_repeat_and_fade_to_their_mean_with_distance():
    finish = Finish(np.tile(np.arange(16.0)[None, :, None], (16, 1, 3)))
    uv = np.array([[3.5 / 16, 0.2], [3.5 / 16 - 2, 7.2], [3.5 / 16, 0.2]])
    np.testing.assert_allclose(finish.colours(uv, np.array([0, 0, 5]))[:, 0], [3, 3, 7.5], atol=0.05)


def test_the_floor_is_at_zero_and_faces_up(truths):
    floor = [view["classes"] == CHANNEL["floor"] for view in truths]
    heights = np.concatenate([world_points(view)[on][:, 1] for view, on in zip(truths, floor, strict=True)])
    normals = np.concatenate([v["normals"][on] @ v["pose"][:3, :3].T for v, on in zip(truths, floor, strict=True)])
    assert len(heights) > 1000
    np.testing.assert_allclose(heights, 0, atol=1e-4)
    np.testing.assert_allclose(normals[:, 1], 1, atol=2e-3)
    assert all(view["pose"][1, 1] < -0.5 for view in truths)  # the image's rows run downward


def test_planes_are_flat_but_for_what_lies_in_them(truths):
    for view in truths:
        points = world_points(view)
        for plane in range(view["planes"].max() + 1):
            on = view["planes"] == plane
            centred = points[on] - points[on].mean(0)
            across = np.linalg.svd(centred, full_matrices=False)[2][-1]
            fixtures = np.isin(view["classes"][on], [CHANNEL[name] for name in ("window", "door", "trim")])
            assert np.abs(centred @ across).max() < (0.15 if fixtures.any() else 0.03)


def test_the_shell_is_the_plan_and_matches_the_bare_ceiling(truths):
    for view in truths:
        points, faces = world_points(view, "shell_depth"), view["shell_faces"]
        for wall, ends in enumerate(zip(view["plan"], np.roll(view["plan"], -1, 0), strict=True)):
            on_wall = shapely.points(points[faces == 2 + wall][:, [0, 2]])
            assert (shapely.distance(on_wall, shapely.LineString(ends)) < 1e-3).all()
        np.testing.assert_allclose(points[faces == 1][:, 1], view["ceiling_height"], atol=1e-4)
        bare = (view["classes"] == CHANNEL["ceiling"]) & (faces == 1)
        np.testing.assert_allclose(view["depth"][bare], view["shell_depth"][bare], atol=1e-4)


def test_boxes_hold_the_pixels_of_their_instances(truths):
    for view in truths:
        points = world_points(view)
        assert set(np.unique(view["instances"])) - {0} <= set(view["boxes"][:, 0])
        for row in view["boxes"]:
            on = view["instances"] == row[0]
            assert (view["classes"][on] == row[1]).all()
            half = row[5:8] / 2
            if row[1] == CHANNEL["other"]:  # pillows lean, and a box has no pitch
                half[1:] = np.hypot(*half[1:])
            assert (np.abs((points[on] - row[2:5]) @ at(yaw=row[8])[:3, :3]) <= half + 1e-3).all()


def test_traced_light_falls_where_the_maps_say(renderer):
    """Both boards have one colour, so only the tracer's own camera can put the unlit one in its place."""
    room = square_room()
    room.add("wall", [box((-9, 9), (-9, 9), (3, 3.1), GREY)], at())
    room.add("other", [box((0.1, 0.6), (0.1, 0.4), (1, 1.01), GREY)], at())
    soup, owners = soup_of(room)
    room.shell.append((2, room.things[0].parts[0]))
    camera = Camera(at(), np.radians(80), 96, 72)
    lights = [Light("bulb", at(z=1.1), np.full(3, 30.0))]
    board = truth_of(room, soup, owners, camera)["instances"] == 1
    grey = photograph(soup, lights, camera, np.random.default_rng(1))[..., 1].astype(float)
    for axis in (0, 1):
        contrasts = [np.median(grey) - grey[np.roll(board, shift, axis)].mean() for shift in (-1, 0, 1)]
        assert np.argmax(contrasts) == 1
        assert contrasts[1] > 20


def test_a_view_is_repeatable_and_rendered_once(renderer, libraries, tmp_path, monkeypatch):
    path = views.stored_view(3, tmp_path, 5, libraries)
    assert list(tmp_path.rglob("*.npz")) == [path] == [tmp_path / "furnished" / "5-3.npz"]
    again = views.rendered_view(3, 5, libraries)
    with np.load(path) as stored:
        assert set(stored) == set(again)
        for name, array in again.items():
            np.testing.assert_array_equal(stored[name], array)
    assert again["image"].shape == (*again["depth"].shape, 3)
    assert again["image"].std() > 10
    monkeypatch.setattr(views, "rendered_view", None)
    assert views.stored_view(3, tmp_path, 5, libraries) == path
