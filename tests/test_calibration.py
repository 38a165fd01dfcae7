"""Calibration files, what metadata says of a lens, and one lens shared by several photos."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from boxes.rooms import looking
from PIL import ExifTags, Image
from rooms import CORNER_POSE, bare_room, show

import sceneparse
from sceneparse import Distortion, InputError, read_calibration
from sceneparse.camera.intrinsics import acceptable, checked_intrinsics
from sceneparse.cli import main
from sceneparse.photo.exif import exif_focals, heif_intrinsics

K = np.array([[312.5, 0, 239.5], [0, 313, 180], [0, 0, 1]])
D = (-0.02, 1e-05, 0.001, 0.0)
ROS = """image_width: 480
image_height: 360
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [312.5,   0.     , 239.5,
           0.     , 313., 180.,
           0.     ,   0.     ,   1.     ]
distortion_model: {model}
distortion_coefficients:
  rows: 1
  cols: 4
  data: [-0.020000, 1e-05, 0.001000, 0.000000]
projection_matrix:
  rows: 3
  cols: 4
  data: [300, 0, 240, 0, 0, 300, 180, 0, 0, 0, 1, 0]
"""
ECHO = """header:
  frame_id: camera
height: 360
width: 480
distortion_model: "{model}"
D: [-0.02, 1e-05, 0.001, 0.0]
K: [312.5, 0.0, 239.5, 0.0, 313.0, 180.0, 0.0, 0.0, 1.0]
roi:
  height: 0
  width: 0
---
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "model"), [("plumb_bob", "opencv"), ("equidistant", "fisheye")])
@pytest.mark.parametrize("text", [ROS, ECHO, ECHO.lower()], ids=["calibrator", "rostopic", "ros2"])
def test_ros_files(tmp_path, text, name, model, encoding):
    (path := tmp_path / "camera.yaml").write_text(text.format(model=name), encoding, newline="\r\n")
    camera = read_calibration(path)
    assert np.array_equal(camera.intrinsics, K) and camera.size == (480, 360)
    assert camera.distortion == Distortion(D, model) == {**camera}["distortion"] == tuple(camera)[1]


@pytest.mark.parametrize("fisheye", [0, 1])
def test_what_opencv_writes(tmp_path, fisheye):
    file = cv2.FileStorage(str(path := tmp_path / "camera.yml"), cv2.FILE_STORAGE_WRITE)
    for name, value in {"fisheye_model": fisheye, "camera_matrix": K, "dist_coeffs": np.array([D]).T}.items():
        file.write(name, value)
    file.release()
    for header in ("%YAML:1.0", path.read_text().splitlines()[0]):
        path.write_text("\n".join([header, *path.read_text().splitlines()[1:]]))
        intrinsics, distortion = read_calibration(path)
        assert np.array_equal(intrinsics, K) and distortion == Distortion(D, ("opencv", "fisheye")[fisheye])


MATRIX = "K: [312.5, 0, 239.5, 0, 313, 180, 0, 0, 1]\n"
KALIBR = """cam{number}:
  camera_model: pinhole
  intrinsics: [312.5, 313, 239.5, 180]
  distortion_model: {model}
  distortion_coeffs: [-0.02, 1e-05, 0.001, 0]
  resolution: [480, 360]
"""
STEREO = KALIBR.format(number=0, model="equidistant") + KALIBR.format(number=1, model="radtan")
OPEN3D = '{\n\t"width": 480, "height": 360,\n\t"intrinsic_matrix": [312.5, 0, 0, 0, 313, 0, 239.5, 180, 1]\n}'
SENSOR = """width: 1280
height: 960
k: [625, 0, 579, 0, 626, 400, 0, 0, 1]
binning_x: 2
binning_y: 2
roi: {x_offset: 100, y_offset: 40, width: 960, height: 720}
"""
SLAM = "\n".join(
    f"Camera.{name}: {value}"
    for name, value in {"type": "KannalaBrandt8", "fx": 312.5, "fy": 313, "cx": 239.5, "cy": 180}.items()
) + "".join(f"\nCamera.k{number}: {value}" for number, value in enumerate(D, 1))


@pytest.mark.parametrize(
    ("text", "distortion", "size"),
    [
        (KALIBR.format(number=0, model="radtan"), Distortion(D), (480, 360)),
        (KALIBR.format(number=0, model="equidistant"), Distortion(D, "fisheye"), (480, 360)),
        ("%YAML:1.0\r" + MATRIX.replace(" ", "\N{NO-BREAK SPACE}"), None, None),
        (OPEN3D, None, (480, 360)),
        (SENSOR, None, (480, 360)),
        (SLAM, Distortion(D, "fisheye"), None),
        (MATRIX + f"camera_model: fisheye\nD: {[*D, 0]}", Distortion(D, "fisheye"), None),
        (MATRIX + "camera_model: fisheye", Distortion([0] * 4, "fisheye"), None),
        (MATRIX + f"distortion_coeffs: {[*D, 0]}", Distortion([*D, 0]), None),
        (MATRIX + "k1: -0.02\nk2: 1e-5\np1: 0.001", Distortion(D), None),
        (MATRIX + "lens: {k1: -0.02, k3: 0.5}", Distortion([-0.02, 0, 0, 0, 0.5]), None),
        (MATRIX + f"D: [0, 0, 0, 0]\nP1: {[1.5] * 12}\ndistance: 3", Distortion([0] * 4), None),
    ],
)
def test_other_tools_layouts(tmp_path, text, distortion, size):
    (path := tmp_path / "camera.yaml").write_text(text, "utf-8")
    camera = read_calibration(path)
    assert np.array_equal(camera.intrinsics, K) and (camera.distortion, camera.size) == (distortion, size)
    assert np.array_equal({**camera}["intrinsics"], K)


def test_one_of_several_cameras_is_chosen_by_name(tmp_path):
    (path := tmp_path / "camchain.yaml").write_text(STEREO)
    assert [read_calibration(path, name).distortion.model for name in ("cam0", "cam1")] == ["fisheye", "opencv"]
    with pytest.raises(InputError, match="no camera named 'left'; it names cam0, cam1"):
        read_calibration(path, "left")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a YAML"),
        ("a: [", "expected"),
        ("K: [1, 2]", "nine"),
        (ROS.format(model="omni"), "omni"),
        (MATRIX.replace("313", "nan"), "not finite"),
        (STEREO, "cam0, cam1"),
        (KALIBR.format(number=0, model="none").replace("pinhole", "eucm"), "eucm"),
        (MATRIX + f"D: {list(D)}", "four distortion coefficients and names no model"),
        (MATRIX + "k1: 0.1\nk2: 0.1\nk3: 0.1\nk4: 0.1", "names no model"),
        (MATRIX + "D: [-0,28, 0,07, 0,0002, 0, 0]", "decimal commas"),
        (MATRIX + "k1: -0,28", "decimal commas"),
        (MATRIX.replace(".", ","), "decimal commas"),
        (ROS.format(model="plumb_bob").replace("0.001000", "0,001"), "decimal commas"),
        (MATRIX + "radial_distortion: [-0.28, 0.07]", "radial_distortion looks like distortion"),
        (MATRIX + "lens_distortion: {a: -0.28}", "lens_distortion looks like distortion"),
        (MATRIX + "D: [0.1, 0, 0, 0, 0]\nxi: 1.2", "xi looks like distortion"),
        (MATRIX + "D: [0.1, 0, 0, 0, 0]\nk1: 0.2", "k1 looks like distortion"),
        (MATRIX + "fisheye_model: 1\ndistortion_model: plumb_bob", "both"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    (path := tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"camera\.yaml: .*{cause}"):
        read_calibration(path)


def test_aliases_cannot_make_a_small_file_slow(tmp_path):
    levels = [f"a{n}: &a{n} {{{', '.join(f'b{i}: *a{n - 1}' for i in range(9))}}}" for n in range(1, 30)]
    (path := tmp_path / "camera.yaml").write_text("\n".join([MATRIX, "a0: &a0 {b: c}", *levels]))
    assert np.array_equal(read_calibration(path).intrinsics, K)


def test_the_command_takes_a_calibration_of_the_photos_size_only(photo, tmp_path, capsys):
    (path := tmp_path / "camera.yaml").write_text(ROS.format(model="plumb_bob"))
    command = ["parse", str(photo), "-o", str(tmp_path), "--calibration", str(path)]
    assert main(command) == 0
    camera = sceneparse.load(tmp_path / "room.json").camera
    assert pytest.approx(K) == camera.K and camera.distortion == Distortion(D)
    path.write_text(path.read_text().replace("360", "480").replace("width: 480", "width: 640"))
    assert main(command) == 1 and "calibration is for 640x480" in capsys.readouterr().err


@pytest.mark.parametrize("size", [(4000, 3000), (3000, 3000), (4000, 1846), (1846, 4000)])
def test_a_phones_crops_of_its_sensor_keep_its_focal_length(size):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    assert exif_focals(exif, size)[0] == pytest.approx(26 * 5000 / 43.27, rel=1e-3)


def test_a_heics_own_intrinsics_turn_with_it():
    stated = {
        "focal_length_x": 2800,
        "focal_length_y": 2810,
        "principal_point_x": 2025.5,
        "principal_point_y": 1516.5,
    }
    info = {"heif": {"camera_intrinsic_matrix": stated}}
    assert heif_intrinsics(info, (4032, 3024))[:2].tolist() == [[2800, 0, 2025.5], [0, 2810, 1516.5]]
    turned = heif_intrinsics(info | {"original_orientation": 6}, (3024, 4032))
    assert turned[:2].tolist() == [[2810, 0, 3023 - 1516.5], [0, 2800, 2025.5]]
    assert heif_intrinsics(info, (2000, 1500)) is None


@pytest.mark.parametrize("focal", [1, 1e6])
def test_an_estimate_is_always_acceptable(focal):
    estimate = acceptable(np.array([[focal, 0, -900], [0, focal, 5000], [0, 0, 1.0]]), (640, 480))
    assert np.array_equal(checked_intrinsics(estimate, (640, 480)), estimate)


def test_photos_share_one_lens_whatever_their_size(room):
    head_on = show(bare_room(), looking(np.array([0, 1.3, 1.5]), 0, 0)).image  # its lines fix no focal length
    photos = [room.image, head_on, b"junk", show(bare_room(), CORNER_POSE, size=(400, 300)).image]
    with ThreadPoolExecutor(1) as pool:
        results = list(sceneparse.parse_many(photos, pool, same_lens=True))
    assert isinstance(results.pop(2), InputError) and {scene.camera.source for scene in results} == {"shared"}
    fovs = [scene.camera.fov(scene.size[0]) for scene in results]
    assert fovs == pytest.approx([fovs[0]] * 3) and fovs[0] == pytest.approx(75, abs=3)


def test_the_command_shares_a_lens(photo, tmp_path, capsys):
    assert main(["parse", str(photo), "-o", str(tmp_path), "--same-lens", "--detail", "quick"]) == 0
    assert "(shared)" in capsys.readouterr().out
