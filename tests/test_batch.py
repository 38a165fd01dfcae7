import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

import psutil
import pytest

import sceneparse
from sceneparse import Shot
from sceneparse.batch.running import run_in_order
from sceneparse.cli import main


def test_results_come_in_order_with_their_own_cameras_and_errors(room, photo):
    with photo.open("rb") as file:
        shots = [Shot(room.image, fov=50), b"junk", file, Shot(photo, intrinsics=room.K, depth=room.truth.depth)]
        narrow, failed, default, measured = sceneparse.parse_many(shots, fov=90, jobs=2)
    assert [round(scene.camera.fov(480)) for scene in (narrow, default, measured)] == [50, 90, 75]
    assert isinstance(failed, sceneparse.InputError)
    assert measured.floor.measured > 0.9
    assert (narrow.labels == sceneparse.parse(room.image, fov=50).labels).mean() > 0.999


def test_an_endless_input_is_read_only_a_little_ahead():
    numbers = itertools.count()
    with ThreadPoolExecutor(2) as pool:
        results = run_in_order(abs, numbers, pool, 2)
        assert [result for _, result in itertools.islice(results, 5)] == [0, 1, 2, 3, 4]
    assert next(numbers) <= 9


class Fatal:
    """Kills the process that takes its absolute value."""

    def __abs__(self):
        os._exit(1)


@pytest.mark.parametrize("own", [False, True])
def test_a_dead_worker_costs_only_its_own_item(own):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        items = [-1, -2, Fatal(), -3, "text", Fatal(), -4, -5]
        results = [result for _, result in run_in_order(abs, items, pool if own else None, 2)]
    assert [r for r in results if isinstance(r, int)] == [1, 2, 3, 4, 5]
    assert "worker process died" in str(results[2]) and "TypeError" in str(results[4])


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**options) as cluster, Client(cluster, timeout=3) as client:
        yield client


def test_dask_runs_the_api_and_the_command_from_another_folder(client, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene, failed = sceneparse.parse_many(["room.jpg", "missing.jpg"], client.get_executor())
    assert main(["parse", "room.jpg", "-o", "out", "--scheduler", client.cluster.scheduler_address]) == 0
    assert scene.floor and "missing.jpg" in str(failed)
    assert sceneparse.load(tmp_path / "out" / "room.json").to_json() == scene.to_json()
    draws = [result for _, result in run_in_order(os.urandom, [8, 8, 8], client.get_executor(), 2)]
    assert len(set(draws)) == 3  # equal arguments, as with a path whose file has changed, are run anew


@pytest.mark.parametrize("closed", ["client", "cluster"])
def test_local_processes_take_over_from_a_closed_cluster(client, closed):
    results = run_in_order(time.sleep, [0, 1, 0, 0, 0, 0], client.get_executor(), 2)
    first = next(results)
    (client if closed == "client" else client.cluster).close()
    assert [result for _, result in (first, *results)] == [None] * 6


def test_what_is_under_way_is_finished_when_the_input_fails():
    def numbers():
        yield from (-1, -2, -3)
        raise OSError("the camera was unplugged")

    results = []
    with ThreadPoolExecutor(2) as pool, pytest.raises(OSError, match="unplugged"):
        for _, result in run_in_order(abs, numbers(), pool, 2):
            results.append(result)
    assert results == [1, 2, 3]


def started(*words, **options):
    """A Python process of its own session, and its children once there are two workers."""
    process = psutil.Popen([sys.executable, *map(str, words)], start_new_session=True, text=True, **options)
    while sum("popen_loky" in " ".join(child.cmdline()) for child in process.children()) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    return process, process.children()


def assert_all_end(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(300):
        if not (left := list(filter(running, processes))):
            return
        time.sleep(0.1)
    for process in left:
        process.kill()
    pytest.fail("workers outlived their parent")


SLEEPERS = "import time; from sceneparse.batch.running import run_in_order as r; list(r(time.sleep, {}, None, 2))"


def test_workers_end_with_a_killed_parent():
    parent, children = started("-c", SLEEPERS.format([99, 99]), stderr=subprocess.DEVNULL)
    parent.kill()
    assert_all_end(children)
    parent.wait()


def test_a_batch_ends_with_no_program_on_the_path():
    ended = subprocess.run(
        [sys.executable, "-c", SLEEPERS.format([0, 0])],
        env=os.environ | {"PATH": ""},
        capture_output=True,
        timeout=60,
    )
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="process groups")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_as_the_workers_start_ends_the_command_with_one_line(photo, tmp_path, stop):
    words = "parse", photo, shutil.copy(photo, tmp_path / "b.jpg"), "-o", tmp_path, "--jobs", 2
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    parent, children = started("-m", "sceneparse", *words, stderr=subprocess.PIPE, preexec_fn=heeding)
    (os.killpg if stop == signal.SIGINT else os.kill)(parent.pid, stop)
    assert parent.communicate(timeout=60)[1] == "sceneparse: interrupted; run the same command to resume\n"
    assert parent.returncode == 128 + stop
    assert_all_end(children)


def test_one_photo_is_not_a_batch():
    with pytest.raises(sceneparse.InputError, match="iterable"):
        sceneparse.parse_many("room.jpg")


def surfaces_of(photo):
    return [len(scene.surfaces) for scene in sceneparse.parse_many([photo, photo], detail="quick", jobs=2)]


def test_a_batch_runs_inside_a_worker_of_a_pool(photo):
    with get_context("spawn").Pool(1) as pool:
        first, second = pool.apply(surfaces_of, [photo])
    assert first == second > 3
