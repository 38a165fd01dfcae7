import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import onnxruntime
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sceneparse import ModelError, Settings, pipeline
from sceneparse.core.model import Model
from sceneparse.core.threads import limited_blas
from sceneparse.evidence.runtime import start_session


def native_threads():
    return cv2.getNumThreads(), max(
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    )


@pytest.fixture
def two_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(2)
    with threadpool_limits(2):
        yield
    cv2.setNumThreads(before)


def test_one_thread_caps_opencv_and_blas_during_a_parse_only(room, two_threads):
    seen = []

    def spy(image, K):
        seen.append(native_threads())
        return room.exact(image, K)

    room.parse(evidence=spy, settings=Settings(threads=1))
    assert seen == [(1, 1)] and native_threads() == (2, 2)


def test_the_network_caps_blas_and_gives_the_same_scene_on_one_thread(room, predicted, two_threads, monkeypatch):
    seen, solve = [], pipeline.solve
    monkeypatch.setattr(pipeline, "solve", lambda *a, **k: seen.append(native_threads()) or solve(*a, **k))
    scenes = [pipeline.parse(room.image, settings=Settings(threads=threads)) for threads in (0, 1)]
    assert seen == [(2, 1), (1, 1)] and native_threads() == (2, 2)
    assert all((scene.labels == predicted.labels).mean() > 0.99 for scene in scenes)


def test_limits_that_overlap_end_with_the_last(two_threads):
    first, second = limited_blas(1), limited_blas(1)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert native_threads() == (2, 1)
    second.__exit__(None, None, None)
    assert native_threads() == (2, 2)


def test_a_limit_may_start_on_one_thread_and_end_on_another(two_threads):
    limit = limited_blas(1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.__enter__).result()
        assert native_threads() == (2, 1)
        limit.__exit__(None, None, None)
        assert native_threads() == (2, 2)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity here")
def test_the_default_keeps_to_the_affinity():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(before)])
    try:
        session = start_session(Model.open().read("head.onnx"), 0, Settings.provider)
    finally:
        os.sched_setaffinity(0, before)
    assert session.get_session_options().intra_op_num_threads == 1


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_an_error(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(ModelError, match="could not start CUDA"):
        start_session(Model.open().read("head.onnx"), 1, "CUDAExecutionProvider")
