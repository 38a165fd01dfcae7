"""Poses as people have them, and their mistakes."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from whole_rooms import QUICK, K, images, pose_errors, walk

import sceneparse
from sceneparse import InputError, Settings, Shot
from sceneparse.placing.pairing import natural_order, partners
from sceneparse.placing.pose_check import check_poses, seen_motions
from sceneparse.placing.poses import poses_for
from sceneparse.placing.roll import Parser, Roll

OPENGL, Y_UP = np.diag([1, -1, -1, 1]), np.diag([1, -1, 1, 1])


def random_poses(count, seed=0):
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.random(count, rng=seed).as_matrix()
    poses[:, :3, 3] = np.random.default_rng(seed).normal(size=(count, 3))
    return poses


def true_poses():
    """In a world that is turned any way."""
    return random_poses(1, 5) @ [view.pose for view in walk()]


def stretched(poses, factor):
    return poses * np.where(np.arange(16).reshape(4, 4) % 4 == 3, [[factor]] * 3 + [[1]], 1)


def tum(poses, times, gap=" "):
    rows = (
        [time, *pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
        for time, pose in zip(times, poses, strict=True)
    )
    return "".join(gap.join(f"{value:.7f}" for value in row) + "\n" for row in rows)


def paths(*names):
    return [Path(name) for name in names]


@cache
def glimpses():
    roll = Roll(
        [Shot(image, K) for image in images(walk())], "01234567", Parser("quick", "network", None, Settings())
    )
    return [roll.glimpse(number) for number in range(8)]


def check(poses, metric=True):
    check_poses(list(poses), seen_motions(list(poses), glimpses().__getitem__)[0], metric)


def w_first(poses):
    wrong = poses.copy()
    wrong[:, :3, :3] = Rotation.from_quat(
        Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=True)
    ).as_matrix()
    return wrong


@pytest.mark.parametrize(
    ("spoiled", "cure"),
    [
        (np.linalg.inv, "to map the world to the camera: invert each. "),
        (lambda poses: poses @ OPENGL, r"seem to use OpenGL[^;]*$"),
        (lambda poses: np.linalg.inv(poses @ OPENGL), "invert each; and to use OpenGL"),
        (lambda poses: Y_UP @ poses @ Y_UP, "seem to be left-handed"),
        (w_first, "put w last"),
        (lambda poses: stretched(poses, 1000), "seem to be in millimetres"),
        (lambda poses: stretched(poses, 100), "seem to be in centimetres"),
        (lambda poses: stretched(poses, 5), "metric_poses=False"),
        (lambda poses: np.linalg.inv(stretched(poses, 1000)), "invert each; and to be in millimetres"),
        (lambda poses: [*poses[1:], None], "off by a frame: photo i goes with pose i-1"),
        (lambda poses: [None, *poses[:-1]], r"off by a frame: photo i goes with pose i\+1"),
        (lambda poses: random_poses(8), "do not move as they say"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(spoiled, cure):
    with pytest.raises(InputError, match=cure):
        check(spoiled(true_poses()))


@pytest.mark.parametrize("seed", range(5))
def test_poses_with_a_trackers_noise_pass(seed):
    poses, random = true_poses(), np.random.default_rng(seed)
    poses[:, :3, :3] @= Rotation.from_rotvec(random.normal(0, 0.01, (8, 3))).as_matrix()
    poses[:, :3, 3] += random.normal(0, 0.02, (8, 3))
    check(poses)
    check(stretched(poses, 37), metric=False)


def test_given_poses_are_kept_and_a_lost_one_skips_its_photo():
    poses = true_poses()
    poses[2], poses[5] = np.nan, -np.inf
    scan = sceneparse.parse_room(images(walk()), poses=poses, **QUICK)
    degrees, metres = pose_errors(scan.poses, true_poses())
    assert scan.poses[2] is scan.poses[5] is None and len(degrees) == 6
    assert degrees.max() < 1e-4 and metres.max() < 1e-6
    assert scan.doubts == ("Left out for want of a pose: Photo 2, Photo 5.",)
    assert scan.poses[0][1, 3] == pytest.approx(1.4, abs=0.1)


def test_the_pictures_give_poses_of_unknown_scale_their_metres():
    scan = sceneparse.parse_room(
        images(walk()), poses=stretched(true_poses(), 9), metric_poses=False, fov=75, **QUICK
    )
    assert pose_errors(scan.poses, true_poses())[1].max() < 0.2
    assert scan.scale_error > 0.04


def test_the_check_can_be_overruled():
    photos, poses = images(walk()[:5]), true_poses()[:5] @ OPENGL
    with pytest.raises(InputError, match="OpenGL"):
        sceneparse.parse_room(photos, poses=poses, **QUICK)
    settings = Settings(check_inputs=False)
    assert len(sceneparse.parse_room(photos, poses=poses, detail="quick", settings=settings).poses) == 5


@pytest.mark.parametrize(
    ("poses", "cause"),
    [
        (random_poses(3), "3 poses for 2 photos"),
        (random_poses(2).swapaxes(1, 2), "transpose"),
        (random_poses(2) @ np.diag([2, 2, 2, 1]), "no rotation"),
        (random_poses(2) @ Y_UP, "mirror"),
        (np.ones((2, 7)), r"shape \(7,\)"),
        (3, "4x4"),
        ("missing.txt", "missing.txt: No such file"),
    ],
)
def test_what_is_no_pose(poses, cause):
    with pytest.raises(InputError, match=cause):
        poses_for(poses, [None, None])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("heading", "gap"), [("# ground truth\n\n", " "), ("", "\t"), ("timestamp,x,y\n", ", ")])
def test_a_trajectory_with_a_line_for_each_photo(tmp_path, encoding, heading, gap):
    poses = random_poses(3)
    (path := tmp_path / "poses.txt").write_text(heading + tum(poses, [0, 1, 2], gap), encoding, newline="\r\n")
    for photos in ([None] * 3, paths("a.jpg", "b.jpg", "c.jpg"), paths("1.jpg", "2.jpg", "3.jpg")):
        assert np.allclose(poses_for(path, photos), poses, atol=1e-5)


@pytest.mark.parametrize("form", ["{:.6f}.png", "{:.0f}.png"])
def test_photos_that_are_named_by_time_get_the_pose_of_their_moment(tmp_path, form):
    def at(time):
        pose = np.eye(4)
        pose[:3, :3], pose[0, 3] = Rotation.from_rotvec([0, time, 0]).as_matrix(), 2 * time
        return pose

    start, times, unit = 1305031100, [*np.arange(0, 1, 0.1), 2, 2.1], 1 if "6" in form else 1e9
    (path := tmp_path / "poses.txt").write_text(tum(map(at, times), np.add(start, times)))
    found = poses_for(path, paths(*(form.format((start + time) * unit) for time in (0.2, 0.43, 1.5, 2.11, 9))))
    assert np.allclose(found[:2], [at(0.2), at(0.43)], atol=1e-4) and np.allclose(found[3], at(2.1), atol=1e-4)
    assert found[2] is found[4] is None


def test_a_trajectory_whose_times_are_frame_numbers(tmp_path):
    (path := tmp_path / "poses.txt").write_text(tum(poses := random_poses(30), range(30)))
    assert np.allclose(poses_for(path, paths("f010.jpg", "f020.jpg")), poses[[10, 20]], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no pose"),
        ("0 1 2 3 0 0 0 1\n1 1 2 3 0 0 1\n", "line 2 holds 7"),
        ("0 1,5 2,5 3,5 0 0 0 1\n", "decimal points"),
        ("0 0 0 0 1 4 5 6\n", "no unit quaternion"),
        ("0 1 2 3 0 0 0 1\nend\n", "line 2 is not a row of numbers"),
    ],
)
def test_a_broken_trajectory(tmp_path, text, cause):
    (path := tmp_path / "poses.txt").write_text(text)
    with pytest.raises(InputError, match=f"poses.txt: .*{cause}"):
        poses_for(path, [None, None])


@pytest.mark.parametrize(
    ("photo", "pose"),
    [("{}.jpg", "{}.txt"), ("frame-{:06}.color.png", "frame-{:06}.pose.txt"), ("rgb_{:03}.jpg", "T{}.txt")],
)
def test_a_folder_of_matrices(tmp_path, photo, pose):
    poses = random_poses(12)
    poses[3] = -np.inf
    for number in set(range(12)) - {7}:
        np.savetxt(tmp_path / pose.format(number), poses[number])
    np.savetxt(tmp_path / "intrinsics.txt", K)
    found = poses_for(tmp_path, paths(*map(photo.format, (2, 3, 7, 10))))
    assert np.allclose(found[::3], poses[[2, 10]]) and found[1] is found[2] is None


def test_files_go_by_their_numbers():
    assert sorted(paths("10.jpg", "9.5.jpg", "9.25.jpg", "9.jpg"), key=natural_order) == paths(
        "9.jpg", "9.25.jpg", "9.5.jpg", "10.jpg"
    )
    depths = paths("100.010.png", "100.045.png")
    assert partners(paths("100.040.png", "100.200.png", "hall.png"), depths) == [depths[1], None, None]
