import pickle

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from furnished import parse_room
from rendered_scans import (
    ASKEW,
    PERSON,
    THINGS,
    TURN,
    WALK,
    at_height,
    in_truth,
    measured,
    scanned,
    shell_errors,
    to_truth,
    turn_of_wrong_scales,
    walk_of_wrong_scales,
    walk_with_depth,
)  # fmt: skip
from trimesh import transform_points

import sceneparse
from sceneparse.core.geometry import resized
from sceneparse.scan import fusion
from sceneparse.scan.matching import features_of, matched
from sceneparse.scan.merging import merge_nodes
from sceneparse.scan.nodes import Node, Nodes
from sceneparse.scan.shapes import Shape


@pytest.fixture(scope="module")
def walked():
    return scanned(walk_with_depth(), [ASKEW @ pose for pose in WALK])


@pytest.fixture(scope="module")
def turned():
    return scanned(turn_of_wrong_scales(), TURN)


def owners(scan):
    return {sighting: surface.id for surface in scan.surfaces for sighting in surface.sightings}


def assert_one_node_on_each_plane(scan, poses, metres):
    errors = shell_errors(scan, poses)
    assert [len(own) for own in errors] == [1] * 6 and np.max(errors) < metres


def test_each_plane_of_the_room_is_one_node(walked):
    assert_one_node_on_each_plane(walked, WALK, 0.02)
    assert walked.floor.offset == 0 and walked.floor.facing == "up" and walked.doubts == ()
    assert sorted(wall.length for wall in walked.room.walls) == pytest.approx([4, 4, 6, 6], abs=0.06)
    assert walked.room.height == pytest.approx(2.6, abs=0.03) and walked.scale_error < 0.03


def test_given_poses_are_kept_up_to_one_rigid_change(walked):
    assert np.allclose([to_truth(walked, WALK) @ pose for pose in walked.poses], WALK, atol=1e-9)
    assert [pose[1, 3] for pose in walked.poses] == pytest.approx([pose[1, 3] for pose in WALK], abs=0.02)
    assert np.allclose(walked.poses[0][::2, 3][:2], 0) and walked.poses[0][2, 2] < -0.7


def test_sightings_name_surfaces_that_lie_on_their_node(walked):
    owner, scenes = owners(walked), walk_with_depth()
    assert len(owner) == sum(len(surface.sightings) for surface in walked.surfaces)
    misses = []
    for number, (scene, pose) in enumerate(zip(scenes, walked.poses, strict=True)):
        depth = resized(scene.evidence.depth, scene.size)
        for surface in (s for s in scene.surfaces if s.planar and s.polygon.area > 0.02 * depth.size):
            node, (rows, columns) = (
                walked.surfaces[owner[number, surface.id]],
                np.nonzero(scene.labels == surface.id),
            )
            points = scene.camera.rays(np.column_stack([columns, rows])) * depth[rows, columns, None]
            if np.median(np.abs(points @ surface.normal + surface.offset)) < 0.02:  # a parse may lump two planes
                misses.append(np.median(np.abs(transform_points(points, pose) @ node.normal + node.offset)))
    assert len(misses) > 60 and max(misses) < 0.05


def test_each_thing_is_one_object_with_its_box(walked):
    assert sorted(thing.category for thing in walked.objects) == ["cabinet", "sofa", "table"]
    for thing in walked.objects:
        ends, corners = np.vstack(dict(THINGS)[thing.category]), in_truth(walked, WALK, thing.box.corners())
        assert np.abs([corners.min(0) - ends.min(0), corners.max(0) - ends.max(0)]).max() < 0.15
        assert walked.objects[thing.id] is thing and thing in walked.objects and thing.support == walked.floor.id


def test_borders_keep_their_kinds(walked):
    walls = [surface.id for surface in walked.surfaces if surface.role == "wall"]
    ring = walked.graph.subgraph(walls)
    assert dict(ring.degree) == dict.fromkeys(walls, 2) and {k for *_, k in ring.edges(data="kind")} == {"concave"}
    top = max((s for s in walked.surfaces if s.name == "table top"), key=lambda surface: surface.area).id
    edge = walked.graph.edges[top, walked.floor.id]
    assert (edge["kind"], edge["front"], edge["touches"]) == ("occluding", top, False)


@pytest.mark.parametrize("scenes", [walk_with_depth, walk_of_wrong_scales])
def test_ids_last_and_the_older_stays(scenes):
    scan, before, things = sceneparse.Scan(), {}, {}
    for scene, pose in zip(scenes(), WALK, strict=True):
        scan.add(scene, pose)
        now = owners(scan)
        assert all(now[seen] <= node for seen, node in before.items() if seen in now)
        assert len(before.keys() - now.keys()) <= 2
        assert all(now[seen] == node for seen, node in before.items() if node in scan.surfaces)
        before = now
        for thing in scan.objects:  # it has its own id, or that of an older object that it proved to be
            earlier = {things[number] for number in thing.surfaces if number in things}
            assert thing.id == min(earlier, default=thing.id)
        things = {number: thing.id for thing in scan.objects for number in thing.surfaces}
    unread = scanned(scenes(), WALK)
    assert owners(unread) == before and np.array_equal(unread.poses, scan.poses)


def test_what_was_read_stays_as_it_was():
    scan = scanned(walk_with_depth()[:2], WALK[:2])
    room, graph = scan.room, scan.graph
    scanned(walk_with_depth()[2:6], WALK[2:6], scan)
    alone = scanned(walk_with_depth()[:2], WALK[:2])
    assert room.free_floor.equals(alone.room.free_floor) and list(graph) == list(alone.graph)
    assert scan.room.floor.area > room.floor.area


@pytest.mark.parametrize("with_depth", [True, False])
@pytest.mark.parametrize("stays", [1, 6])
def test_a_person_who_walked_past_is_dropped(with_depth, stays):
    def frame(things):
        return measured(things, WALK[0]) if with_depth else parse_room(things, pose=WALK[0])[0]

    scan = scanned([frame((*THINGS, PERSON))] * stays, [WALK[0]] * stays)
    before = {thing.id: thing.category for thing in scan.objects}
    scanned([frame(THINGS)] * (stays + 1), [WALK[0]] * (stays + 1), scan)
    assert "person" in before.values() and sorted(o.category for o in scan.objects) == ["cabinet", "table"]
    assert all(before[thing.id] == thing.category for thing in scan.objects)
    points = in_truth(scan, WALK, scan.to_point_cloud().vertices)
    assert not (np.abs(points - (-1, 1, -1.45)) < (0.3, 0.6, 0.3)).all(1).any()
    assert np.linalg.norm(points - (-1.75, 1.3, -3), axis=1).min() < 0.1  # the wall that they hid


def test_a_thing_that_is_brought_in_appears():
    scan = scanned(walk_with_depth()[:3], WALK[:3])
    scanned([measured((*THINGS, PERSON), WALK[0])] * 3, [WALK[0]] * 3, scan)
    assert "person" in [thing.category for thing in scan.objects]


def test_poses_fix_the_scale():
    scan = scanned(walk_of_wrong_scales(), [ASKEW @ pose for pose in WALK])
    assert_one_node_on_each_plane(scan, WALK, 0.1)
    assert scan.poses[0][1, 3] == pytest.approx(WALK[0][1, 3], abs=0.05) and scan.scale_error < 0.05


def test_frames_from_before_the_camera_moved_are_corrected_later():
    scenes = walk_of_wrong_scales()
    scan = scanned([scenes[0]] * 4, [WALK[0]] * 4)
    assert scan.poses[0][1, 3] > 1.2 * WALK[0][1, 3] and scan.scale_error > 0.05
    assert scanned(scenes[1:5], WALK[1:5], scan).poses[0][1, 3] == pytest.approx(WALK[0][1, 3], abs=0.08)


@pytest.mark.parametrize("metre", [0.02, 40])
def test_the_scenes_set_the_scale_of_poses_that_have_none(metre):
    poses = np.array(WALK)
    poses[:, :3, 3] *= metre
    scan = scanned(walk_with_depth(), poses, sceneparse.Scan._started(metric=False))
    assert_one_node_on_each_plane(scan, WALK, 0.12)


def test_a_frame_with_no_floor_gets_its_height_from_the_map():
    upward = looking(WALK[1][:3, 3], 20, 30)
    scene = at_height(parse_room(THINGS, pose=upward)[0], 0.8)
    scan = scanned([*walk_of_wrong_scales()[:4], scene], [*WALK[:4], upward])
    assert scene.floor is None and scan.poses[-1][1, 3] == pytest.approx(upward[1, 3], abs=0.08)
    assert scan.room.height == pytest.approx(2.6, abs=0.12)


def test_a_turn_has_one_scale_and_says_that_it_is_a_guess(turned):
    assert turned.scale_error >= 0.1
    scan = turned.rescaled(camera_height=1.5)
    assert_one_node_on_each_plane(scan, TURN, 0.08)
    assert [thing.category for thing in scan.objects].count("sofa") == 1
    assert sum(len({n for n, _ in s.sightings}) > 1 for s in scan.surfaces if s.object is not None) > 1
    assert scan.room.floor.area == pytest.approx(24, rel=0.04) and scan.scale_error < 0.05


def test_scenes_that_were_told_the_cameras_height_keep_it():
    scan = scanned([s.rescaled(camera_height=1.1) if s.floor else s for s in turn_of_wrong_scales()], TURN)
    assert scan.poses[3][1, 3] == pytest.approx(1.1, abs=0.02)


def test_views_of_one_photo_share_a_pose():
    scan = sceneparse.Scan._started(camera_height=1.5)
    turns = [TURN[0][:3, :3].T @ pose[:3, :3] for pose in TURN]
    scan._add_views(list(zip(turn_of_wrong_scales(), turns, strict=True)), np.eye(4))
    assert len(scan.poses) == 1 and {photo for photo, _ in owners(scan)} == {0}
    assert len(owners(scan)) == sum(len(surface.sightings) for surface in scan.surfaces)
    assert_one_node_on_each_plane(scan, TURN, 0.08)


def test_rescaling_changes_lengths_and_nothing_else(turned):
    wall, height = turned.room.walls[0], turned.room.height
    for scan in (
        turned.rescaled(length=2 * wall.length, between=(wall.start, wall.end)),
        turned.rescaled(length=2, between=((0, 0, 0), (0, 1, 0))),
        turned.rescaled(ceiling_height=9).rescaled(ceiling_height=2 * height),
    ):
        assert scan.room.floor.area == pytest.approx(4 * turned.room.floor.area)
        assert [s.offset for s in scan.surfaces] == pytest.approx([2 * s.offset for s in turned.surfaces])
        assert np.allclose([o.box.size for o in scan.objects], [2 * o.box.size for o in turned.objects])
        assert np.allclose(scan.to_point_cloud().bounds, 2 * turned.to_point_cloud().bounds)
    scan.add(turn_of_wrong_scales()[0], TURN[0])
    assert scan.room.height == pytest.approx(2 * height, rel=0.02) and len(turned.poses) == len(TURN)
    for bad in ({}, {"length": 1}, {"camera_height": -1}, {"length": 1, "between": ((0, 0), (0, 0))}):
        with pytest.raises(sceneparse.InputError):
            turned.rescaled(**bad)


@pytest.mark.parametrize("scenes", [walk_with_depth, walk_of_wrong_scales])
def test_the_free_floor_is_clear_and_most_of_what_is(scenes):
    scan = scanned(scenes(), WALK)
    free = shapely.transform(
        scan.room.free_floor, lambda p: in_truth(scan, WALK, p @ [[1, 0, 0], [0, 0, -1]])[:, ::2]
    )
    boxes = shapely.union_all([shapely.box(*low[::2], *high[::2]) for _, own in THINGS for low, high in own])
    clear = shapely.box(-2, -3, 2, 3).difference(boxes)
    assert free.difference(clear).area < 0.05 and free.area > 0.6 * clear.area


def test_memory_grows_with_the_room_and_not_with_the_frames():
    scenes = walk_of_wrong_scales()
    scan = scanned(scenes * 2, WALK * 2)
    sizes = len(scan._fusion.keyframes), len(scan.graph), len(pickle.dumps(scan))
    scanned(scenes * 3, WALK * 3, scan)
    assert len(scan._fusion.keyframes) <= sizes[0] + 2 and len(scan.graph) <= sizes[1] + 2
    assert len(pickle.dumps(scan)) < 1.15 * sizes[2] and len(scan._fusion.ties) <= 20 * len(scan._fusion.keyframes)


def test_the_room_outlives_the_keyframes_that_are_let_go(monkeypatch):
    monkeypatch.setattr(fusion, "MOST_KEYFRAMES", 8)
    scan = scanned(walk_with_depth(), WALK)
    assert len(scan._fusion.keyframes) == 8 and {n for n, _ in scan.floor.sightings} == set(range(len(WALK)))
    assert_one_node_on_each_plane(scan, WALK, 0.02)


def test_a_scan_that_cannot_hold_all_says_so(monkeypatch):
    monkeypatch.setattr(fusion, "MOST_KEYFRAMES", 2)
    assert "let go" in scanned(turn_of_wrong_scales()[::2], TURN[::2]).doubts[0]


@pytest.mark.parametrize("seed", range(4))
def test_frames_that_contradict_each_other_still_give_a_sound_scan(seed):
    random, scenes = np.random.default_rng(seed), [*walk_with_depth(), *walk_of_wrong_scales()]
    poses = [looking(random.normal(0, 10.0 ** (seed - 2), 3), *random.normal(0, 15 * seed, 3)) for _ in range(6)]
    scan = scanned([scenes[row] for row in random.integers(len(scenes), size=6)], poses)
    assert np.allclose([to_truth(scan, poses) @ pose for pose in scan.poses], poses)
    assert all(np.isfinite([*s.normal, s.offset, s.area, *s.centre]).all() for s in scan.surfaces)
    assert all(scan.surfaces[number].object == thing.id for thing in scan.objects for number in thing.surfaces)
    assert np.isfinite(scan.to_mesh(complete=seed % 2).bounds).all() and scan.room.free_floor.is_valid


@pytest.mark.parametrize(("height", "merges"), [(0.45, False), (0.01, True)])
def test_a_tilted_top_whose_plane_runs_through_the_floor_is_not_floor(height, merges):
    def shape(weight, centre, normal, role):
        sums = weight * np.array([1, *centre, *normal, 1, 2, 1, 1, *(own == role for own in sceneparse.Role)])
        return Shape(np.tile(sums, 2))

    tilt = np.arctan2(height, 3)
    shapes = {
        0: shape(5, (0, 0, 0), (0, 0, 1), "floor"),
        1: shape(0.02, (3, 0, height), (-np.sin(tilt), 0, np.cos(tilt)), "object"),
    }
    nodes = Nodes({number: Node(number, [(0, number)]) for number in shapes})
    nodes.votes(0, 1)
    assert merge_nodes(nodes, shapes, [1]) == ({1: 0} if merges else {})


def test_a_lost_pose_skips_its_frame():
    scenes = walk_with_depth()[:4]
    scan = scanned(scenes, [np.full((4, 4), -np.inf), WALK[1], None, WALK[3]])
    assert [pose is None for pose in scan.poses] == [True, False, True, False] and "0, 2" in scan.doubts[0]
    assert {number for number, _ in owners(scan)} == {1, 3}


@pytest.mark.parametrize(
    ("pose", "words"),
    [(np.eye(3), "4x4"), ("pose", "4x4"), (WALK[1].T, "transposed"), (np.diag([2, 2, 2, 1]), "scales"),
     (np.diag([1, -1, 1, 1]), "mirrors")],
)  # fmt: skip
def test_a_bad_pose_is_refused_and_changes_nothing(pose, words):
    scan = scanned(walk_with_depth()[:1], WALK[:1])
    before = scan.to_json()
    with pytest.raises(sceneparse.InputError, match=words):
        scan.add(walk_with_depth()[1], pose)
    assert scan.to_json() == before


def test_an_empty_scan_says_so():
    scan = scanned(walk_with_depth()[:1], [None])
    assert (len(scan.graph), len(scan.surfaces), len(scan.objects), scan.floor) == (0, 0, 0, None)
    for read in (lambda: scan.room, scan.to_mesh, scan.to_graphviz):
        with pytest.raises(sceneparse.InputError, match="empty"):
            read()
    with pytest.raises(sceneparse.InputError, match="Scene"):
        scan.add("photo.jpg", np.eye(4))


@pytest.mark.parametrize("pitch", [88, 0, -88])
@pytest.mark.parametrize("without", [(), ("instances", "classes", "depth", "roles", "edges", "bare")])
def test_one_bare_plane_is_a_scan_too(pitch, without):
    pose = looking(np.array([0, 1.5, -2]), 0, pitch)
    scene = parse_room(pose=pose, fov=40, without=without)[0]
    scan = scanned([scene, sceneparse.Scene(scene._parsed)], [pose, pose])
    assert len(scan.graph) == 1 and np.isfinite(scan.poses).all() and scan.room.to_svg()
    assert scan.to_mesh(complete=False).geometry and scan.to_mesh(complete=True).geometry


def test_matches_follow_a_shift_of_the_picture():
    picture = walk_with_depth()[0].image
    a, b = features_of(picture[:, 30:]), features_of(picture[7:, :-30])
    pairs = matched(a, b)
    shifts = b.pixels[pairs[:, 1]] - a.pixels[pairs[:, 0]]
    assert len(pairs) > 30 and (np.abs(shifts - (30, -7)).max(1) < 1).mean() > 0.85
    assert matched(a, features_of(np.zeros((40, 40, 3), np.uint8))).shape == (0, 2)
