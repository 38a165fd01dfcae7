import io
import pickle
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from boxes.solids import Face
from furnished import AHEAD, CABINET, DOOR, EVERYTHING, on_plan, parse_room, the, true_to_scale
from rooms import bare_room, furnished

import sceneparse
from sceneparse.core.classes import CHANNEL
from sceneparse.core.distortion import Distortion
from sceneparse.core.geometry import transformed, unit
from sceneparse.core.records import CEILING, WALL
from sceneparse.room.lines import wall_lines
from sceneparse.room.polygons import filled, traced
from sceneparse.room.scale import heights, with_estimated_scale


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


def test_a_wall_with_a_door_in_it_is_a_wall_that_lists_its_openings(lounge):
    for number, opening in enumerate(lounge.room.openings):
        (node,) = (node for _, node in lounge.graph.nodes(data=True) if number in node["openings"])
        assert node["name"] == opening.wall.name and node["id"] in opening.wall.surfaces
    assert lounge.graph.nodes[lounge.floor.id]["openings"] == ()
    copied = pickle.loads(pickle.dumps(lounge.graph))
    assert sorted(number for _, held in copied.nodes(data="openings") for number in held) == [0, 1]


def test_a_cropped_door_is_at_least_so_large_everywhere():
    scene = true_to_scale([DOOR], pose=looking(np.array([1.0, 1.5, 1.5]), 7, -12))
    (door,) = scene.room.openings
    assert door.cropped and door.width < 0.8 and "≥" in repr(door)
    assert (
        f"door ≥ {door.width:.1f} m" in scene.room.to_svg()
        and f"≥ {door.height:.2f} m" in scene.to_html().replace("\\u2265", "≥")
    )


def test_a_beam_is_no_wall():
    room = true_to_scale(walls=[((-2, 2.25, -0.9), (2, 2.6, -0.6))], pose=AHEAD).room
    assert [wall.name for wall in room.walls] == ["left wall", "far wall", "right wall"] and not room.openings
    assert room.floor.bounds[3] == pytest.approx(5.5, abs=0.1) and room.height == pytest.approx(2.6, abs=0.05)


def test_an_end_is_a_corner_only_where_the_graph_has_a_border(lounge):
    parsed, (left, far, *_) = lounge._parsed, lounge.room.walls
    fold = {(a, b) for a, b in parsed.borders if {a, b} <= {*left.surfaces, *far.surfaces}}
    borders = {pair: shared for pair, shared in parsed.borders.items() if pair not in fold}
    left, far, *_ = sceneparse.Scene(replace(parsed, borders=borders)).room.walls
    assert fold and not left.end_is_corner and not far.start_is_corner and far.end_is_corner


def test_no_wall_rests_on_a_surface_that_a_sensor_missed():
    parsed = true_to_scale(walls=[((-1.4, 0, -3), (0.6, 2.6, -2.3))], pose=AHEAD)._parsed
    guessed = np.abs(parsed.evidence.depth - 4.8) < 0.2
    guessed[:, : guessed.shape[1] // 4] = guessed[:, -guessed.shape[1] // 3 :] = False
    for measured, distance in ((np.ones_like(guessed), 4.8), (~guessed, 5.5)):
        evidence = replace(parsed.evidence, measured=measured.astype("f"))
        scene = sceneparse.Scene(replace(parsed, evidence=evidence))
        walls, survey = scene.room.walls, scene._interior.reading.survey
        offered = [
            line.offset for line in wall_lines(survey, survey.points)[0] if line.surfaces and line.normal[1]
        ]
        assert min(offered) == pytest.approx(distance, abs=0.1)
        assert min(wall.offset for wall in walls if "far" in wall.name) == pytest.approx(distance, abs=0.1)


@pytest.mark.parametrize("factor", [0.6, 0.9, 1.1, 1.7])
def test_a_new_scale_changes_lengths_and_nothing_else(factor, tmp_path):
    scene = sceneparse.parse("docs/room.jpg")
    room, changed = scene.room, scene.rescaled(ceiling_height=scene.room.height * factor)
    changed.save(tmp_path / "scene.json")
    for other in (changed, sceneparse.load(tmp_path / "scene.json"), sceneparse.decode(changed.cells)):
        assert other.room.height == pytest.approx(room.height * factor, rel=1e-4)
        assert other.room.floor.area == pytest.approx(room.floor.area * factor**2, rel=1e-4)
        assert [w.length for w in other.room.walls] == pytest.approx(
            [w.length * factor for w in room.walls], rel=1e-4
        )
        assert [(o.kind, o.wall.id) for o in other.room.openings] == [(o.kind, o.wall.id) for o in room.openings]
        assert [o.surfaces for o in other.objects] == [o.surfaces for o in scene.objects]
        sizes = [np.array([thing.box.size for thing in each.objects]) for each in (scene, other)]
        assert sizes[1] == pytest.approx(sizes[0] * factor, rel=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_floor_in_view_is_on_the_plan_at_any_scale(seed):
    parsed = furnished(seed).parse()._parsed
    for factor in np.random.default_rng(seed).uniform(0.7, 1.4, 8):
        scene = sceneparse.Scene(parsed.scaled(factor))
        assert scene.room.floor.is_valid and scene.room.floor.area > 0.8 * scene.floor.area


def test_the_dxf_is_in_metres_on_layers(lounge):
    drawing = ezdxf.read(io.StringIO(lounge.room.to_dxf()))
    assert drawing.units == ezdxf.units.M and not drawing.audit().has_errors and lounge.room.to_dxf().isascii()

    def on(layer):
        return [
            np.array(line.get_points("xy")) for line in drawing.modelspace().query(f'LWPOLYLINE[layer=="{layer}"]')
        ]

    assert np.array(on("WALLS")) == pytest.approx(np.array([[w.start, w.end] for w in lounge.room.walls]))
    assert shapely.Polygon(*on("FLOOR")).area == pytest.approx(lounge.room.floor.area)
    assert [np.ptp(band, axis=0).max() for band in on("DOORS") + on("WINDOWS")] == pytest.approx(
        [0.85, 1.4], abs=0.06
    )
    assert (
        len(drawing.modelspace().query("DIMENSION")) == len(lounge.room.walls) and on("UNSEEN") and on("FURNITURE")
    )


def test_a_leaning_scrap_near_the_floor_is_no_ceiling():
    parsed = true_to_scale([CABINET], pose=looking(np.array([1.0, 1.5, 1.5]), 22, -28))._parsed
    scrap = min((s for s in parsed.surfaces if s.role == "object"), key=lambda s: s.polygon.area)
    point, normal = (
        sceneparse.Scene(parsed).point_at(*scrap.polygon.centroid.coords[0]),
        unit(np.array([0, -0.5, 1])),
    )
    normal = normal @ parsed.camera.axes
    leaning = replace(scrap, role=sceneparse.Role.WALL, planar=True, normal=normal, offset=float(-normal @ point))
    surfaces = tuple(leaning if s is scrap else s for s in parsed.surfaces)
    assert "ceiling" not in {face.role for face in sceneparse.Scene(replace(parsed, surfaces=surfaces)).room.faces}


def test_a_room_ends_at_a_door_whose_lintel_is_above_the_photo():
    jambs = [("door", [((x, 0, -0.61), (x + 0.08, 2.05, -0.49))]) for x in (-0.48, 0.4)]
    partition = [((-2, 0, -0.6), (-0.4, 2.6, -0.5)), ((0.4, 0, -0.6), (2, 2.6, -0.5)), PARTITION[2]]
    room = true_to_scale(jambs, walls=partition, pose=looking(np.array([0, 1.4, 0.1]), 15, -10), fov=100).room
    assert room.floor.bounds[3] == pytest.approx(0.6, abs=0.12)


def test_a_shut_door_keeps_its_outline_beside_a_scrap_that_looks_like_a_leaf():
    post, pose = ((-2, 0, -1.0), (-1.5, 2.0, -0.9)), looking(np.array([0.2, 1.4, 0.2]), 55, -8)
    scene, shown = parse_room([("door", [*DOOR[1], post])], walls=[post], pose=pose)
    assert any(door.polygon.contains(shapely.Point(shown.pixel(-2, 1.2, -1.7))) for door in scene.room.openings)
