import io
from itertools import product

import numpy as np
import pytest
from boxes.rooms import looking
from PIL import ExifTags, Image
from rooms import CORNER_POSE, bare_room, box, show, with_solids

import sceneparse
from sceneparse.camera.axes import room_axes
from sceneparse.core.geometry import centred_intrinsics
from sceneparse.evidence.network import NetworkSource


def axis_error(scene, shown):
    cosines = np.abs(scene.camera.axes @ shown.pose[:3, :3].T).max(1)
    return np.degrees(np.arccos(cosines.clip(max=1))).max()


@pytest.mark.parametrize("angles", [(0, 0, 0), (30, -10, 0), (20, -55, 0), (-25, 40, 0), (15, -5, 30)])
def test_room_axes_are_found_with_points_at_infinity_pitch_and_roll(angles):
    shown = show(bare_room(), looking(np.array([0.4, 1.3, 1.5]), *angles), fov=85)
    scene = shown.parse()
    assert axis_error(scene, shown) < 0.5
    assert scene.camera.axes[1] @ shown.pose[1, :3] > 0.999
    assert np.linalg.det(scene.camera.axes) == pytest.approx(1)
    assert scene.camera.axes[2, 2] < 0


def test_normals_alone_give_the_axes_of_a_room_with_no_lines(room):
    scene = sceneparse.parse(np.full_like(room.image, 128), intrinsics=room.K, evidence=room.exact)
    assert axis_error(scene, room) < 0.5


@pytest.mark.parametrize("fov", [60, 80, 105])
def test_the_focal_length_is_estimated(fov):
    shown = show(with_solids(box((-1, 0, -1.7), (0.2, 0.8, -1))), CORNER_POSE, fov)
    camera = sceneparse.parse(shown.image).camera
    assert camera.source == "estimated"
    assert camera.K[0, 0] == pytest.approx(shown.K[0, 0], rel=0.05)


def test_straightened_verticals_move_the_principal_point():
    K = centred_intrinsics(300, (480, 360))
    K[1, 2] -= 70
    shown = show(with_solids(box((-1, 0, -1.7), (0.2, 0.8, -1))), looking(np.array([1, 1.5, 1.5]), 30, 0), K=K)
    assert pytest.approx(K, abs=15) == sceneparse.parse(shown.image).camera.K


def tagged(image, millimetres, stated_size, zoom=1.0):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.FocalLengthIn35mmFilm] = millimetres
    tags[ExifTags.Base.ExifImageWidth], tags[ExifTags.Base.ExifImageHeight] = stated_size
    tags[ExifTags.Base.DigitalZoomRatio] = zoom
    Image.fromarray(image).save(data := io.BytesIO(), "JPEG", quality=95, exif=exif)
    return data.getvalue()


def test_exif_is_used_for_a_resized_copy(room):
    camera = sceneparse.parse(tagged(room.image, 23, (4000, 3000))).camera
    assert camera.source == "exif"
    assert camera.K[0, 0] == pytest.approx(23 * 600 / 43.27, rel=1e-3)


@pytest.mark.parametrize(("millimetres", "stated_size"), [(23, (6000, 4000)), (13, (4000, 3000))])
def test_exif_left_over_from_a_crop_is_not(room, millimetres, stated_size):
    assert sceneparse.parse(tagged(room.image, millimetres, stated_size)).camera.source == "estimated"


@pytest.mark.parametrize("millimetres", [55, 90, 140])
def test_a_tag_that_is_far_too_long_is_overruled(room, millimetres):
    scene = sceneparse.parse(tagged(room.image, millimetres, (480, 360)))
    assert scene.camera.source == "estimated" and not scene.doubts
    assert scene.camera.K[0, 0] == pytest.approx(room.K[0, 0], rel=0.05)


def test_most_corner_crops_keep_their_focal_length_or_are_doubted(room):
    corners = product((np.s_[:250], np.s_[-250:]), (np.s_[:336], np.s_[-336:]))
    scenes = [sceneparse.parse(room.image[corner]) for corner in corners]
    kept = [abs(s.camera.K[0, 0] / room.K[0, 0] - 1) < 0.15 or "cropped" in "".join(s.doubts) for s in scenes]
    assert sum(kept) >= 3


def test_an_unchecked_camera_is_taken_as_it_is_with_one_run_of_the_head(room, monkeypatch):
    monkeypatch.setattr(NetworkSource, "guess", None)
    unchecked = {"distortion": [0] * 4, "settings": sceneparse.Settings(check_inputs=False)}
    scene = sceneparse.parse(room.image, fov=26, up=(0, -1, 0), camera_height=150, **unchecked)
    assert scene.camera.fov(480) == pytest.approx(26) and scene.camera.axes[1] == pytest.approx([0, -1, 0])
    assert not any(word in doubt for doubt in scene.doubts for word in ("lens", "`up`", "scale"))


def test_an_honest_camera_needs_no_estimate_of_the_lens(room, monkeypatch):
    monkeypatch.setattr("sceneparse.intake.trials.fit_lens", None)
    assert not sceneparse.parse(room.image, intrinsics=room.K, up=room.pose[1, :3], camera_height=1.5).doubts


@pytest.mark.parametrize("millimetres", [23, 12])
def test_the_picture_decides_whether_a_tag_includes_the_digital_zoom(room, millimetres):
    camera = sceneparse.parse(tagged(room.image, millimetres, (4000, 3000), 23 / 12)).camera
    assert camera.source == "exif" and camera.K[0, 0] == pytest.approx(23 * 600 / 43.27, rel=1e-3)


def test_a_large_jpeg_and_its_pixels_give_the_same_metres(room):
    Image.fromarray(room.image).resize((2800, 2100), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
    first, second = sceneparse.parse(file.getvalue()), sceneparse.parse(np.asarray(Image.open(file)))
    assert np.median(first.depth / second.depth) == pytest.approx(1, abs=0.02)


def test_fov_is_horizontal(room):
    camera = room.parse(intrinsics=None, fov=75).camera
    assert camera.source == "given" and pytest.approx(room.K) == camera.K


@pytest.mark.parametrize(
    "options",
    [
        {"fov": 1.2},
        {"fov": 180},
        {"fov": "wide"},
        {"fov": 60, "intrinsics": np.eye(3)},
        {"intrinsics": np.eye(3)},
        {"intrinsics": [500, 500, 240, 180]},
        {"intrinsics": [[500, 0, 0], [0, 500, 0], [240, 180, 1]]},
        {"intrinsics": [[3000, 0, 2000], [0, 3000, 1500], [0, 0, 1]]},
        {"intrinsics": [[500, 0, 240], [0, -500, 180], [0, 0, 1]]},
        {"intrinsics": np.full((3, 3), np.nan)},
    ],
)
def test_impossible_cameras_are_refused(room, options):
    with pytest.raises(sceneparse.InputError, match=r"fov|intrinsics"):
        sceneparse.parse(room.image, **options)


def test_a_measured_floor_sets_the_vertical_whatever_the_maps_sizes():
    tilted = np.array([0, -np.cos(0.08), np.sin(0.08)])
    normals = np.zeros((60, 80, 3), np.float32) + np.float32([0, 0, -1])
    normals[50:] = tilted
    roles = np.eye(4, dtype=np.float32)[(np.indices((30, 40))[0] < 25).astype(int)]
    ones = np.ones((90, 120), np.float32)
    evidence = sceneparse.Evidence(normals, roles=roles, measured=ones, planarity=ones)
    axes = room_axes(np.zeros((0, 2, 2)), evidence, centred_intrinsics(400, (512, 384)))
    assert axes[1] == pytest.approx(tilted, abs=1e-4) and axes @ axes.T == pytest.approx(np.eye(3), abs=1e-6)


def test_the_risers_of_a_stair_do_not_tip_the_room_over():
    """They are called floor, and face the camera as the wall behind them does."""
    roles = np.eye(4)[np.where(np.arange(24) < 21, 1, 0)][:, None].repeat(32, 1)
    evidence = sceneparse.Evidence(np.tile([0.0, 0, -1], (24, 32, 1)), roles=roles)
    image = np.full((240, 320, 3), 200, np.uint8)
    image[::30], image[:, ::40] = 0, 0
    assert sceneparse.parse(image, fov=60, evidence=lambda *_: evidence).camera.axes[1] @ (0, -1, 0) > 0.99
