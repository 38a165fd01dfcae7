import io
import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

import sceneparse
from sceneparse.core.geometry import degrees_between, resized, resized_labels
from sceneparse.core.model import SHIPPED
from sceneparse.evidence import encoder
from sceneparse.evidence.runtime import start_session
from sceneparse.learn.network.encoder_graph import transformer


def test_the_default_call_recovers_a_room(room, predicted):
    assert np.median(degrees_between(predicted.normals, room.truth.normals)) < 1.5
    assert np.median(np.abs(predicted.depth / room.truth.depth - 1)) < 0.15
    roles = np.array([list(sceneparse.Role).index(surface.role) for surface in predicted.surfaces])
    assert (roles[predicted.labels] == room.truth.roles).mean() > 0.93
    assert predicted.reliability > 0.6


def test_primitives_recover_most_of_it(room):
    scene = sceneparse.parse(room.image, intrinsics=room.K, evidence="primitives")
    assert (degrees_between(scene.normals, room.truth.normals) < 11.25).mean() > 0.55
    assert scene.floor.offset == pytest.approx(sceneparse.Settings().camera_height)


def agreement(labels, other):
    table = np.zeros((labels.max() + 1, other.max() + 1))
    np.add.at(table, (labels, other), 1)
    return min(table.max(0).sum(), table.max(1).sum()) / labels.size


def test_size_quality_and_mirroring_hardly_matter(room, predicted):
    Image.fromarray(room.image).resize((2400, 1800), Image.Resampling.LANCZOS).save(
        data := io.BytesIO(), "JPEG", quality=60
    )
    assert (
        agreement(predicted.labels, resized_labels(sceneparse.parse(data.getvalue()).labels, predicted.size))
        > 0.93
    )
    assert agreement(predicted.labels, sceneparse.parse(room.image[:, ::-1]).labels[:, ::-1]) > 0.93


def test_threads_and_pickles_give_the_same_scene(room, predicted):
    with ThreadPoolExecutor(3) as pool:
        scenes = list(pool.map(sceneparse.parse, [room.image] * 3))
    copy = pickle.loads(pickle.dumps(predicted))
    assert {scene.to_json() for scene in (*scenes, copy, sceneparse.decode(copy.cells))} == {predicted.to_json()}


def test_once_cached_a_parse_needs_no_network_no_torch_and_no_system_graphviz(predicted, photo):
    program = f"""
import os, sys
os.environ["PATH"] = ""
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import sceneparse
assert "numpy" not in sys.modules
assert b"<svg" in sceneparse.parse({str(photo)!r}).to_graphviz().pipe()
assert not {{"torch", "onnx", "sklearn", "sceneparse.learn"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("quantized", [True, False])
def test_the_shipped_encoder_graphs_are_what_their_source_writes(quantized):
    shipped, written = encoder.graph_path(quantized).read_bytes(), transformer(quantized)
    assert onnx.load_from_string(shipped) == onnx.load_from_string(written)


def test_the_graph_for_other_providers_gives_the_same_features(room, monkeypatch):
    image = resized(room.image, (16 * encoder.PATCH, 12 * encoder.PATCH))
    quantized = encoder.Encoder(encoder.read_checkpoint(), 1)(image)
    monkeypatch.setattr(
        encoder,
        "start_session",
        lambda graph, _, __, constants: start_session(graph, 1, "CPUExecutionProvider", constants),
    )
    exact = encoder.Encoder(encoder.read_checkpoint(), 1, "CUDAExecutionProvider")(image)
    assert 0.97 < np.corrcoef(exact.ravel(), quantized.ravel())[0, 1] < 0.99999


def test_a_missing_or_altered_encoder_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv(encoder.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(sceneparse.ModelError, match=r"No such file.*SCENEPARSE_ENCODER"):
        encoder.read_checkpoint()
    (tmp_path / encoder.CHECKPOINT).write_bytes(b"other weights")
    with pytest.raises(sceneparse.ModelError, match="checksum"):
        encoder.read_checkpoint()


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.delenv(encoder.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(sceneparse.ModelError, match=r"cannot fetch.*SCENEPARSE_ENCODER"):
        encoder.read_checkpoint()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("head.onnx", b"cut short", "head.onnx is damaged"),
        ("model.json", b"{", "model.json is damaged"),
        ("model.json", json.dumps({"format": "sceneparse-model", "version": 3}).encode(), "newer"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(room, tmp_path, name, content, cause):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / name).write_bytes(content)
    with pytest.raises(sceneparse.ModelError, match=cause):
        sceneparse.parse(room.image, model=folder)


def test_shipped_weights_stay_under_25_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 25e6


@pytest.mark.parametrize("measured", [False, True])
def test_an_embeddings_origin_does_not_matter(room, predicted, measured):
    embedding = predicted.evidence.embedding - predicted.evidence.embedding.mean((0, 1))
    depth = room.truth.depth.copy()
    depth[100:300, 150:330] += np.random.default_rng(0).uniform(0, 0.4, (200, 180))  # a heap that is no plane

    def labels(origin):
        evidence = replace(predicted.evidence, embedding=embedding + origin)
        return room.parse(evidence=lambda *_: evidence, depth=depth if measured else None).labels

    near, far = labels(0), labels(30)
    assert near.max() == far.max() and agreement(near, far) > 0.995
