import pickle
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from boxes.solids import Face
from furnished import CABINET, EVERYTHING, TABLE, on_plan, parse_room
from rooms import CORNER_POSE, bare_room, furnished

import sceneparse
from sceneparse.core.classes import CHANNEL
from sceneparse.core.distortion import Distortion
from sceneparse.core.geometry import transformed, unit
from sceneparse.core.records import CEILING, WALL
from sceneparse.room.polygons import filled, traced
from sceneparse.room.scale import heights, with_estimated_scale

AHEAD = looking(np.array([0.3, 1.4, 2.5]), 0, -3)


def true_to_scale(*arguments, pose=CORNER_POSE, **options):
    return parse_room(*arguments, pose=pose, **options)[0].rescaled(camera_height=pose[1, 3])


@pytest.fixture(scope="module")
def lounge():
    return true_to_scale(EVERYTHING)


def the(scene, category):
    (thing,) = (thing for thing in scene.objects if thing.category == category)
    return thing


def test_walls_meet_in_a_corner_that_furniture_hides(lounge):
    left, far, *_ = lounge.room.walls
    assert (left.name, far.name) == ("left wall", "far wall")
    assert left.end == pytest.approx(on_plan(-2, -3), abs=0.06) and far.start == pytest.approx(left.end, abs=1e-3)
    assert (left.start_is_corner, left.end_is_corner, far.start_is_corner) == (False, True, True)
    assert lounge.room.height == pytest.approx(2.6, abs=0.05)


def test_labels_are_those_of_the_same_room_without_furniture(lounge):
    empty = true_to_scale()
    assert [face.name for face in lounge.room.faces] == [face.name for face in empty.room.faces]
    assert (lounge.room.labels == empty.room.labels).mean() > 0.99
    for face in empty.room.faces:
        own = np.isin(empty.labels, face.surfaces)
        assert (empty.room.labels[own] == face.id).mean() > 0.95
    assert sum(face.polygon.area for face in lounge.room.faces) == pytest.approx(480 * 360)


def test_the_floor_runs_under_furniture_and_stays_in_the_room(lounge):
    floor = lounge.room.floor
    assert floor.contains(shapely.Point(on_plan(-1.8, -2.8))) and floor.contains(the(lounge, "table").footprint)
    assert shapely.box(*on_plan(-2.1, 3), *on_plan(2.1, -3.1)).contains(floor)
    assert not floor.contains(shapely.Point(on_plan(1, 2)))  # behind the camera


def test_the_plan_has_the_axes_of_the_floors_homography(lounge):
    wall = lounge.room.walls[0]
    ray = lounge.camera.rays(transformed(lounge.homography(lounge.floor), wall.end))
    assert wall.normal @ ray * lounge.floor.depth_along(ray) + wall.offset == pytest.approx(0, abs=1e-4)


def test_a_chimney_breast_has_its_own_walls():
    scene = true_to_scale(walls=[((-1.4, 0, -3), (-0.4, 2.6, -2.3))], pose=AHEAD)
    breast = min((wall for wall in scene.room.walls if wall.name.startswith("far")), key=lambda wall: wall.offset)
    assert breast.start == pytest.approx(on_plan(-1.4, -2.3, AHEAD), abs=0.1)
    assert breast.length == pytest.approx(1, abs=0.15) and breast.start_is_corner and breast.end_is_corner
    assert not scene.room.walls[scene.room.walls.index(breast) - 1].end_is_corner  # it passes behind the breast


def test_an_l_shaped_room():
    scene = true_to_scale(walls=[((-2, 0, -3), (-0.7, 2.6, -0.8))], pose=AHEAD)
    assert [wall.name for wall in scene.room.walls] == [
        "left wall 1",
        "far wall 1",
        "left wall 2",
        "far wall 2",
        "right wall",
    ]
    assert [wall.length for wall in scene.room.walls[1:4]] == pytest.approx([1.3, 2.2, 2.7], abs=0.12)


def test_an_angled_wall_and_a_sloped_ceiling():
    paint, cut, slope = bare_room().faces[2].material, unit(np.array([-1.0, 0, 1])), unit(np.array([1, -1.2, 0]))
    faces = [Face(cut, -cut @ (1, 0, -3), WALL, paint), Face(slope, -slope @ (-2, 1.6, 0), CEILING, paint)]
    room = true_to_scale(faces=faces, pose=AHEAD).room
    by_name = {face.name: face for face in room.faces}
    assert by_name["far right wall"].length == pytest.approx(2**0.5, abs=0.12)
    assert {"ceiling", "sloped ceiling"} < by_name.keys() and room.height == pytest.approx(2.6, abs=0.06)
    assert by_name["left wall"].outline.bounds[3] == pytest.approx(1.6, abs=0.08)
    assert by_name["far wall"].paintable_area == pytest.approx(3 * 2.6 - 1.2 / 2, rel=0.05)


def test_openings_have_their_walls_and_sizes(lounge):
    door, window = lounge.room.openings
    assert (door.kind, door.wall.name, window.kind, window.wall.name) == (
        "door",
        "left wall",
        "window",
        "far wall",
    )
    assert (door.width, door.height, door.sill) == pytest.approx((0.85, 2.05, 0), abs=0.06)
    assert (window.width, window.height, window.sill, window.along) == pytest.approx((1.4, 1.1, 1, 1.4), abs=0.06)
    assert window.wall.paintable_area == pytest.approx(window.wall.length * 2.6 - 1.4 * 1.1, rel=0.04)


PARTITION = [
    ((-2, 0, -0.6), (-0.5, 2.6, -0.5)),
    ((0.5, 0, -0.6), (2, 2.6, -0.5)),
    ((-0.5, 2.05, -0.6), (0.5, 2.6, -0.5)),
]


def test_a_doorway_is_an_opening_and_not_more_room():
    room = true_to_scale(walls=PARTITION, pose=AHEAD).room
    (doorway,) = room.openings
    assert doorway.kind == "doorway" and doorway.wall.length == pytest.approx(4, abs=0.15)
    assert (doorway.width, doorway.height) == pytest.approx((1, 2.05), abs=0.12)
    assert room.floor.bounds[3] == pytest.approx(3, abs=0.1) and room.free_floor.bounds[3] < 3.1


def test_a_mirror_is_not_another_room():
    """The evidence sees through a hole in the partition, as it does into a mirror."""
    walls = [*PARTITION, ((-0.5, 0, -0.6), (0.5, 0.9, -0.5))]
    parsed = true_to_scale(walls=walls, pose=AHEAD)._parsed
    classes = parsed.evidence.classes.copy()
    classes[parsed.evidence.depth > 4.5] = np.eye(24)[CHANNEL["mirror"]]
    room = sceneparse.Scene(replace(parsed, evidence=replace(parsed.evidence, classes=classes))).room
    assert [opening.kind for opening in room.openings] == ["mirror"]
    assert room.openings[0].sill == pytest.approx(0.9, abs=0.1) and room.floor.bounds[3] < 3.1


def test_two_chairs_are_two_objects_and_not_part_of_their_table(lounge):
    assert sorted(thing.name for thing in lounge.objects) == ["cabinet", "chair 1", "chair 2", "lamp", "table"]
    areas = [thing.polygon.area for thing in lounge.objects]
    assert areas == sorted(areas, reverse=True)
    for surface in lounge.surfaces:
        assert (surface.object is None) or surface.id in lounge.objects[surface.object].surfaces
        assert lounge.graph.nodes[surface.id]["object"] == surface.object
    assert {"table top", "left wall", "floor", "ceiling"} <= {name for _, name in lounge.graph.nodes(data="name")}


@pytest.mark.parametrize(("category", "boxes"), [CABINET, TABLE])
def test_boxes_hold_the_furniture(lounge, category, boxes):
    corners = the(lounge, category).box.corners() + CORNER_POSE[:3, 3] * (1, 0, 1)
    assert corners.min(0) == pytest.approx(np.min(boxes, (0, 1)), abs=0.12)
    assert corners.max(0) == pytest.approx(np.max(boxes, (0, 1)), abs=0.12)
    shadow = shapely.MultiPoint(the(lounge, category).box.corners()[:, ::2] * (1, -1)).convex_hull
    assert shadow.symmetric_difference(the(lounge, category).footprint).area < 0.01


def test_cabinets_around_a_corner_do_not_fill_it():
    runs = [((-2, 0, -3), (0.5, 0.9, -2.4)), ((-2, 0, -2.4), (-1.4, 0.9, -0.6))]
    scene = true_to_scale([("cabinet", runs)])
    covered = shapely.union_all([thing.footprint for thing in scene.objects])
    true = shapely.union_all([shapely.box(*on_plan(a[0], b[2]), *on_plan(b[0], a[2])) for a, b in runs])
    assert covered.hausdorff_distance(true) < 0.17  # 12 cm along each axis


def test_things_stand_on_what_is_under_them(lounge):
    top = lounge.surfaces[the(lounge, "lamp").support]
    assert top.name == "table top" and the(lounge, "table").support == lounge.floor.id
    assert {surface.id for surface in lounge.standing_on(top)} == set(the(lounge, "lamp").surfaces)
    assert not {surface.object for surface in lounge.standing_on(lounge.floor)} & {None, the(lounge, "lamp").id}


def test_free_floor_is_seen_and_has_nothing_over_it(lounge):
    free = lounge.room.free_floor
    assert free.contains(shapely.Point(on_plan(-1.3, -1.2))) and free.area > 2
    for _, boxes in EVERYTHING[2:]:
        for low, high in boxes:
            assert free.intersection(shapely.box(*on_plan(low[0], high[2]), *on_plan(high[0], low[2]))).area < 0.01
    assert not free.contains(shapely.Point(on_plan(-0.6, -2.4)))  # clear, but hidden by the table
    assert not free.contains(shapely.Point(0, 0.5))  # below the photo


def test_a_floor_that_is_not_quite_flat_is_still_free(lounge):
    parsed = lounge._parsed
    surfaces = tuple(
        replace(surface, planar=surface.role != "floor" and surface.planar) for surface in parsed.surfaces
    )
    bent = replace(
        parsed, surfaces=surfaces, evidence=replace(parsed.evidence, depth=parsed.evidence.depth * 1.08)
    )
    assert sceneparse.Scene(bent).room.free_floor.area > 0.8 * lounge.room.free_floor.area


@pytest.mark.parametrize(
    "without",
    [["instances"], ["instances", "classes"], ["instances", "classes", "depth", "roles", "edges", "bare"]],
)
def test_fewer_maps_give_less(without):
    scene = true_to_scale([CABINET], without=without)
    assert scene.objects[0].category == ("other" if "classes" in without else "cabinet")
    assert scene.room.walls and scene.room.floor.area > 5 and scene.room.to_svg()


def test_a_photo_with_no_floor_or_no_wall():
    up = parse_room(pose=looking(np.array([0, 1.5, 0]), 30, 35), fov=60)[0]
    assert up.room.floor.is_empty and up.room.free_floor.is_empty and up.room.height is None and up.room.walls
    with pytest.raises(sceneparse.InputError, match="not both in view"):
        up.rescaled(ceiling_height=2.5)
    down = parse_room(pose=looking(np.array([0, 1.5, 0]), 30, -88), fov=60)[0]
    assert [face.name for face in down.room.faces] == ["floor"] and down.room.free_floor.area > 1
    for scene in (up, down):
        assert scene.room.to_svg() and scene.to_mesh(complete=True).geometry


def test_a_sideways_photo_gives_the_same_room(lounge):
    parsed = lounge._parsed
    (width, height), turn = parsed.size, np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1.0]])

    def turned(geometry):
        return shapely.transform(geometry, lambda xy: np.column_stack([xy[:, 1], width - 1 - xy[:, 0]]))

    maps = {name: np.ascontiguousarray(np.rot90(array)) for name, array in parsed.evidence.maps().items()}
    K, pose = parsed.camera.K[[1, 0, 2]][:, [1, 0, 2]], parsed.camera.pose.copy()
    pose[:3, :3] = pose[:3, :3] @ turn.T
    sideways = replace(
        parsed,
        size=(height, width),
        camera=replace(parsed.camera, K=K, pose=pose),
        surfaces=tuple(replace(s, polygon=turned(s.polygon), normal=turn @ s.normal) for s in parsed.surfaces),
        evidence=sceneparse.Evidence(**maps | {"normals": maps["normals"] @ turn.T.astype("f")}),
    )
    scene = sceneparse.Scene(sideways)
    assert (scene.room.labels == np.rot90(lounge.room.labels)).mean() > 0.99
    assert [o.height for o in scene.room.openings] == pytest.approx(
        [o.height for o in lounge.room.openings], abs=0.03
    )
    assert heights(sideways) == pytest.approx(heights(parsed), abs=0.05)


def test_faces_still_tile_a_photo_through_a_bent_lens(lounge):
    camera = replace(lounge.camera, distortion=Distortion((-0.08, 0, 0, 0)))
    scene = sceneparse.Scene(replace(lounge._parsed, camera=camera))
    assert sum(face.polygon.area for face in scene.room.faces) == pytest.approx(480 * 360, rel=1e-3)
    assert scene.room.free_floor.area > 2


@pytest.mark.parametrize("seed", range(4))
def test_any_room_keeps_the_promises(seed):
    scene = furnished(seed).parse()
    room = scene.room
    assert sum(face.polygon.area for face in room.faces) == pytest.approx(np.prod(scene.size))
    assert [face.id for face in room.faces] == list(range(len(room.faces))) and room.labels.max() < len(room.faces)
    assert room.floor.is_valid and room.free_floor.is_valid and room.free_floor.difference(room.floor).area < 1e-6
    for wall in room.walls:
        assert 0 <= wall.paintable_area <= wall.outline.area + 1e-9
        assert wall.start[0] * wall.end[1] - wall.start[1] * wall.end[0] < 0  # left to right
    assert all((thing.box.size > 0).all() and thing.polygon.is_valid for thing in scene.objects)


def test_a_loaded_or_pickled_scene_has_the_same_room(lounge, tmp_path):
    lounge.save(tmp_path / "scene.json")
    for copy in (sceneparse.load(tmp_path / "scene.json"), pickle.loads(pickle.dumps(lounge))):
        assert copy.room.to_svg() == lounge.room.to_svg()
        assert [s.name for s in copy.surfaces] == [s.name for s in lounge.surfaces]


def test_the_plan_is_to_scale_and_labelled(lounge):
    root = ElementTree.fromstring(lounge.room._repr_svg_())
    words = [text.text for text in root.iterfind(".//{*}text")]
    assert {"table", "cabinet", "camera", f"≥ {lounge.room.walls[0].length:.1f} m"} <= set(words)
    ratio = int(words[-1].rpartition(":")[2])
    path = next(path for path in root.iterfind(".//{*}path") if path.get("class") == "object table").get("d")
    millimetres = np.array([step.split() for step in path.strip("MZ").split("L")], float)
    assert np.ptp(millimetres, axis=0) * ratio / 1000 == pytest.approx([1.2, 0.8], abs=0.12)
    assert root.get("width") == root.get("viewBox").split()[2] + "mm"


@pytest.mark.parametrize("stretch", [0.8, 1.25])
def test_things_of_known_size_correct_the_scale(lounge, stretch):
    found = {name: metres for name, metres in heights(lounge._parsed).items() if name != "worktop"}
    assert found == pytest.approx({"camera": 1.5, "ceiling": 2.6, "door": 2.05, "table": 0.75}, abs=0.06)
    corrected = with_estimated_scale(lounge._parsed.scaled(stretch))
    assert corrected.camera.height == pytest.approx(1.5, rel=0.12) and corrected.scale_error < 0.13


def test_doors_and_tables_lower_the_stated_error_of_a_true_scale(lounge):
    blind = replace(lounge._parsed, evidence=replace(lounge.evidence, classes=None))
    assert with_estimated_scale(blind).scale_error > with_estimated_scale(lounge._parsed).scale_error


def test_a_known_scale_is_left_alone(lounge):
    wrong = lounge._parsed.scaled(1.3)
    for evidence in (replace(wrong.evidence, measured=np.ones((9, 12), "f")), replace(wrong.evidence, depth=None)):
        assert with_estimated_scale(replace(wrong, evidence=evidence)).camera.height == wrong.camera.height
    assert lounge.rescaled(ceiling_height=3.1).room.height == pytest.approx(3.1, rel=0.005)
    with pytest.raises(sceneparse.InputError, match="one of"):
        lounge.rescaled(camera_height=1, ceiling_height=3)


@pytest.mark.parametrize("seed", range(3))
def test_a_traced_mask_covers_its_pixels(seed):
    mask = np.random.default_rng(seed).random((6, 8)).repeat(5, 0).repeat(5, 1) > 0.5
    outline = traced(mask, (80, 60), 0)
    assert np.array_equal(shapely.contains_xy(outline, *np.indices((40, 30)) * 2 + 0.5).T, mask)
    assert filled(outline, (80, 60), (40, 30))[mask].all()


@pytest.mark.parametrize("size", [(16, 16), (320, 40), (40, 320)])
@pytest.mark.parametrize("noisy", [False, True])
def test_evidence_that_shows_no_room_still_gives_every_output(size, noisy):
    random, shape = np.random.default_rng(1), (6, 6) if noisy else (1, 1)
    evidence = sceneparse.Evidence(
        random.normal((0, 0, -1), 0.5 * noisy, (*shape, 3)),
        depth=random.uniform(0.3, 9, shape),
        classes=random.dirichlet(np.full(24, 0.03), shape),
        instances=random.normal(0, 2, (*shape, 3)),
    )
    image = random.integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    scene = sceneparse.parse(image, fov=20 if size[0] < size[1] else 100, evidence=lambda *_: evidence)
    assert scene.room.labels.shape == scene.labels.shape and scene.room.labels.max() < len(scene.room.faces)
    assert all(np.isfinite(thing.box.corners()).all() for thing in scene.objects)
    assert "nan" not in scene.room.to_svg() and scene.draw().size == size and scene.to_graphviz().pipe("svg")
    assert np.isfinite(scene.to_mesh(complete=True).bounds).all()
