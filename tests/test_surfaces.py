"""Known answers in rendered rooms."""

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from rooms import CORNER_POSE, box, show, with_solids

import sceneparse
from sceneparse.core.geometry import degrees_between, pixel_rays, resized, transformed, unit

POINTS = {
    "floor": (0.3, 0, -0.7),
    "left wall": (-2, 1.5, -1.5),
    "far wall": (0, 1.6, -3),
    "top": (-0.4, 0.8, -1.35),
    "front": (-0.4, 0.4, -1.0),
    "side": (0.2, 0.4, -1.35),
}


def named(scene, room):
    return {name: scene.surface_at(*room.pixel(*point)) for name, point in POINTS.items()}


@pytest.fixture(scope="module")
def parts(scene, room):
    return named(scene, room)


def test_each_face_has_its_role_facing_and_distance(scene, parts):
    assert {name: (s.role, s.facing, round(s.offset, 1)) for name, s in parts.items()} == {
        "floor": ("floor", "up", 1.5),
        "left wall": ("wall", "right", 3.0),
        "far wall": ("wall", "front", 4.5),
        "top": ("object", "up", 0.7),
        "front": ("object", "front", 2.5),
        "side": ("object", "right", 0.8),
    }
    assert scene.floor is parts["floor"]
    assert scene.camera.height == pytest.approx(1.5, abs=0.02)
    assert parts["front"].area == pytest.approx(1.2 * 0.8, rel=0.06)


def kinds(scene, a, b):
    return {
        (border.kind, border.front)
        for border in scene.graph.edges[a.id, b.id]["borders"]
        if border.line.length > 8
    }


def test_each_border_has_its_kind(scene, parts):
    floor, left, far, top, front, side = parts.values()
    assert kinds(scene, floor, left) == kinds(scene, left, far) == {("concave", None)}
    assert kinds(scene, top, front) == kinds(scene, front, side) == {("convex", None)}
    assert kinds(scene, front, floor) == {("concave", None), ("occluding", front.id)}
    assert kinds(scene, top, far) == {("occluding", top.id)}
    assert not scene.graph.edges[top.id, far.id]["touches"]
    assert {surface.id for surface in scene.standing_on(floor)} == {top.id, front.id, side.id}


def test_outlines_are_clean(scene, room, parts):
    (fold,) = scene.graph.edges[parts["left wall"].id, parts["far wall"].id]["borders"]
    corner = shapely.LineString([room.pixel(-2, 0, -3), room.pixel(-2, 2.6, -3)])
    assert len(fold.line.coords) == 2
    assert shapely.distance(corner, shapely.points(fold.line.coords)).max() < 2
    assert len(parts["left wall"].polygon.exterior.coords) <= 12


def test_points_polygons_and_homographies_are_in_metres(scene, room, parts):
    assert scene.point_at(*room.pixel(*POINTS["top"]), frame="room") == pytest.approx([-1.4, 0.8, -2.85], abs=0.05)
    corners = np.array(scene.polygon_3d(parts["top"], frame="room").exterior.coords)
    assert np.ptp(corners, axis=0) == pytest.approx([1.2, 0, 0.7], abs=0.15)  # two pixels, at this slant
    assert transformed(scene.homography(parts["floor"]), [-1, 2]) == pytest.approx(room.pixel(0, 0, -0.5), abs=3)
    assert transformed(scene.homography(parts["far wall"]), [-1, 2]) == pytest.approx(room.pixel(0, 2, -3), abs=3)
    picture = scene.rectify(parts["front"], pixels_per_metre=100)
    assert picture.size == pytest.approx((120, 80), abs=6)
    assert np.asarray(picture)[..., 3].mean() > 220


def test_a_mask_leaves_out_what_hangs_on_the_wall(scene, room, parts):
    mask, wall = scene.mask(parts["far wall"]), scene.labels == parts["far wall"].id
    assert mask.shape == wall.shape and mask.min() >= 0 and mask.max() <= 1
    assert mask[wall & (room.truth.bare == 1)].mean() > 0.9
    assert mask[wall & (room.truth.bare == 0)].mean() < 0.2
    assert mask[~wall].mean() < 0.01


def test_rescaling_by_height_or_length(scene, room):
    doubled = scene.rescaled(camera_height=2 * scene.camera.height)
    assert doubled.depth == pytest.approx(2 * scene.depth, rel=1e-4)
    assert doubled.graph.nodes[0]["area"] == pytest.approx(4 * scene.surfaces[0].area)
    ends = room.pixel(-0.9, 0.4, -1), room.pixel(0.1, 0.4, -1)
    assert scene.rescaled(length=3, between=ends).camera.height == pytest.approx(4.5, rel=0.03)
    with pytest.raises(sceneparse.InputError):
        scene.rescaled(length=3)


def test_normals_alone_are_enough(room):
    scene = room.parse(evidence=room.normals_only, settings=sceneparse.Settings(camera_height=1.5))
    parts = named(scene, room)
    assert [parts[name].role for name in ("floor", "left wall", "top")] == ["floor", "wall", "object"]
    assert scene.floor.offset == pytest.approx(1.5)
    assert parts["left wall"].offset == pytest.approx(3, rel=0.05)


def test_a_wall_on_both_sides_of_a_pillar_is_one_plane():
    shown = show(with_solids(box((-0.3, 0, -1.6), (0.1, 2.6, -1.4))), CORNER_POSE)
    scene = shown.parse()
    left, right = (scene.surface_at(*shown.pixel(x, 1.5, -3)) for x in (-1.6, 0.8))
    assert left.id != right.id and left.plane == right.plane
    assert np.array_equal(scene.homography(left), scene.homography(right))


def test_an_open_door_is_oblique_and_a_ball_is_not_planar():
    door = box((-1.4, 0, -1.52), (-0.4, 2, -1.48), yaw=np.radians(35))
    shown = show(with_solids(door, box((0, 0, -1.5), (1, 1, -0.5), rounded=True)), CORNER_POSE)
    planarity = shown.truth.planes >= 0

    def evidence(image, K):
        return sceneparse.Evidence(**shown.exact(image, K).maps() | {"planarity": planarity})

    scene = shown.parse(evidence=evidence)
    found = scene.surface_at(*shown.pixel(-0.9, 1.4, -1.5))
    assert found.planar and found.facing == "oblique"
    assert degrees_between(scene.camera.axes @ found.normal, door.axes[:, 2]) < 2
    ball = ~planarity
    assert np.mean([not scene.surfaces[label].planar for label in scene.labels[ball]]) > 0.9
    assert np.median(degrees_between(scene.normals, shown.truth.normals)[ball]) < 3
    assert any(cell["active"] and not cell["planar"] for cell in scene.cells.nodes.values())


@pytest.mark.parametrize("size", [(480, 360), (128, 96)])
def test_measured_depth_with_holes_gives_true_planes(room, size):
    depth = resized(room.truth.depth, size).copy()
    depth[: size[1] // 4, size[0] // 2 :] = np.nan
    depth[np.random.default_rng(0).random(depth.shape) < 0.05] = 0
    parts = named(sceneparse.parse(room.image, intrinsics=room.K, depth=depth), room)
    offsets = [parts[name].offset for name in ("floor", "left wall", "far wall", "front")]
    assert offsets == pytest.approx([1.5, 3, 4.5, 2.5], abs=0.02)
    assert parts["floor"].measured > 0.9 and parts["floor"].residual < 0.02
    assert 0.2 < parts["far wall"].measured < 0.85


def test_a_few_measurements_fix_the_scale(room):
    depth = np.zeros_like(room.truth.depth)
    depth[40::90, 40::90] = 2 * room.truth.depth[40::90, 40::90]
    assert room.parse(depth=depth).floor.offset == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d * 1000, "millimetres"),
        (lambda d: d.T, "shape"),
        (lambda d: -d, "negative"),
        (lambda d: 0 * d, "no measured"),
    ],
)
def test_bad_depth_is_refused(room, change, cause):
    with pytest.raises(sceneparse.InputError, match=cause):
        room.parse(depth=change(room.truth.depth))


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda n: -n, "OpenCV"), (lambda n: n.T, "shape"), (lambda n: n * np.nan, "no usable")]
)
def test_bad_evidence_is_refused(room, change, cause):
    with pytest.raises(sceneparse.InputError, match=cause):
        room.parse(evidence=lambda image, K: sceneparse.Evidence(change(room.truth.normals)))


@pytest.mark.parametrize(
    ("height", "x", "yaw", "pitch"),
    [(0.5, 1.2, 25, -28), (0.4, -1, -20, -33), (0.7, 0, 4, -25), (0.71, 0, 0, -31)],
)
def test_with_normals_alone_a_table_top_is_at_its_height(height, x, yaw, pitch):
    shown = show(
        with_solids(box((-0.6, 0, -1.2), (0.6, height, -0.4))), looking(np.array([x, 1.7, 1.5]), yaw, pitch)
    )
    scene = shown.parse(evidence=shown.normals_only)
    top, floor = (scene.surface_at(*shown.pixel(*point)) for point in ((0, height, -0.8), (0.2, 0, 0)))
    assert (top.role, floor.role) == ("object", "floor")
    assert top.offset / floor.offset == pytest.approx(1 - height / 1.7, abs=0.04)


def test_a_measured_sliver_of_floor_gives_the_cameras_height():
    """Past a table, the sensor sees a strip of floor, and tilts it by nine degrees."""
    shown = show(with_solids(box((-2, 0, -0.25), (2, 0.8, 1.2))), looking(np.array([0, 1.5, 1.5]), 0, -15))
    floor, rays = shown.truth.roles == 0, pixel_rays(shown.K, (480, 360))
    middle = (rays * shown.truth.depth[..., None])[floor].mean(0)
    normal = shown.pose[:3, :3].T @ unit(np.array([0, 1, 0.16]))
    scene = shown.parse(depth=np.where(floor, normal @ middle / (rays @ normal), shown.truth.depth))
    assert 0 < floor.mean() < 0.04 and scene.camera.height == pytest.approx(1.5, abs=0.05)


def test_one_measured_point_scales_a_scene_that_has_no_depth_and_does_not_flatten_it(room):
    depth = np.zeros_like(room.truth.depth)
    depth[330, 240] = 2 * room.truth.depth[330, 240]
    parts = named(room.parse(evidence=room.normals_only, depth=depth), room)
    assert [parts[name].offset for name in ("floor", "left wall")] == pytest.approx([3, 6], rel=0.06)


def test_a_low_measured_obstacle_is_never_floor(room):
    """The photo does not show it at all, so only the sensor knows."""
    with_box = show(
        with_solids(box((-1.0, 0, -1.7), (0.2, 0.8, -1.0)), box((0.5, 0, -1.2), (0.7, 0.12, -1.0))), CORNER_POSE
    )
    scene = sceneparse.parse(room.image, intrinsics=room.K, depth=with_box.truth.depth)
    column, row = np.rint(with_box.pixel(0.6, 0.12, -1.1)).astype(int)
    assert scene.surface_at(column, row).role == "object"
    assert scene.depth[row, column] == pytest.approx(with_box.truth.depth[row, column], abs=0.06)


def test_a_floor_past_the_sensors_range_stays_level(room):
    scene = sceneparse.parse(room.image, intrinsics=room.K, depth=room.truth.depth * (room.truth.depth < 2.9))
    floor = room.truth.roles == 0
    assert np.percentile(degrees_between(scene.normals, room.truth.normals)[floor], 80) < 1
