import inspect
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tracemalloc
import zlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from importlib import metadata
from operator import getitem
from pathlib import Path

import graphviz
import networkx as nx
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sceneparse
from sceneparse.core.distortion import Distortion
from sceneparse.export.mesh import mesh_files
from sceneparse.export.packed_maps import unpacked_maps
from sceneparse.export.rendering import Diagram
from sceneparse.export.scene_file import from_json, to_json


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
    old, new = json.loads(FORMAT_1.read_text()), json.loads(scene.to_json())
    assert all(a.items() <= b.items() for a, b in zip(old["surfaces"], new["surfaces"], strict=True))
    assert old["borders"] == new["borders"] and old["evidence"].keys() == new["evidence"].keys()


def test_format_2_keeps_opening():
    path = FORMAT_1.with_name("scene-format-2.json")  # docs/room.jpg between black bars, saved by version 0.2.0
    scene, old = sceneparse.load(path), json.loads(path.read_text())
    new = json.loads(scene.to_json())
    assert all(a.items() <= b.items() for a, b in zip(old["surfaces"], new["surfaces"], strict=True))
    for name in ("size", "camera", "borders", "doubts", "reliability", "scale_error", "solution"):
        assert old[name] == new[name]
    kept, again = (unpacked_maps(each["confidence"], each["evidence"])[1].maps() for each in (old, new))
    assert all(np.array_equal(kept[name], again[name]) for name in old["evidence"])
    assert scene.surface_at(5, 120).role == "margin" and scene.surface_at(180, 220).role == "floor"
    assert scene.camera.distortion.coefficients[0] == -0.02
    assert scene.room.height == pytest.approx(2.6, rel=0.15) and "cabinet" in {o.category for o in scene.objects}
    assert "face_0_floor" in scene.to_mesh(complete=True).geometry


def checkerboard(side):
    """A scene file of side x side surfaces, each in front of the one above it."""
    document = json.loads(FORMAT_1.read_text())
    xs, ys = (np.linspace(-0.5, length - 0.5, side + 1) for length in document["size"])
    plain = document["surfaces"][0] | {"role": "object", "normal": [0, 0, -1]}
    document["surfaces"], document["borders"] = [], []
    for number, (row, column) in enumerate(np.ndindex(side, side)):
        ring = [[xs[column + across], ys[row + down]] for across, down in ((0, 0), (1, 0), (1, 1), (0, 1))]
        document["surfaces"].append(plain | {"id": number, "plane": number, "polygon": [ring]})
        border = {"between": [number - side, number], "kind": "occluding", "front": number, "confidence": 1}
        document["borders"] += [border | {"line": ring[:2]}] * (row > 0)
    return document


def test_a_scene_at_the_limit_is_drawn_with_straight_edges_and_one_past_it_is_refused(scene):
    diagram = sceneparse.Scene(from_json(json.dumps(checkerboard(32)).encode(), "many")).to_graphviz()
    assert "splines=line" in diagram.source and "splines=true" in scene.to_graphviz().source
    assert diagram.pipe("svg").count(b'class="node"') >= 1024
    tangled = checkerboard(2)
    tangled["borders"] *= 4097
    for document, cause in ((checkerboard(33), "1024 surfaces"), (tangled, "8192 borders")):
        with pytest.raises(sceneparse.SceneFileError, match=f"more than {cause}"):
            from_json(json.dumps(document).encode(), "many")


def test_maps_of_several_sizes_are_saved_exactly_and_probabilities_in_a_byte():
    parsed = from_json(FORMAT_1.read_bytes(), "old")
    sharp = np.random.default_rng(0).integers(256, size=(90, 120, 4)).astype(np.float32) / np.float32(255)
    text = to_json(replace(parsed, evidence=replace(parsed.evidence, roles=sharp), doubts=("It is dark.",)))
    loaded = from_json(text.encode(), "new")
    assert np.array_equal(loaded.evidence.roles, sharp) and loaded.doubts == ("It is dark.",)
    assert json.loads(text)["evidence"]["roles"]["dtype"] == "|u1"


def test_a_lens_and_a_margin_are_saved_and_the_margin_has_no_geometry():
    parsed = from_json(FORMAT_1.read_bytes(), "old")
    *kept, last = parsed.surfaces
    margin = replace(last, role=sceneparse.Role.MARGIN, planar=False, offset=0.0, area=0.0)
    camera = replace(parsed.camera, distortion=Distortion((0.05, 0, 0, 0)))
    text = to_json(replace(parsed, surfaces=(*kept, margin), camera=camera))
    scene = sceneparse.Scene(from_json(text.encode(), "new"))
    assert scene.camera.distortion == camera.distortion
    assert np.array_equal(scene.depth == 0, scene.labels == margin.id)
    assert len(scene.to_mesh().geometry) == len(kept)
    row, column = np.argwhere(scene.labels == scene.floor.id)[-1]
    assert scene.depth[row, column] == pytest.approx(scene.floor.depth_along(camera.rays([column, row])), 1e-4)


def filled(shape, value):
    data = zlib.compress(np.full(shape, value, "<f2").tobytes())
    return {"shape": shape, "dtype": "<f2", "data": b64encode(data).decode()}


@pytest.mark.parametrize("names", [[f"extra{n}" for n in range(40)], ["embedding", "instances"]])
def test_maps_too_large_to_hold_are_refused_before_any_is_unpacked(names):
    document = json.loads(FORMAT_1.read_text())
    document["evidence"] |= dict.fromkeys(names, filled((512, 512, 100), 0))
    data = json.dumps(document).encode()
    tracemalloc.start()
    with pytest.raises(sceneparse.SceneFileError, match="map"):
        from_json(data, "bomb")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("place", "change", "cause"),
    [
        (("surfaces", 0, "normal"), lambda normal: [-value for value in normal], "surface 0 faces away"),
        (("surfaces", 0, "normal"), lambda _: [1, 0, 0], "surface 0 faces away"),
        (("surfaces", 0, "area"), lambda _: -1, "surface 0 is impossible"),
        (("surfaces", 0, "offset"), lambda _: 1e60, "out of range"),
        (("surfaces", 0, "confidence"), lambda _: 7, "between 0 and 1"),
        (("reliability",), lambda _: -1, "between 0 and 1"),
        (("camera", "pose", 0), lambda row: [-value for value in row], "not a rotation"),
        (("camera", "pose", 1, 3), lambda _: -1, "under the floor"),
        (("evidence", "normals"), lambda _: filled((60, 80, 3), (0, 0, 1)), "normals map faces away"),
        (("evidence", "normals"), lambda _: filled((60, 80, 3), (0, 0, -9)), "normals map is impossible"),
        (("evidence", "depth"), lambda _: filled((60, 80), -1), "depth map is impossible"),
        (("evidence", "roles"), lambda _: filled((60, 80, 4), 3), "roles map is impossible"),
        (("evidence", "roles"), lambda _: filled((60, 80, 5), 0), "roles map has the wrong shape"),
        (("confidence",), lambda _: filled((60, 80), -1), "confidence map is impossible"),
    ],
)
def test_values_that_no_parse_gives_are_refused(place, change, cause):
    document = json.loads(FORMAT_1.read_text())
    parent = reduce(getitem, place[:-1], document)
    parent[place[-1]] = change(parent[place[-1]])
    with pytest.raises(sceneparse.SceneFileError, match=cause):
        from_json(json.dumps(document).encode(), "changed")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: "[]", "not a sceneparse scene"),
        (lambda text: text.replace('"version":1', '"version":3'), "newer"),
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
        assert np.isfinite(scene.depth).all() and scene.depth.min() > 0
        assert scene.to_graphviz().source and scene.to_json()


@pytest.mark.parametrize(("format", "magic"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_diagram_renders_without_system_graphviz(scene, tmp_path, monkeypatch, format, magic):
    monkeypatch.setenv("PATH", "")
    assert Path(scene.to_graphviz().render(outfile=tmp_path / f"graph.{format}")).read_bytes().startswith(magic)
    assert Path(scene.to_graphviz().render("g", tmp_path, format=format)).name == f"g.{format}"


def test_the_diagram_renders_after_pip_install_target(tmp_path):
    (program,) = (file for file in metadata.files("graphviz-pure") if file.stem == "graphviz-pure")
    (info := tmp_path / "graphviz_pure-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: graphviz-pure\nVersion: 1.0\n")
    (info / "RECORD").write_text(f"../../bin/{program.name},,\n")
    code = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
from sceneparse.export.rendering import Diagram
print(Diagram(body=["a"]).pipe("svg", encoding="utf-8"))"""
    assert b"program is missing" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
    (tmp_path / "bin").mkdir()
    shutil.copy(program.locate(), tmp_path / "bin")
    assert b"<svg" in subprocess.run([sys.executable, "-c", code], capture_output=True).stdout


def test_rendering_prints_nothing_and_draws_text_without_system_fonts(scene, monkeypatch, capfd):
    monkeypatch.setenv("FONTCONFIG_PATH", os.devnull)
    for format in ("svg", "png", "pdf"):
        scene.to_graphviz().pipe(format), scene.to_graphviz(pinned=True).pipe(format)
    assert capfd.readouterr() == ("", "")
    words = Diagram(body=['a [shape=plain label="left wall"]'])
    assert np.asarray(Image.open(io.BytesIO(words.pipe("png"))).convert("L")).min() < 100


@pytest.mark.parametrize("method", ["pipe", "render"])
def test_the_diagram_takes_graphvizs_own_arguments(method):
    ours, theirs = (inspect.signature(getattr(kind, method)).parameters for kind in (Diagram, graphviz.Digraph))
    assert [(p.name, p.kind, p.default) for p in ours.values()] == [
        (p.name, p.kind, p.default) for p in theirs.values()
    ]


def test_graphvizs_arguments_take_effect(tmp_path):
    diagram = Diagram(engine="neato", body=['a [pos="0,0"] b [pos="720,0"] a -> b'])
    assert float(diagram.pipe("plain", neato_no_op=True, quiet=True, encoding="utf-8").split()[2]) > 10
    assert float(diagram.pipe("plain", engine="dot").split()[2]) < 2
    assert Path(diagram.render("g", tmp_path, format="png", renderer="cairo")).name == "g.cairo.png"
    diagram.render(outfile=(kept := tmp_path / "kept.svg"), quiet=True)
    assert {path.name for path in tmp_path.iterdir()} == {"g", "g.cairo.png", "kept.svg"}
    kept.write_text("mine")
    with pytest.raises(FileExistsError):
        diagram.render(outfile=kept, raise_if_result_exists=True)
    with pytest.raises(ValueError, match="overwrite_source"):
        diagram.render(kept, outfile=kept)
    assert kept.read_text() == "mine"
    with pytest.raises(sceneparse.SceneParseError, match=r"as eps.*svg"):
        diagram.pipe("eps")
    for wrong in ({"engine": "-O"}, {"format": "movie"}, {"renderer": "pen"}):
        with pytest.raises(ValueError, match="unknown"):
            diagram.pipe(**wrong)
    with pytest.raises(graphviz.RequiredArgumentError):
        diagram.render(outfile=tmp_path / "graph")


def test_no_mesh_file_darkens_the_photo(scene, tmp_path):
    files = mesh_files(scene.to_mesh(), tmp_path / "mesh.obj")
    (material,) = (data.decode() for path, data in files.items() if path.suffix == ".mtl")
    assert {float(value) for line in re.findall(r"^Kd (.*)", material, re.M) for value in line.split()} == {1}
    assert {float(value) for line in re.findall(r"^Ks (.*)", material, re.M) for value in line.split()} == {0}


def test_the_diagram_marks_kinds_and_shows_in_a_notebook(scene):
    diagram = scene.to_graphviz()
    for a, b, edge in scene.graph.edges(data=True):
        if edge["kind"] == "occluding":
            front = edge["borders"][0].front
            assert f"\t{front} -> {a + b - front} [" in diagram.source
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
