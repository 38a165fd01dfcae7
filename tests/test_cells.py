from dataclasses import replace

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from rooms import bare_room, furnished, show

import sceneparse
from sceneparse.cells.overlaps import exclusive_pairs
from sceneparse.core.geometry import dot, rays_through, unit
from sceneparse.core.model import Model
from sceneparse.core.outlines import shared_borders
from sceneparse.pipeline import cells_of


@pytest.fixture(scope="module")
def scene(room):
    return on_grids(room)


def on_grids(shown, **settings):
    """The paper's program, on exact evidence."""
    origin = shown.parse().cells.graph["origin"]
    evidence = replace(origin.view.evidence, folds=shown.truth.folds.reshape(*shown.truth.depth.shape, -1))
    origin = replace(origin, view=replace(origin.view, evidence=evidence))
    sceneparse.solve(cells := cells_of(origin, Model.open(), sceneparse.Settings(**settings), grids=True))
    return sceneparse.decode(cells)


def grid_cells(scene):
    nodes = [cell for cell in scene.cells.nodes.values() if cell["axis"] is not None]
    return np.array([cell["polygon"] for cell in nodes]), np.array([cell["axis"] for cell in nodes])


@pytest.mark.parametrize("angles", [(0, 0, 0), (45, 0, 0), (20, -60, 15), (0, -90, 0)])
def test_each_grid_tiles_the_photo_and_stays_on_one_side_of_its_vanishing_line(angles):
    scene = on_grids(show(bare_room(), looking(np.array([0.3, 1.4, 1]), *angles), fov=100, size=(320, 240)))
    polygons, axes = grid_cells(scene)
    assert shapely.is_valid(polygons).all()
    for axis in range(3):
        own = polygons[axes == axis]
        assert shapely.area(own).sum() == pytest.approx(320 * 240, rel=0.015)
        assert shapely.union_all(own).area == pytest.approx(shapely.area(own).sum(), rel=1e-3)
        for polygon in own:
            sides = unit(rays_through(scene.camera.K, shapely.get_coordinates(polygon))) @ scene.camera.axes[axis]
            assert sides.min() > -1e-6 or sides.max() < 1e-6


@pytest.mark.parametrize("rule", ["centre", "iou"])
def test_the_rtree_finds_what_testing_every_pair_finds(room, rule):
    polygons, axes = grid_cells(on_grids(room, exterior_rays=8, interior_rays=12))
    if rule == "centre":
        overlap = shapely.intersects_xy(polygons[:, None], *shapely.get_coordinates(shapely.centroid(polygons)).T)
    else:
        shared = shapely.area(shapely.intersection(polygons[:, None], polygons))
        overlap = shared / shapely.area(shapely.union(polygons[:, None], polygons)) > 0.2
    expected = np.argwhere(np.triu((overlap | overlap.T) & (axes[:, None] != axes)))
    assert len(expected) > 50
    assert exclusive_pairs(polygons, axes, rule).tolist() == expected.tolist()


def test_the_graph_holds_all_five_potentials_and_a_feasible_answer(scene):
    cells = scene.cells
    names = {name for part in (*cells.nodes.values(), *cells.edges.values()) for name in part["potentials"]}
    assert names == {"local", "room", "smooth", "convex", "concave"}
    for a, b, exclusive in cells.edges(data="exclusive"):
        assert not (exclusive and cells.nodes[a]["active"] and cells.nodes[b]["active"])


def test_folds_are_rewarded_between_the_planes_that_make_them(room, scene):
    """The cupboard's front top edge is convex; its base on the floor is concave."""
    for kind, height, upper_axis in (("convex", 0.8, 1), ("concave", 0, 2)):
        fold = shapely.LineString([room.pixel(-0.8, height, -1), room.pixel(0, height, -1)])
        rewarded = []
        for a, b, potentials in scene.cells.edges(data="potentials"):
            pair = scene.cells.nodes[a], scene.cells.nodes[b]
            if (
                potentials.get(kind)
                and {c["axis"] for c in pair} == {1, 2}
                and all(c["polygon"].distance(fold) < 3 for c in pair)
            ):
                centres = [cell["polygon"].centroid for cell in pair]
                heights = [c.y - fold.interpolate(fold.project(c)).y for c in centres]
                rewarded.append(pair[np.argmin(heights)]["axis"] == upper_axis)
        assert len(rewarded) >= 3 and np.mean(rewarded) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_the_fold_dictionary_agrees_with_rendered_boxes(seed):
    from sceneparse.core.folds import is_concave
    from sceneparse.core.geometry import pixel_rays

    shown = furnished(seed)
    rays = pixel_rays(shown.K, (400, 300))
    points, normals = rays * shown.truth.depth[..., None], shown.truth.normals
    above, below = np.s_[:-1], np.s_[1:]
    gap = points[below] - points[above]
    towards = dot(normals[above], gap), -dot(normals[below], gap)  # each point lies before the other's plane
    fold = (dot(normals[above], normals[below]) < 0.1) & (towards[0] * towards[1] > 1e-9)
    found = is_concave(normals[above], normals[below], rays[above], rays[below] - rays[above])
    assert fold.sum() > 50
    assert (found == (towards[0] > 0))[fold].mean() > 0.99


def test_a_users_potential_changes_the_decoded_scene(room):
    original = on_grids(room)
    cells = original.cells
    for cell in cells.nodes.values():
        if cell["axis"] == 2:
            cell["potentials"]["mine"] = 5.0
    sceneparse.solve(cells)
    changed = sceneparse.decode(cells)
    assert {surface.facing for surface in changed.surfaces if surface.planar} == {"front"}
    assert len({surface.facing for surface in original.surfaces}) > 2


def test_a_candidates_straight_borders_are_rays(room):
    """The corner of the two walls runs to the vertical vanishing point."""
    scene = room.parse()
    corner = shapely.LineString([room.pixel(-2, 1.2, -3), room.pixel(-2, 2.2, -3)])
    active = [cell["polygon"] for cell in scene.cells.nodes.values() if cell["active"]]
    borders = shared_borders(np.array(active))
    ends = borders.ends[shapely.distance(shapely.linestrings(borders.ends), corner.centroid).argmin()]
    assert abs(unit(np.cross(*scene.camera.rays(ends))) @ scene.camera.axes[1]) < 1e-3
    assert shapely.LineString(ends).distance(corner) < 2 and np.ptp(ends[:, 1]) > 40
