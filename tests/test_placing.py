"""Photos and videos with no poses."""

import gc
import io

import numpy as np
import pytest
from boxes.rooms import looking
from PIL import Image
from rooms import furnished, show
from tqdm import tqdm
from whole_rooms import EYE, FLOOR_AREA, FOV, QUICK, SIZE, K, images, pose_errors, room, turn, walk, write_video

import sceneparse
from sceneparse import InputError
from sceneparse.evidence.encoder import Encoder
from sceneparse.intake.view import PinholeView
from sceneparse.placing import video


def poses_of(views):
    return [view.pose for view in views]


@pytest.mark.parametrize(("reach", "way"), [(0.25, 1), (0.25, -1), (0, 1)])
def test_a_turn_through_an_unknown_lens(reach, way):
    views = turn(reach)[::way]
    scan = sceneparse.parse_room(images(views), camera_height=EYE[1])
    degrees, metres = pose_errors(scan.poses, poses_of(views))
    assert len(degrees) == 10 and degrees.max() < 2 and metres.max() < (0.12 if reach else 1e-6)
    assert scan.room.floor.area == pytest.approx(FLOOR_AREA, rel=0.12)
    assert scan.doubts == ()


def test_each_photo_of_a_turn_is_encoded_once(monkeypatch):
    encode, calls = Encoder.__call__, []
    monkeypatch.setattr(Encoder, "__call__", lambda *arguments: calls.append(1) or encode(*arguments))
    sceneparse.parse_room(images(turn()[:6]), **QUICK)
    assert len(calls) == 6


def test_no_evidence_waits_for_the_garbage_collector():
    gc.collect()
    before = sum(isinstance(own, PinholeView) for own in gc.get_objects())
    gc.disable()
    try:
        sceneparse.parse_room(images(turn()[:3]), **QUICK)
        assert sum(isinstance(own, PinholeView) for own in gc.get_objects()) == before
    finally:
        gc.enable()


def test_views_with_no_floor_say_so():
    views = [show(room(), looking(EYE, yaw, 35), FOV, SIZE) for yaw in (20, 40)]
    assert sceneparse.parse_room(images(views), **QUICK).doubts[-1].startswith("No floor")


def test_photos_that_are_all_stored_sideways():
    views = turn()[:5]
    scan = sceneparse.parse_room([np.rot90(image) for image in images(views)], **QUICK)
    quarter = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    assert np.abs(np.array(scan.poses)[:, 1, :3] - (poses_of(views) @ quarter)[:, 1, :3]).max() < 0.05


def test_strays_have_no_pose_and_are_named_without_their_folder(tmp_path):
    views, paths = turn(), []
    photos = images(views)
    photos[3:3], photos[8:8] = [furnished(4, SIZE).image], [np.full_like(photos[0], 190)]
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(path := tmp_path / f"view-{number}.png")
        paths.append(path)
    scan = sceneparse.parse_room(paths, **QUICK)
    assert [number for number, pose in enumerate(scan.poses) if pose is None] == [3, 8]
    assert [doubt.split()[0] for doubt in scan.doubts] == ["view-3.png", "view-8.png"]
    assert pose_errors([pose for pose in scan.poses if pose is not None], poses_of(views))[0].max() < 3


def test_photos_after_a_gap_are_not_placed():
    views = [turn()[number] for number in (0, 1, 2, 3, 6, 7)]
    scan = sceneparse.parse_room(images(views), **QUICK)
    assert [pose is not None for pose in scan.poses] == [True] * 4 + [False] * 2
    assert [doubt[:7] for doubt in scan.doubts[:2]] == ["Photo 4", "Photo 5"]


def test_photos_from_far_corners_are_placed_rightly_or_not_at_all():
    corners = (1.9, 2.3, 40), (-1.9, 2.3, -40), (-1.9, -1.5, -130), (1.9, -2.3, 140)
    views = [show(room(), looking(np.array([x, 1.5, z]), yaw, -10), FOV, SIZE) for x, z, yaw in corners]
    scan = sceneparse.parse_room(images(views), **QUICK)
    degrees, metres = pose_errors(scan.poses, poses_of(views))
    assert degrees.max() < 5 and metres.max() < 0.4
    assert sum("could not be placed" in doubt for doubt in scan.doubts) == 4 - len(degrees)


@pytest.mark.parametrize("measured", [False, True])
def test_a_walk(measured):
    depth = [view.truth.depth for view in walk()] if measured else None
    scan = sceneparse.parse_room(iter(images(walk())), intrinsics=K, depth=depth, **QUICK)
    degrees, metres = pose_errors(scan.poses, poses_of(walk()))
    assert len(degrees) == 8 and degrees.max() < 2 and metres.max() < (0.04 if measured else 0.2)


def test_progress_is_shown_on_request(capsys):
    sceneparse.parse_room(images(turn()[:2]), **QUICK)
    assert capsys.readouterr().err == ""
    sceneparse.parse_room(images(turn()[:2]), progress=True, **QUICK)
    assert {"matching:", "parsing:"} <= set(capsys.readouterr().err.split())


def test_one_photo_is_a_scan_of_one_view(photo):
    scan = sceneparse.parse_room(io.BytesIO(photo.read_bytes()), **QUICK)
    assert len(scan.poses) == 1 and scan.floor and scan.doubts == ()
    assert sceneparse.parse_room(np.full((300, 400, 3), 128, np.uint8), **QUICK).doubts


def test_depth_that_one_picture_contradicts_costs_only_that_photo():
    depths = [view.truth.depth * (0.1 if number == 2 else 1) for number, view in enumerate(walk()[:4])]
    options = {"intrinsics": K, "poses": poses_of(walk()[:4])} | QUICK
    scan = sceneparse.parse_room(images(walk()[:4]), depth=depths, **options)
    assert [pose is None for pose in scan.poses] == [False, False, True, False]
    assert scan.doubts[0].startswith("Photo 2 was left out: depth")
    with pytest.raises(InputError, match="depth"):
        sceneparse.parse_room(images(walk()[:4]), depth=[view.truth.depth / 10 for view in walk()[:4]], **options)


def test_bad_input_is_named(photo, tmp_path):
    for photos, options, cause in (
        ([], {}, "no photos"),
        (tmp_path, {}, "a folder"),
        ([photo, tmp_path / "gone.jpg"], {}, "gone.jpg: No such file"),
        ([photo, b"text"], {}, "not an image"),
        (7, {}, "expected a path"),
        ([photo, photo], {"depth": [None]}, "1 depth maps for 2 photos"),
        ([photo, photo], {"depth": np.ones((36, 48))}, "must be a list"),
        ([photo, photo], {"fov": 400}, "room.jpg: fov"),
        (photo, {"camera_height": -1}, "camera_height"),
    ):
        with pytest.raises(InputError, match=cause):
            sceneparse.parse_room(photos, **options)


def picked(path):
    return video.sharp_frames(path, 1, tqdm(disable=True))


def test_a_phones_video_of_a_turn(tmp_path):
    yaws, blurred = np.arange(0, 370, 4), [number for number in range(93) if number % 3]
    path = write_video(tmp_path / "turn.mp4", yaws, blurred, sideways=True)
    stills = picked(path)
    numbers = [still.number for still in stills.picked]
    assert stills.size == SIZE and set(numbers).isdisjoint(blurred)
    assert 12 <= np.diff(yaws[numbers]).min() <= np.diff(yaws[numbers]).max() <= 40
    scan = sceneparse.parse_room(path, camera_height=EYE[1], **QUICK)
    degrees, _ = pose_errors(scan.poses, [looking(EYE, yaw, -8) for yaw in yaws[numbers]])
    assert len(degrees) == len(numbers) and degrees.max() < 2
    assert scan.room.floor.area == pytest.approx(FLOOR_AREA, rel=0.15)
    with pytest.raises(InputError, match=r"video.*parse_room"):
        sceneparse.parse(path)


def test_a_shaking_hand_gives_one_frame(tmp_path):
    assert len(picked(write_video(tmp_path / "still.mp4", np.random.default_rng(0).normal(0, 1, 40))).picked) == 1


def test_a_video_takes_a_pose_for_each_of_its_frames(tmp_path):
    poses = [looking(EYE, yaw, -8) for yaw in range(0, 100, 4)]
    path = write_video(tmp_path / "turn.mp4", range(0, 100, 4))
    scan = sceneparse.parse_room(path, poses=poses, intrinsics=K, **QUICK)
    assert pose_errors(scan.poses, [poses[still.number] for still in picked(path).picked])[0].max() < 1e-3


def test_the_part_of_a_video_past_the_limit_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MOST_FRAMES", 2)
    (doubt,) = picked(write_video(tmp_path / "turn.mp4", range(0, 160, 4))).doubts
    assert "of the video's 4 seconds" in doubt and "limit" in doubt


def test_a_video_that_was_cut_short(tmp_path):
    path = write_video(tmp_path / "turn.mp4", range(5))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"turn\.mp4: no frame"):
        sceneparse.parse_room(path)
