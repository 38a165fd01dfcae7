"""Whole rooms through the API and the command line. Times in parses, and memory, are in `extra_info`."""

import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from test_interfaces import peak_megabytes

import sceneparse
from sceneparse.core.geometry import centred_intrinsics, focal_for_fov, pixel_rays

PANORAMA = Path(__file__).parent.parent / "docs" / "panorama.jpg"
MOST_PARSES = {"panorama": 8, "ten photos": 15}
MOST_MEGABYTES = 700


def camera(size, fov):
    """A function from a yaw to the BGR view of the panorama, looking a little down."""
    whole = cv2.imread(str(PANORAMA))
    rays = pixel_rays(centred_intrinsics(focal_for_fov(fov, size[0]), size), size)
    x, y, z = np.moveaxis(rays @ Rotation.from_euler("x", -6, degrees=True).as_matrix().T, -1, 0)
    places = np.dstack([np.arctan2(x, z) / 2, np.arctan2(y, np.hypot(x, z))]) / np.pi + 0.5
    columns, rows = cv2.split((places * whole.shape[1::-1] - 0.5).astype(np.float32))

    def view(yaw):
        shifted = columns + np.float32(yaw % 360 / 360 * whole.shape[1])
        return cv2.remap(whole, shifted, rows, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)

    return view


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, view = tmp_path_factory.mktemp("turn"), camera((600, 800), 75)
    for number in range(10):
        cv2.imwrite(str(folder / f"{number}.jpg"), view(36 * number))
    return {"panorama": [PANORAMA], "ten photos": sorted(folder.iterdir())}


def large_panorama(folder, kind):
    """Grain keeps it from decoding unrealistically fast."""
    pixels = np.asarray(Image.open(PANORAMA).resize((11904, 5952))).clip(0, 247)
    pixels += np.random.default_rng(0).integers(9, size=(*pixels.shape[:2], 1), dtype="u1")
    Image.fromarray(pixels).save(path := folder / f"panorama.{kind.lower()}", quality=92, compress_level=1)
    return path


def long_video(folder):
    """Five minutes at 1080p and 30 frames a second, turning round seven times."""
    view, path = camera((1920, 1080), 70), folder / "turn.mp4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1920, 1080))
    for number in range(5 * 60 * 30):
        writer.write(view(0.3 * number))
    writer.release()
    return path


def command(paths, output):
    words = ["room", *map(str, paths), "-o", str(output)]
    return f"import sys; sys.argv[1:] = {words!r}; from sceneparse.cli import program; assert not program()"


@pytest.mark.parametrize("name", MOST_PARSES)
def test_parse_room(benchmark, photos, inputs, name):
    parses = []

    def one_parse():
        start = time.perf_counter()
        sceneparse.parse(photos["0.3MP"])
        parses.append(time.perf_counter() - start)

    # Each round has its own parse beside it, so that a busy machine slows both.
    benchmark.pedantic(lambda: sceneparse.parse_room(inputs[name]).room.walls, setup=one_parse, rounds=7)
    benchmark.extra_info["parses"] = ratio = benchmark.stats["median"] / np.median(parses)
    assert ratio <= MOST_PARSES[name]


@pytest.mark.parametrize("name", MOST_PARSES)
def test_room_command(timed, benchmark, inputs, tmp_path, name):
    def work():
        shutil.rmtree(tmp_path)
        return peak_megabytes(command(inputs[name], tmp_path))

    benchmark.extra_info["peak MB"] = timed(work, 3)


@pytest.fixture(scope="module", params=["70MP JPEG", "70MP PNG", "five minutes"])
def path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return large_panorama(folder, request.param.split()[1]) if "70MP" in request.param else long_video(folder)


@pytest.mark.parametrize("through", ["API", "command"])
def test_memory(benchmark, path, through):
    program = f"import sceneparse; sceneparse.parse_room({str(path)!r}).room.walls"
    program = program if through == "API" else command([path], path.parent / "out")
    benchmark.extra_info["peak MB"] = peak = benchmark.pedantic(peak_megabytes, (program,), rounds=1)
    assert peak is None or peak < MOST_MEGABYTES
