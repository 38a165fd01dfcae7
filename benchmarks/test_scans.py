"""A long walk through a rendered room: the time of `add` and of reading the graph, and the scan's memory.

The figures in `extra_info` are CPU times, beside that of a default parse of the same frames.
"""

import pickle
import time
from pathlib import Path

import numpy as np
import pytest

import sceneparse
from sceneparse.core.geometry import centred_intrinsics, focal_for_fov

SIZE, LAP, LAPS = (640, 480), 40, 25


def milliseconds(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), 1000 * (time.process_time() - start)


@pytest.fixture(scope="module", params=["photos", "depth"])
def lap(request):
    """The scenes and poses of one lap round the room, and the median time of a parse."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent.parent / "tests")
        from boxes.raycast import render
        from boxes.rooms import looking
        from make_example_room import example_room
    room, K, frames, times = example_room(), centred_intrinsics(focal_for_fov(65, SIZE[0]), SIZE), [], []
    for angle in np.linspace(0, 2 * np.pi, LAP, endpoint=False):
        place = np.array([1.3 * np.sin(angle), 1.45, 1.3 * np.cos(angle)])
        pose = looking(place, np.degrees(angle), -14 + 10 * np.sin(5 * angle))
        view = render(room, K, pose, SIZE)
        depth = view.reference.depth if request.param == "depth" else None
        scene, taken = milliseconds(sceneparse.parse, view.image, intrinsics=K, depth=depth)
        frames.append((scene, pose))
        times.append(taken)
    return frames, float(np.median(times))


def walk(frames, laps):
    """No two frames have quite the same pose, as no two of a real camera do."""
    random = np.random.default_rng(0)
    for scene, pose in frames * laps:
        shaken = pose.copy()
        shaken[:3, 3] += random.normal(0, 0.003, 3)
        yield scene, shaken


def test_add(benchmark, lap):
    (frames, parse), scan, times, sizes = lap, sceneparse.Scan(), [], {}

    def add_all():
        for scene, pose in walk(frames, LAPS):
            times.append(milliseconds(scan.add, scene, pose)[1])
            if len(times) in (2 * LAP, LAP * LAPS):
                sizes[f"MB held at frame {len(times)}"] = round(len(pickle.dumps(scan)) / 1e6, 1)

    benchmark.pedantic(add_all, rounds=1)
    at = {f"ms to add, round frame {n}": round(np.median(times[n - LAP : n])) for n in (50 + LAP // 2, len(times))}
    benchmark.extra_info.update({"ms to parse": round(parse), **at, **sizes, "surfaces": len(scan.surfaces)})


def test_graph_after_every_frame(benchmark, lap):
    (frames, parse), scan, times = lap, sceneparse.Scan(), []

    def read_all():
        for scene, pose in walk(frames, 2):
            scan.add(scene, pose)
            times.append(milliseconds(lambda: scan.graph)[1])

    benchmark.pedantic(read_all, rounds=1)
    benchmark.extra_info.update({"ms to parse": round(parse), "ms to read": round(np.median(times[LAP:]))})


@pytest.mark.parametrize("name", ["room", "mesh", "json"])
def test_export(timed, lap, name):
    scan = sceneparse.Scan()
    for scene, pose in lap[0]:
        scan.add(scene, pose)
    saved = pickle.dumps(scan)  # a copy caches nothing
    export = {
        "room": lambda s: s.room.free_floor,
        "mesh": sceneparse.Scan.to_mesh,
        "json": sceneparse.Scan.to_json,
    }
    timed(lambda: export[name](pickle.loads(saved)), 2)
