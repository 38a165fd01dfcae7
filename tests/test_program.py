"""The program decides the scene, so edits to the cell graph show in it."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image, ImageOps

import sceneparse
from sceneparse import Constraint, decode, solve
from sceneparse.core.settings import POTENTIALS


def share_on_axis(scene, polygon, axis):
    on_axis = [s.polygon for s in scene.surfaces if s.planar and abs(s.normal @ scene.camera.axes[axis]) > 0.999]
    return shapely.union_all(on_axis).intersection(polygon).area / polygon.area


def lengths_by_kind(scene):
    borders = [border for *_, own in scene.graph.edges(data="borders") for border in own]
    return {kind: sum(b.line.length for b in borders if b.kind == kind) for kind in sceneparse.Kind}


def test_the_active_cells_tile_the_photo_and_make_up_the_surfaces(predicted):
    active = [cell["polygon"] for cell in predicted.cells.nodes.values() if cell["active"]]
    assert predicted.solution.optimal
    assert sum(polygon.area for polygon in active) == pytest.approx(predicted.labels.size, rel=0.002)
    shared = shapely.area(shapely.intersection(np.array(active)[:, None], [s.polygon for s in predicted.surfaces]))
    assert shared.max(1).sum() > 0.97 * predicted.labels.size


def test_cells_are_exclusive_just_when_they_overlap(predicted):
    cells = predicted.cells
    polygons = np.array([polygon for _, polygon in cells.nodes(data="polygon")])
    overlap = np.triu(shapely.area(shapely.intersection(polygons[:, None], polygons)) > 1, 1)
    exclusive = sorted(sorted(pair) for *pair, rivals in cells.edges(data="exclusive") if rivals)
    assert exclusive == np.argwhere(overlap).tolist()


def test_the_graph_holds_every_potential(predicted):
    parts = *predicted.cells.nodes.values(), *predicted.cells.edges.values()
    names = {name for part in parts for name in part["potentials"]}
    assert names == set(POTENTIALS)
    borders = [edge["potentials"] for edge in predicted.cells.edges.values() if not edge["exclusive"]]
    assert all(set(sceneparse.Kind) <= set(potentials) for potentials in borders)


@pytest.mark.parametrize("evidence", ["network", "primitives"])
def test_a_forced_cell_takes_its_axis(room, evidence):
    scene = sceneparse.parse(room.image, intrinsics=room.K, evidence=evidence)
    cells = scene.cells
    wrong = [
        name
        for name, cell in cells.nodes.items()
        if cell["axis"] == 2 and share_on_axis(scene, cell["polygon"], 1) > 0.9
    ]
    forced = max(wrong, key=lambda name: cells.nodes[name]["polygon"].area)
    assert share_on_axis(scene, cells.nodes[forced]["polygon"], 2) < 0.1
    solve(cells, [Constraint({forced: 1}, at_least=1)])
    assert share_on_axis(decode(cells), cells.nodes[forced]["polygon"], 2) > 0.85


def test_forbidden_and_penalized_cells_leave_the_scene(predicted):
    forbidden, penalized = predicted.cells.copy(), predicted.cells.copy()
    level = [name for name, axis in forbidden.nodes(data="axis") if axis == 1]
    solve(forbidden, [Constraint(dict.fromkeys(level, 1), at_most=0)])
    for cell in (penalized.nodes[name] for name in level):
        cell["potentials"]["mine"] = -100 * cell["polygon"].area / predicted.labels.size
    solve(penalized)
    for cells in (forbidden, penalized):
        assert share_on_axis(decode(cells), predicted.floor.polygon, 1) == 0


@pytest.mark.parametrize("margin", [0, 90])
def test_a_users_polygon_becomes_a_surface(room, margin):
    scene = sceneparse.parse(ImageOps.expand(Image.fromarray(room.image), (margin, 0)))
    polygon, cells = shapely.box(margin + 60, 280, margin + 160, 340), scene.cells
    assert shapely.total_bounds([p for _, p in cells.nodes(data="polygon")])[0] == pytest.approx(margin, abs=3)
    cells.add_node("crate", polygon=polygon, axis=2, potentials={"mine": 1})
    solve(cells)
    crate = decode(cells).surface_at(*polygon.centroid.coords[0])
    assert crate.facing == "front" and crate.polygon.symmetric_difference(polygon).area < 0.1 * polygon.area


def test_a_cell_with_no_polygon_is_named(predicted):
    cells = predicted.cells.copy()
    cells.add_node("shapeless", potentials={"mine": 1})
    solve(cells)
    with pytest.raises(sceneparse.InputError, match="shapeless"):
        decode(cells)


def test_borders_take_their_kinds_from_the_edges(predicted):
    cells = predicted.cells.copy()
    for edge in cells.edges.values():
        if "concave" in edge["potentials"]:
            edge["potentials"]["occluding"] = 1e3
    assert lengths_by_kind(predicted)["concave"] > 300
    assert lengths_by_kind(decode(cells))["concave"] < 20


def test_the_weights_of_the_last_solve_choose_the_kinds(predicted):
    cells = predicted.cells.copy()
    solve(cells, settings=sceneparse.Settings(weights={"concave": 0, "room": 0}))
    assert lengths_by_kind(decode(cells))["concave"] < 20


def test_a_border_that_the_planes_overrule_is_unsure(room, scene):
    """The floor meets the cupboard's front along its foot, and passes behind it elsewhere."""
    front = scene.surface_at(*room.pixel(-0.4, 0.4, -1))
    confidence = {b.kind: b.confidence for b in scene.graph.edges[front.id, scene.floor.id]["borders"]}
    assert confidence["occluding"] < 0.5 < confidence["concave"]


def test_the_room_potential_straightens_a_corner_that_the_evidence_bends(room):
    def bent(image, K):
        exact = room.exact(image, K)
        rows, columns = np.indices(room.truth.depth.shape)
        wave = np.rint(columns + 12 * np.sin(rows / 10)).astype(int).clip(0, columns.max())
        return sceneparse.Evidence(exact.normals[rows, wave], roles=exact.roles[rows, wave])

    def straight_share(**weights):
        scene = room.parse(evidence=bent, settings=sceneparse.Settings(weights=weights))
        left, far = (scene.surface_at(*room.pixel(*point)).id for point in ((-2, 1.8, -1), (0, 1.8, -3)))
        borders = scene.graph.edges[left, far]["borders"]
        folds = [np.diff(b.line.simplify(0.1).coords, axis=0) for b in borders if b.kind == "concave"]
        return max((np.hypot(*steps.T).max() for steps in folds), default=0) / sum(b.line.length for b in borders)

    assert straight_share() > 0.85 > straight_share(room=0)


def test_a_chair_against_a_wall_keeps_its_surface():
    scene = sceneparse.parse(Path(__file__).parent.parent / "docs" / "living-room.jpg")
    assert scene.surface_at(0.708 * scene.size[0], 0.517 * scene.size[1]).role == "object"


def test_dropped_cells_are_freed_at_once(predicted):
    gc.disable()
    try:
        solve(cells := predicted.cells.copy())
        decode(cells)
        reference = weakref.ref(cells)
        del cells
        assert reference() is None
    finally:
        gc.enable()


def test_a_copy_is_independent(predicted):
    copy = predicted.cells.copy()
    for part in (*copy.nodes.values(), *copy.edges.values()):
        part["potentials"].clear()
    copy.graph["weights"]["local"] = 0
    solve(copy)
    solve(cells := predicted.cells.copy())
    assert decode(cells).to_json() == predicted.to_json()


def test_decode_keeps_a_rescaling(predicted):
    twice = predicted.rescaled(camera_height=1).rescaled(camera_height=3)
    assert decode(twice.cells).camera.height == pytest.approx(3)
    assert decode(predicted.cells).camera.height == predicted.camera.height
