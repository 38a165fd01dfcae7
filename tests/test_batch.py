import itertools
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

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


def test_dask_runs_the_api_and_the_command(photo, tmp_path):
    from distributed import Client, LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        scene, failed = sceneparse.parse_many([photo, "missing.jpg"], client.get_executor())
        assert (
            main(["parse", str(photo), "-o", str(tmp_path / "out"), "--scheduler", cluster.scheduler_address]) == 0
        )
    assert scene.floor and "missing.jpg" in str(failed)
    assert sceneparse.load(tmp_path / "out" / "room.json").to_json() == scene.to_json()


def test_one_photo_is_not_a_batch():
    with pytest.raises(sceneparse.InputError, match="iterable"):
        sceneparse.parse_many("room.jpg")
