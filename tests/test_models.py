"""Model folders: old ones open, and damaged ones are refused by the name of the file."""

import hashlib
import json
import re
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import sceneparse
from sceneparse.core.detail import QUICK
from sceneparse.core.geometry import resized
from sceneparse.core.model import SHIPPED, Model, save_part, start_folder
from sceneparse.core.perceptron import Perceptron
from sceneparse.evidence.encoder import FEATURES, PATCH, Encoder, read_checkpoint
from sceneparse.evidence.network import NetworkSource
from sceneparse.evidence.probes import FramingCues
from sceneparse.photo import read_photo
from sceneparse.proposals.judges import Judges

A_WALL = {
    "normals": [0, 0, -1], "log_depth": [1], "edges": [-9] * 3, "roles": [0, 9, 0, 0], "log_uncertainty": [-3],
    "planarity": [9], "embedding": [0] * 10, "bare": [9],
}  # fmt: skip


def tiny_head(answers=A_WALL, source="features"):
    """A head of format 1 that sees a wall everywhere. Its embedding is a thousandth of the last features."""
    nodes, constants = [helper.make_node("ReduceMax", ["lens"], ["log_focal"], axes=[1])], []
    for name, bias in answers.items():
        matrix = np.eye(FEATURES, len(bias), len(bias) - FEATURES) * (name == "embedding") / 1000
        constants += [numpy_helper.from_array(np.array(a, "f"), name + n) for a, n in ((matrix, "*"), (bias, "+"))]
        nodes.append(helper.make_node("MatMul", [source, f"{name}*"], [f"{name}="]))
        nodes.append(helper.make_node("Add", [f"{name}=", f"{name}+"], [name]))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (dict.fromkeys([source, "detail", "rays", "lens"]), [*answers, "log_focal"])
    )
    graph = helper.make_graph(nodes, "head", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()


def format_1_folder(folder, name, content):
    (folder / name).write_bytes(content)
    parts = {name: {"sha256": hashlib.sha256(content).hexdigest(), "trained_on": "nothing"}}
    (folder / "model.json").write_text(json.dumps({"format": "sceneparse-model", "version": 1, "parts": parts}))
    return folder


def test_a_format_1_head_runs_on_the_published_encoder(room, tmp_path):
    folder, photo = format_1_folder(tmp_path, "head.onnx", tiny_head()), read_photo(room.image)
    source = NetworkSource(photo, Model.open(folder), sceneparse.Settings())
    published = Encoder(read_checkpoint(), 1)(resized(photo.working, (24 * PATCH, 18 * PATCH)))
    assert np.allclose(1000 * source(room.K).embedding, published[..., -10:], atol=1e-3)
    assert source.cues() == FramingCues()
    scene = sceneparse.parse(room.image, intrinsics=room.K, model=folder)
    assert scene.surfaces[0].role == "wall" and np.median(scene.depth) == pytest.approx(np.e, rel=0.1)
    assert scene.mask(0).mean() > 0.9


def test_a_format_1_folder_keeps_its_own_edge_classifier(room, tmp_path):
    shipped = Model.open().arrays("edges")
    start_folder(tmp_path / "new")
    save_part(
        tmp_path / "new", "edges", {n: a * (not n.endswith(("bias", "weights"))) for n, a in shipped.items()}, ""
    )
    folder = format_1_folder(tmp_path, "edges.safetensors", (tmp_path / "new" / "edges.safetensors").read_bytes())
    assert set(np.unique(sceneparse.structural_edges(room.image, model=folder).edge_map)) == {0, 0.5}


def test_the_judges_of_format_2_answer_as_they_did(room, tmp_path):
    """Each old judge's features, and where those stand among today's."""
    places = {"affinity": np.r_[:7, 8:82], "region": np.r_[:68], "relation": np.r_[:7, 8:97]}
    shipped, old = Model.open().arrays("judges"), {}
    for judge, rows in places.items():
        old |= {name: array for name, array in shipped.items() if name.startswith(judge)}
        old[f"{judge}.0.matrix"] = shipped[f"{judge}.0.matrix"][rows]
    old |= {name: shipped[name][..., :3] for name in ("region.2.matrix", "region.2.bias")}
    start_folder(tmp_path)
    save_part(tmp_path, "potentials", old, "")
    save_part(tmp_path, "potential-weights", {"local": np.ones(1), "smooth": np.ones(1)}, "")
    manifest = tmp_path / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
    for judge, rows in places.items():
        features = np.random.default_rng(0).normal(size=(9, len(shipped[f"{judge}.0.matrix"])))
        before, now = (
            Perceptron(old, judge)(features[:, rows]),
            getattr(Judges.of(Model.open(tmp_path)), judge)(features),
        )
        assert np.allclose(now[:, : before.shape[1]], before)
    assert sceneparse.parse(room.image, model=tmp_path).floor.facing == "up"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("head.onnx", b"cut short", "head.onnx is damaged"),
        ("model.json", b"{", "model.json is damaged"),
        ("model.json", b"[" * 100_000, "model.json is damaged"),
        ("model.json", json.dumps({"format": "sceneparse-model", "version": 4}).encode(), "newer"),
    ],
    ids=["checksum", "cut", "nested", "newer"],
)
def test_a_damaged_or_newer_model_is_refused(room, tmp_path, name, content, cause):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / name).write_bytes(content)
    with pytest.raises(sceneparse.ModelError, match=cause):
        sceneparse.parse(room.image, model=folder)


STEP = "encoder.layer.11.mlp.fc1.weight.step"
WRONG_PARTS = {
    "no ONNX": ("head.onnx", b"text"),
    "unknown input": ("head.onnx", tiny_head(source="pixels")),
    "input of another shape": ("head.onnx", tiny_head(source="rays")),
    "missing output": ("head.onnx", tiny_head({"normals": [0, 0, -1]})),
    "output of another shape": ("head.onnx", tiny_head(A_WALL | {"roles": [0, 9]})),
    "output not finite": ("head.onnx", tiny_head(A_WALL | {"log_depth": [np.nan]})),
    "a head as the decoder": ("decoder.onnx", tiny_head()),
    "no arrays": ("tuning.safetensors", b"text"),
    "another encoder": ("tuning", {"blocks.0.weight": np.ones(3, "f")}),
    "no step": ("tuning", {STEP.removesuffix(".step"): np.ones((1536, 192), np.uint8)}),
    "not packed": (
        "tuning",
        {STEP.removesuffix(".step"): np.ones((1536, 192), "f"), STEP: np.ones((1536, 1), "f")},
    ),
    "short probe": ("framing", {"weights": np.ones((9, 5), "f"), "bias": np.ones(5, "f")}),
}


@pytest.mark.parametrize(("name", "content"), WRONG_PARTS.values(), ids=WRONG_PARTS)
def test_a_wrong_network_with_a_right_checksum_is_named(room, tmp_path, name, content):
    save_part(format_1_folder(tmp_path, "head.onnx", tiny_head()), name, content, "")
    with pytest.raises(sceneparse.ModelError, match=re.escape(str(tmp_path / name))):
        source = NetworkSource(read_photo(room.image), Model.open(tmp_path), sceneparse.Settings(), QUICK)
        source(room.K), source.cues()


@pytest.mark.parametrize("damage", ["missing", "shorter", "deeper", "nan"])
@pytest.mark.parametrize("name", ["assignment", "clutter", "primitives", "primitives-boxes", "edges"])
def test_wrong_arrays_with_a_right_checksum_are_named(room, tmp_path, name, damage):
    arrays = dict(Model.open().arrays(name))
    array = arrays.pop(key := min(arrays))
    wrong = {"shorter": array[1:], "deeper": array[..., None], "nan": array * np.nan}
    start_folder(tmp_path)
    save_part(tmp_path, name, arrays | ({key: wrong[damage]} if damage in wrong else {}), "")
    with pytest.raises(sceneparse.ModelError, match=re.escape(f"{tmp_path / name}.safetensors is damaged")):
        Model.open(tmp_path).arrays(name)
        sceneparse.structural_edges(room.image, model=tmp_path)
