import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from huggingface_hub import try_to_load_from_cache
from PIL import Image

import sceneparse
from sceneparse.core.geometry import degrees_between, resized, resized_labels
from sceneparse.core.model import SHIPPED
from sceneparse.evidence import encoder
from sceneparse.evidence.encoder_tuning import difference, difference_fault, with_difference
from sceneparse.evidence.runtime import start_session
from sceneparse.learn.network.encoder_graph import transformer


def test_the_default_call_recovers_a_room(room, predicted):
    assert np.median(degrees_between(predicted.normals, room.truth.normals)) < 1.5
    assert np.median(np.abs(predicted.depth / room.truth.depth - 1)) < 0.15
    roles = np.array([list(sceneparse.Role).index(surface.role) for surface in predicted.surfaces])
    assert (roles[predicted.labels] == room.truth.roles).mean() > 0.93
    assert predicted.reliability > 0.6


def test_a_quick_parse_finds_the_same_room(room, predicted):
    quick = sceneparse.parse(room.image, detail="quick")
    assert agreement(predicted.labels, quick.labels) > 0.9
    assert np.median(degrees_between(quick.normals, room.truth.normals)) < 2


def test_a_scenes_evidence_has_one_size_also_when_loaded(predicted, tmp_path):
    predicted.save(tmp_path / "scene.json")
    loaded = sceneparse.load(tmp_path / "scene.json").evidence.maps()
    assert {array.shape[:2] for array in loaded.values()} == {(216, 288)}
    assert all(np.array_equal(loaded[name], array) for name, array in predicted.evidence.maps().items())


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


def test_the_advice_for_a_corrupt_download_names_the_file_and_not_its_link(tmp_path, monkeypatch):
    repository = tmp_path.resolve() / "models--facebook--dinov2-small"
    blob, link = repository / "blobs" / "0123", repository / "snapshots" / encoder.REVISION / encoder.CHECKPOINT
    for path in (blob, link):
        path.parent.mkdir(parents=True)
    blob.write_bytes(b"cut short")
    link.symlink_to(blob)
    assert try_to_load_from_cache(
        encoder.REPOSITORY, encoder.CHECKPOINT, tmp_path.resolve(), encoder.REVISION
    ) == str(link)
    downloads = []
    monkeypatch.delenv(encoder.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: downloads.append(1) or link)
    with pytest.raises(sceneparse.ModelError, match="delete it") as caught:
        encoder.read_checkpoint()
    assert str(caught.value).startswith(f"{blob} ") and not downloads
    blob.unlink()
    with pytest.raises(sceneparse.ModelError):
        encoder.read_checkpoint()
    assert downloads


def test_a_tuning_is_stored_in_four_bits_to_within_half_a_step():
    random = np.random.default_rng(0)
    shapes = {"matrix": (6, 64), "vector": (6,), "kernel": (2, 3, 4, 4), "untouched": (4, 4)}
    published = {name: random.normal(size=shape).astype("f") for name, shape in shapes.items()}
    tuned = {name: a + random.normal(0, 0.1, a.shape).astype("f") for name, a in published.items()}
    tuned["untouched"], tuned["matrix"][0] = published["untouched"], published["matrix"][0]
    arrays = difference(tuned, published)
    assert arrays["matrix"].nbytes == 6 * 64 // 2 and "untouched" not in arrays
    assert difference_fault(published, arrays) is None
    for _ in range(2):  # nothing that it is given changes
        restored = with_difference(published, arrays)
        half_step = np.abs(tuned["matrix"] - published["matrix"]).max(1, keepdims=True) / 14
        assert (np.abs(restored["matrix"] - tuned["matrix"]) <= half_step + 1e-6).all()
        assert all(np.allclose(restored[name], tuned[name], atol=1e-6) for name in shapes.keys() - {"matrix"})


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.delenv(encoder.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(sceneparse.ModelError, match=r"cannot fetch.*SCENEPARSE_ENCODER"):
        encoder.read_checkpoint()


def test_shipped_weights_stay_under_40_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 40e6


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
