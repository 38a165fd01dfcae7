"""Input that the photo contradicts is refused, and a picture that is not one room is doubted, with the cause."""

import cv2
import numpy as np
import pytest
from boxes.rooms import looking
from PIL import Image
from rooms import box, furnished, show, with_solids

import sceneparse
from sceneparse import InputError, Settings
from sceneparse.cli import main
from sceneparse.core.geometry import project
from sceneparse.core.records import DOUBTFUL
from sceneparse.learn.dataset import Frame
from sceneparse.photo.depth import checked_depth


def assert_doubted(scene, cause):
    assert scene.reliability < DOUBTFUL and any(cause in doubt for doubt in scene.doubts), scene.doubts


def test_a_plain_room_raises_no_doubt(predicted):
    assert predicted.doubts == () and DOUBTFUL < predicted.reliability < 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda z: z / 10, "centimetres"),
        (lambda z: z * 5, "5000"),
        (lambda z: z * 8, "8000"),
        (lambda z: 4 / z, "inverse"),
        (lambda z: z[::-1, ::-1], "180 degrees"),
        (lambda z: z[:, ::-1], "mirrored"),
        (np.rot90, "quarter turn"),
        (lambda z: cv2.resize(np.random.default_rng(0).uniform(1, 6, (6, 8)), (480, 360)), "another frame"),
    ],
)
def test_depth_that_contradicts_the_photo_is_refused(room, spoil, cause):
    with pytest.raises(InputError, match=cause):
        sceneparse.parse(room.image, intrinsics=room.K, depth=spoil(room.truth.depth))


def test_depth_that_fits_poorly_is_doubted_and_still_parsed(room, monkeypatch):
    monkeypatch.setattr("sceneparse.intake.depth_check.mismatch", lambda *_: 0.8)
    assert_doubted(sceneparse.parse(room.image, intrinsics=room.K, depth=room.truth.depth), "not registered")


@pytest.mark.parametrize("says_so", [{"settings": Settings(check_inputs=False)}, {"camera_height": 0.15}])
def test_a_dolls_house_is_believed_if_the_caller_says_so(room, says_so):
    scene = sceneparse.parse(room.image, intrinsics=room.K, depth=room.truth.depth / 10, **says_so)
    assert scene.camera.height == pytest.approx(0.15, rel=0.02) and not scene.doubts


def test_65535_marks_missing_depth_in_files_arrays_and_training(tmp_path):
    stored = np.full((30, 40), 2000, np.uint16)
    stored[:10] = 65535
    Image.fromarray(stored).save(path := tmp_path / "a.depth.png")
    for metres in (
        checked_depth(path, (40, 30)),
        checked_depth(stored / 1000, (40, 30)),
        Frame(tmp_path, "a", np.eye(3), "g").depth(),
    ):
        assert np.array_equal(metres, np.where(stored == 2000, 2, 0))


@pytest.mark.parametrize("scale", [0.5, 2])
def test_intrinsics_of_another_resolution_are_refused(room, scale):
    with pytest.raises(InputError, match=f"about {480 * scale:.0f}x|about {480 * scale - scale + 1:.0f}x"):
        sceneparse.parse(room.image, intrinsics=np.diag([scale, scale, 1]) @ room.K)


def test_the_true_intrinsics_of_a_corner_crop_are_not(room):
    K = room.K - np.outer([120, 90, 0], [0, 0, 1])
    assert not any("intrinsics" in doubt for doubt in sceneparse.parse(room.image[90:, 120:], intrinsics=K).doubts)


def test_gravity_with_the_wrong_sign(room):
    assert_doubted(sceneparse.parse(room.image, up=-room.pose[1, :3]), "against gravity")


@pytest.mark.parametrize("gutter", [0, 3])
def test_a_collage(gutter):
    panels = [
        np.pad(furnished(seed).image, [(gutter,) * 2] * 2 + [(0, 0)], constant_values=255) for seed in range(4)
    ]
    assert_doubted(sceneparse.parse(np.vstack([np.hstack(panels[:2]), np.hstack(panels[2:])])), "collage")


def test_a_stitched_panorama():
    wide = show(
        with_solids(box((-1, 0, -1.7), (0.2, 0.8, -1))), looking(np.array([0.5, 1.3, 0]), 22, 0), 130, (1300, 1300)
    )
    angle, height = np.meshgrid(np.linspace(-1.1, 1.1, 640), np.linspace(-0.76, 0.76, 440))
    places = project(wide.K, np.dstack([np.sin(angle), height, np.cos(angle)])).astype("f")
    assert_doubted(sceneparse.parse(cv2.remap(wide.image, places, None, cv2.INTER_LINEAR)), "panorama")


def test_open_sky_over_foliage(room):
    image = room.image.copy()
    image[:90] = 120, 170, 235
    leaves = cv2.resize(np.random.default_rng(0).uniform(0.3, 1, (20, 80)), (480, 120))
    image[240:] = leaves[..., None] * [90, 150, 50]
    assert_doubted(sceneparse.parse(image), "outdoor")


def test_the_command_prints_doubts_and_prints_them_again_when_it_skips(photo, tmp_path, capsys):
    for _ in range(2):
        assert main(["parse", str(photo), "-o", str(tmp_path), "--up", "0", "9.8", "-1e-1"]) == 0
        assert "against gravity" in capsys.readouterr().err
