"""Whole parses through the API, the exports, the command line and batches. Memory is in `extra_info`."""

import copy
import itertools
import shutil
import subprocess
import sys

import psutil
import pytest

import sceneparse

# Linux's record of the process's own peak; the one in `getrusage` starts from its parent's.
PEAK = "; print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
EXPORTS = {
    "arrays": lambda scene: (scene.labels, scene.normals, scene.depth, scene.confidence),
    "overlay": lambda scene: scene.draw(),
    "svg": lambda scene: scene.to_graphviz().pipe("svg"),
    "json": lambda scene: scene.to_json(),
    "graphml": lambda scene: scene.to_graphml(),
    "glb": lambda scene: scene.to_mesh().export(file_type="glb"),
    "room": lambda scene: (scene.room.free_floor, scene.objects),
    "plan": lambda scene: scene.room.to_svg(),
    "complete glb": lambda scene: scene.to_mesh(complete=True).export(file_type="glb"),
    "point cloud": lambda scene: scene.to_point_cloud(),
    "page": lambda scene: scene.to_html(),
    "all masks": lambda scene: [scene.mask(surface).shape for surface in scene.surfaces],
    "rectify": lambda scene: scene.rectify(0),
}


def python(program):
    return subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout


def peak_megabytes(program):
    return int(python(program + PEAK).split()[-1]) / 1000 if sys.platform == "linux" else None


@pytest.mark.parametrize(
    ("size", "evidence"), [("0.3MP", "network"), ("12MP", "network"), ("0.3MP", "primitives")]
)
def test_parse(timed, benchmark, photos, size, evidence):
    timed(lambda: sceneparse.parse(photos[size], evidence=evidence).graph)
    program = f"import sceneparse; sceneparse.parse({str(photos[size])!r}, evidence={evidence!r})"
    benchmark.extra_info["peak MB"] = peak_megabytes(program)


def test_quick_parse(timed, photos):
    timed(lambda: sceneparse.parse(photos["0.3MP"], detail="quick").graph)


def test_parse_with_depth(timed, photos, scene):
    timed(lambda: sceneparse.parse(photos["0.3MP"], intrinsics=scene.camera.K, depth=scene.depth))


@pytest.mark.parametrize("size", ["0.3MP", "12MP"])
@pytest.mark.parametrize("name", EXPORTS)
def test_export(timed, photos, name, size):
    scene = sceneparse.parse(photos[size])
    timed(lambda: EXPORTS[name](copy.copy(scene)), 3)  # a copy caches nothing


def test_import(timed):
    timed(lambda: python("import sceneparse"))


def test_help(timed):
    timed(lambda: python("from sceneparse.cli import main; main(['--help'])"))


@pytest.mark.parametrize("size", ["0.3MP", "48MP"])
def test_command(timed, benchmark, photos, tmp_path, size):
    def work():
        shutil.rmtree(tmp_path)
        return peak_megabytes(
            f"import sys; sys.argv[1:] = 'parse', '{photos[size]}', '-o', '{tmp_path}'; "
            "from sceneparse.cli import program; program()"
        )

    benchmark.extra_info["peak MB"] = timed(work, 3)


def test_batch(benchmark, photos, request):
    count, megabytes = request.config.getoption("--batch"), []

    def work():
        for result in sceneparse.parse_many(itertools.repeat(photos["0.3MP"], count)):
            assert isinstance(result, sceneparse.Scene)
            family = [psutil.Process(), *psutil.Process().children()]
            megabytes.append(sum(process.memory_info().rss for process in family) / 1e6)

    benchmark.pedantic(work, rounds=1)
    benchmark.extra_info["MB at each quarter"] = [round(megabytes[count * n // 4 - 1]) for n in (1, 2, 3, 4)]
