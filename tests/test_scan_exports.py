import base64
import io
import json
from copy import deepcopy

import networkx as nx
import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from rendered_scans import (
    ASKEW,
    THINGS,
    TURN,
    WALK,
    in_truth,
    scanned,
    turn_of_wrong_scales,
    walk_of_wrong_scales,
    walk_with_depth,
)  # fmt: skip

import sceneparse
from sceneparse.core.geometry import resized
from sceneparse.photo import read_photo

Z_UP = np.array([[0.8, 0, 0.6, 7], [0.6, 0, -0.8, -4], [0, 1, 0, 0.3], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def walked():
    return scanned(walk_with_depth(), WALK)


@pytest.fixture(scope="module")
def turned():
    return scanned(turn_of_wrong_scales(), TURN).rescaled(camera_height=1.5)


def distances_to_truth(points):
    """To the nearest side of the room or of a box."""
    boxes = np.array([((-2, 0, -3), (2, 2.6, 3)), *(box for _, own in THINGS for box in own)])
    beyond = np.abs(points[:, None] - boxes.mean(1)) - np.ptp(boxes, axis=1) / 2
    return np.abs(np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(-1).clip(max=0)).min(1)


def first_hit(mesh, start, direction):
    """The depth and the colour of the first triangle that faces a ray; brute force."""
    hits = []
    for part in mesh.geometry.values():
        rows = np.flatnonzero(part.face_normals @ direction < -1e-6)
        a, b, c = part.triangles[rows].transpose(1, 0, 2)
        columns = np.stack([np.broadcast_to(direction, a.shape), a - b, a - c], -1)
        t, u, v = np.linalg.solve(columns, (a - start)[..., None])[..., 0].T
        for i in np.flatnonzero((t > 0) & (u >= 0) & (v >= 0) & (u + v <= 1)):
            uv = np.array([1 - u[i] - v[i], u[i], v[i]]) @ part.visual.uv[part.faces[rows[i]]]
            hits.append((t[i], part.visual.material.to_color(uv[None])[0, :3].tolist()))
    return min(hits, default=(np.inf, [0, 0, 0]))


def test_a_walks_mesh_lies_on_the_room_and_has_a_node_for_each_surface(walked):
    mesh = walked.to_mesh()
    points = trimesh.sample.sample_surface(mesh.to_geometry(), 5000, seed=0)[0]
    assert (distances_to_truth(in_truth(walked, WALK, points)) < 0.04).mean() > 0.98
    names = {f"{surface.id}_{surface.role}": surface for surface in walked.surfaces}
    assert {name for name, surface in names.items() if surface.area > 0.1} <= mesh.geometry.keys() <= names.keys()


@pytest.mark.parametrize(("name", "scenes"), [("walked", walk_with_depth), ("turned", turn_of_wrong_scales)])
def test_the_mesh_looks_like_the_frames(name, scenes, request):
    scan, random, errors = request.getfixturevalue(name), np.random.default_rng(0), []
    mesh = scan.to_mesh()
    for number in random.integers(len(scan.poses), size=30):
        scene, pose, (column, row) = scenes()[number], scan.poses[number], random.integers(2, (478, 358))
        depth, colour = first_hit(mesh, pose[:3, 3], pose[:3, :3] @ scene.camera.rays([column, row]))
        true = scene.depth[row, column] * pose[1, 3] / scene.camera.height
        hues = [np.divide(rgb, max(np.sum(rgb), 1)) for rgb in (colour, scene.image[row, column])]
        errors.append([abs(depth / true - 1), np.abs(np.subtract(*hues)).max()])
    assert (np.percentile(errors, 85, axis=0, method="lower") < (0.04, 0.025)).all()


def test_no_seam_shows_where_the_exposure_changes():
    scenes = turn_of_wrong_scales()
    darkened = [sceneparse.Scene(s._parsed, read_photo(s.image // (1 + n % 2))) for n, s in enumerate(scenes)]
    walls = [
        [
            np.asarray(part.visual.material.baseColorTexture)
            for name, part in mesh.geometry.items()
            if "wall" in name
        ]
        for mesh in (scanned(own, TURN).to_mesh() for own in (scenes, darkened))
    ]
    for even, uneven in zip(*walls, strict=True):
        ratios = resized(uneven, (24, 12)).sum(-1) / resized(even, (24, 12)).sum(-1)
        assert np.ptp(np.percentile(ratios, [10, 90])) < 0.08


def test_a_closed_rooms_mesh_is_closed(turned):
    parts = [trimesh.Trimesh(p.vertices, p.faces) for n, p in turned.to_mesh().geometry.items() if n[:4] == "face"]
    shell = trimesh.util.concatenate(parts)
    shell.merge_vertices(digits_vertex=4)
    assert shell.is_watertight and shell.volume == pytest.approx(-4 * 6 * 2.6, rel=0.06)  # it faces inward


def test_the_other_exports_hold_the_graph(walked):
    graph = nx.parse_graphml(walked.to_graphml(), node_type=int)
    assert nx.utils.edges_equal(graph.edges, walked.graph.edges)
    assert json.loads(graph.nodes[walked.floor.id]["sightings"]) == list(map(list, walked.floor.sightings))
    svg = walked.to_graphviz().pipe("svg", encoding="utf-8")
    assert all(f"<title>{number}</title>" in svg for number in walked.graph) and "table" in svg
    cloud = walked.to_point_cloud()
    (table,) = (thing for thing in walked.objects if thing.category == "table")
    own = in_truth(walked, WALK, cloud.vertices[cloud.vertex_attributes["object"] == table.id])
    assert np.median(own, 0) == pytest.approx((0, 0.75, -0.5), abs=0.15)


@pytest.mark.parametrize(("world", "axes"), [(Z_UP, np.eye(3)[:2]), (np.eye(4), [[1, 0, 0], [0, 0, -1]])])
def test_the_occupancy_map_is_in_the_poses_frame(world, axes, tmp_path):
    scanned(walk_with_depth(), [world @ pose for pose in WALK]).save_occupancy_map(tmp_path / "a: b.yaml", 0.04)
    stated = yaml.safe_load((tmp_path / "a: b.yaml").read_text())
    darkness = 1 - np.asarray(Image.open(tmp_path / stated["image"])) / 255
    assert (stated["resolution"], stated["negate"], stated["origin"][2]) == (0.04, 0, 0)

    def near(x, z):
        """As `map_server` reads the cells round a place: its origin is the corner of the picture's last row."""
        column, row = ((axes @ (world[:3] @ (x, 0, z, 1)) - stated["origin"][:2]) // 0.04).astype(int)
        cells = darkness[::-1][row - 1 : row + 2, column - 1 : column + 2]
        return "occupied" if cells.max() > stated["occupied_thresh"] else cells.max() < stated["free_thresh"]

    assert [near(*place) for place in ((0, -0.5), (1.6, 1), (-2, 1), (0.5, 3))] == ["occupied"] * 4
    assert near(-1, 1) and near(1, -2) and near(0.8, -0.5) and darkness[0, 0] > stated["free_thresh"]


def test_an_occupancy_map_is_refused_a_wrong_name_or_size(walked, tmp_path):
    for name, resolution in (("map.pgm", 0.05), ("map.yaml", 0), ("map.yaml", 1e-5)):
        with pytest.raises(sceneparse.InputError):
            walked.save_occupancy_map(tmp_path / name, resolution)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scenes", [walk_with_depth, walk_of_wrong_scales])
def test_a_loaded_scan_goes_on_as_if_it_had_never_been_saved(scenes, tmp_path):
    poses = [None, *(ASKEW @ pose for pose in WALK[1:8])]
    scan = scanned(scenes()[:5], poses[:5])
    scan.save(tmp_path / "scan.json")
    loaded = sceneparse.load(tmp_path / "scan.json")
    assert loaded.to_json() == scan.to_json() and loaded.room.to_svg() == scan.room.to_svg() and loaded.doubts
    assert scanned(scenes()[5:8], poses[5:], loaded).to_json() == scanned(scenes()[5:8], poses[5:], scan).to_json()
    with pytest.raises(sceneparse.InputError, match="is a scan"):
        sceneparse.load(tmp_path / "scan.json", image=scenes()[0].image)


def test_a_rescaled_scan_and_an_empty_one_are_saved(turned, tmp_path):
    for scan in (sceneparse.Scan(), turned):
        scan.save(tmp_path / "scan.json", pictures=False)
        loaded = sceneparse.load(tmp_path / "scan.json")
        assert np.allclose(loaded.poses, scan.poses) and loaded.scale_error == scan.scale_error
    assert "/9j/" not in [key["picture"][:4] for key in json.loads(loaded.to_json())["keyframes"]]
    assert loaded.to_mesh().export(file_type="glb") and len(loaded.to_point_cloud().colors)


def test_the_file_has_none_of_a_photos_metadata(tmp_path):
    scene, exif = walk_with_depth()[0], Image.Exif()
    exif[0x010E] = "12 Secret Street"
    Image.fromarray(scene.image).save(tmp_path / "private.jpg", exif=exif, comment="12 Secret Street")
    scene.save(tmp_path / "scene.json")
    text = scanned([sceneparse.load(tmp_path / "scene.json", tmp_path / "private.jpg")], WALK[:1]).to_json()
    picture = base64.b64decode(json.loads(text)["keyframes"][0]["picture"])
    assert Image.open(io.BytesIO(picture)).size == scene.size
    assert b"Secret" not in picture and "Secret" not in text and "private" not in text


def leaves(value, path=()):
    """The path to each part of a document, with only the first two items of a list."""
    yield path
    items = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, item in items:
        yield from leaves(item, (*path, key))


def test_a_damaged_file_is_refused_or_still_works(tmp_path):
    document = json.loads(scanned(walk_of_wrong_scales()[:2], WALK[:2]).to_json())
    paths, random, refused = list(leaves(document))[1:], np.random.default_rng(0), 0
    for row in random.permutation(len(paths))[:80]:
        holder = spoilt = deepcopy(document)
        for key in paths[row][:-1]:
            holder = holder[key]
        holder[paths[row][-1]] = [None, -1, 0, 1e11, 1e300, "x", [], 0.5][random.integers(8)]
        (path := tmp_path / "scan.json").write_text(json.dumps(spoilt))
        try:
            scan = sceneparse.load(path)
        except sceneparse.SceneFileError:
            refused += 1
        else:
            assert np.isfinite([surface.offset for surface in scan.surfaces]).all()
            scan.add(walk_of_wrong_scales()[2], WALK[2])
            assert len(scan.graph)
    assert refused > 40


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.update(version=2), "newer"),
        (lambda d: d.update(keyframes=d["keyframes"] * 100), "more than 96 keyframes"),
        (lambda d: d["keyframes"][0].update(size=[10_000, 10_000]), "size"),
    ],
)
def test_a_file_past_a_limit_is_refused(change, words, tmp_path):
    change(document := json.loads(scanned(walk_with_depth()[:1], WALK[:1]).to_json()))
    (tmp_path / "scan.json").write_text(json.dumps(document))
    with pytest.raises(sceneparse.SceneFileError, match=words):
        sceneparse.load(tmp_path / "scan.json")
