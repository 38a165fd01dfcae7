import io
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sceneparse
from sceneparse.export.scene_file import from_json


def test_a_saved_scene_comes_back_whole(predicted, room, tmp_path):
    predicted.save(path := tmp_path / "scene.json")
    loaded = sceneparse.load(path, image=room.image)
    assert loaded.to_json() == predicted.to_json()
    for name in ("labels", "normals", "depth", "confidence", "image"):
        assert np.array_equal(getattr(loaded, name), getattr(predicted, name))
    assert list(loaded.graph.edges(data=True)) == list(predicted.graph.edges(data=True))
    assert loaded.draw() == predicted.draw()


def test_a_scene_without_its_photo_still_draws(scene, room, tmp_path):
    scene.save(path := tmp_path / "scene.json")
    loaded = sceneparse.load(path)
    assert loaded.draw().size == scene.size and len(loaded.to_mesh().geometry) == len(scene.surfaces)
    with pytest.raises(sceneparse.InputError, match="image="):
        loaded.mask(0)
    with pytest.raises(sceneparse.InputError, match="480x360"):
        sceneparse.load(path, image=room.image[:100])


FORMAT_1 = Path(__file__).parent / "data" / "scene-format-1.json"


def test_format_1_keeps_opening():
    scene = sceneparse.load(FORMAT_1)
    assert scene.floor.offset == pytest.approx(1.5, abs=0.1)
    assert {kind for _, _, kind in scene.graph.edges(data="kind")} >= {"convex", "concave", "occluding"}
    assert json.loads(scene.to_json())["surfaces"] == json.loads(FORMAT_1.read_text())["surfaces"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: "[]", "not a sceneparse scene"),
        (lambda text: text.replace('"version":1', '"version":2'), "newer"),
        (lambda text: text.replace('"floor"', '"lava"'), "lava"),
    ],
)
def test_bad_scene_files_are_named(tmp_path, damage, cause):
    (path := tmp_path / "bad.json").write_text(damage(FORMAT_1.read_text()))
    with pytest.raises(sceneparse.SceneFileError, match=rf"bad\.json.*{cause}"):
        sceneparse.load(path)


JUNK = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.lists(st.integers(), max_size=3)
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_a_fuzzed_scene_file_is_refused_or_usable(data):
    parent = document = json.loads(FORMAT_1.read_text())
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or data.draw(st.integers(0, 5)) == 5:
            break
        parent = parent[key]
    parent[key] = data.draw(JUNK)
    with suppress(sceneparse.SceneFileError), np.errstate(all="ignore"):
        scene = sceneparse.Scene(from_json(json.dumps(document).encode(), "fuzzed"))
        assert scene.depth.shape == scene.normals.shape[:2] == scene.size[::-1]
        assert scene.to_graphviz().source and scene.to_json()


@pytest.mark.parametrize(("format", "magic"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_diagram_renders_without_system_graphviz(scene, tmp_path, monkeypatch, format, magic):
    monkeypatch.setenv("PATH", "")
    assert Path(scene.to_graphviz().render(outfile=tmp_path / f"graph.{format}")).read_bytes().startswith(magic)
    assert Path(scene.to_graphviz().render("g", tmp_path, format=format)).name == f"g.{format}"


def test_no_native_library_depends_on_what_fresh_memory_holds(photo):
    program = f"""
import sceneparse
for evidence in ("network", "primitives"):
    scene = sceneparse.parse({str(photo)!r}, evidence=evidence)
    scene.draw(), scene.to_mesh().export(file_type="glb")
    for format in ("svg", "png", "pdf"):
        scene.to_graphviz().pipe(format), scene.to_graphviz(pinned=True).pipe(format)
"""
    # glibc then fills new and freed memory with junk, which turns a rare crash into a certain one.
    junk = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    assert subprocess.run([sys.executable, "-c", program], env=os.environ | junk).returncode == 0


def test_without_graphvizs_libraries_dot_is_written_and_rendering_says_what_to_install(scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert scene.to_graphviz().source.startswith("digraph")
    with pytest.raises(sceneparse.SceneParseError, match="apt-get install libglib"):
        scene.to_graphviz().pipe()


def test_the_diagram_marks_kinds_and_shows_in_a_notebook(scene):
    diagram = scene.to_graphviz()
    for a, b, edge in scene.graph.edges(data=True):
        if edge["kind"] == "occluding":
            front = edge["borders"][0].front
            assert f"\t{front} -> {a + b - front} [color" in diagram.source
        elif edge["kind"] == "convex":
            assert f'\t{a} -> {b} [label="+"' in diagram.source
    assert "<svg" in diagram._repr_mimebundle_()["image/svg+xml"]
    assert scene.to_graphviz(pinned=True).source.count('!"') == len(scene.surfaces)


def test_overlays_are_bounded(scene):
    assert scene.draw().size == (480, 360) and scene.draw(longest=200).size == (200, 150)


def test_graphml_reads_back(scene):
    graph = nx.parse_graphml(scene.to_graphml(), node_type=int)
    assert dict(graph.nodes(data="role")) == dict(scene.graph.nodes(data="role"))
    assert list(graph.edges(data="kind")) == list(scene.graph.edges(data="kind"))


def test_a_glb_has_named_nodes_a_level_floor_and_the_photos_colours(scene, room):
    loaded = trimesh.load(io.BytesIO(scene.to_mesh().export(file_type="glb")), "glb")
    assert set(loaded.graph.nodes_geometry) == {f"{s.id}_{s.role}" for s in scene.surfaces}
    floor = loaded.geometry[f"{scene.floor.id}_floor"]
    assert np.abs(floor.vertices[:, 1]).max() < 1e-4 and (floor.face_normals[:, 1] > 0.99).all()
    expected = room.image[scene.labels == scene.floor.id].mean(0)
    assert floor.visual.to_color().vertex_colors[:, :3].mean(0) == pytest.approx(expected, abs=15)
    assert isinstance(floor.visual.material.baseColorTexture, Image.Image)
