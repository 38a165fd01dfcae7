"""Input that the photo contradicts is refused, and a picture that is not one room is doubted, with the cause."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from boxes.rooms import looking
from PIL import Image
from rooms import CORNER_POSE, box, furnished, show, with_solids
from scipy.spatial.transform import Rotation
from sklearn.datasets import load_sample_image

import sceneparse
from sceneparse import InputError, Settings
from sceneparse.camera.files import Calibration
from sceneparse.cli import main
from sceneparse.core.geometry import centred_intrinsics, project
from sceneparse.core.records import DOUBTFUL
from sceneparse.learn.dataset import Frame
from sceneparse.photo.depth import checked_depth
from sceneparse.photo.outdoors import outdoor_shares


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
    monkeypatch.setattr("sceneparse.intake.depth_check.mismatch", lambda *_, **__: 0.8)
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


@pytest.mark.parametrize("fov", [26, 35, 130])
def test_a_field_of_view_that_the_picture_contradicts(room, fov):
    assert_doubted(sceneparse.parse(room.image, fov=fov), f"{fov} degrees wide")


def test_a_portrait_photo_with_the_intrinsics_of_its_landscape_sensor():
    shown = show(with_solids(box((-1, 0, -1.7), (0.2, 0.8, -1))), CORNER_POSE, 60, (360, 480))
    assert not sceneparse.parse(shown.image, intrinsics=shown.K).doubts
    with pytest.raises(InputError, match="swap x and y"):
        sceneparse.parse(shown.image, intrinsics=centred_intrinsics(shown.K[0, 0], (480, 360)))


def test_a_calibration_of_another_size_is_refused(room):
    calibration = Calibration(room.K, None, (500, 375))
    with pytest.raises(InputError, match="calibration is for 500x375"):
        sceneparse.parse(room.image, **calibration)
    assert not sceneparse.parse(room.image, **replace(calibration, size=(480, 360))).doubts


@pytest.mark.parametrize("turn", [(12, 0, 0), (-12, 0, 0), (0, 0, 10)])
def test_an_up_that_the_picture_contradicts(room, turn):
    up = Rotation.from_rotvec(turn, degrees=True).apply(room.pose[1, :3].copy())
    assert_doubted(sceneparse.parse(room.image, intrinsics=room.K, up=up), "degrees off the vertical")


def test_a_pitched_photo_that_is_said_to_be_level():
    assert_doubted(sceneparse.parse("docs/room.jpg", fov=72, up=(0, -1, 0), camera_height=1.5), "11 degrees off")


@pytest.mark.parametrize("zoom", [1 / 1.4, 1 / 1.2, 1.3])
def test_depth_through_another_lens_than_the_photos(room, zoom):
    affine = cv2.getRotationMatrix2D(room.K[:2, 2], 0, zoom)
    depth = cv2.warpAffine(room.truth.depth, affine, (480, 360), flags=cv2.INTER_NEAREST)
    assert_doubted(sceneparse.parse(room.image, intrinsics=room.K, depth=depth), "not registered")


def test_a_blue_wall_is_not_the_sky():
    image = np.array(Image.open("docs/room.jpg"))
    scene = sceneparse.parse(image)
    walls = sum(scene.mask(surface) for surface in scene.surfaces if surface.role in ("wall", "ceiling")) > 0.5
    image[walls] = (image[walls].mean(-1, keepdims=True) / image[walls].mean() * [130, 175, 230]).clip(0, 255)
    assert outdoor_shares(image)[0] > 0.2 and not sceneparse.parse(image).doubts


def test_a_building_with_little_sky_is_outdoors():
    temple = load_sample_image("china.jpg")[100:, :420]
    assert_doubted(sceneparse.parse(temple), "outdoor")


@pytest.mark.parametrize("coefficients", [[0, 28, 0, 7, 0], [500, 0, 0, 0]])
def test_distortion_that_no_lens_has_is_refused(room, coefficients):
    for lens in ({"fov": 72}, {"intrinsics": room.K}):
        with pytest.raises(InputError, match="no lens bends"):
            sceneparse.parse(room.image, **lens, distortion=coefficients)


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
