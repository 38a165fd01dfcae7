from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from furnished import AHEAD, CABINET, TABLE, on_plan, the, true_to_scale
from rooms import CORNER_POSE, furnished

import sceneparse


def test_two_chairs_are_two_objects_and_not_part_of_their_table(lounge):
    assert sorted(thing.name for thing in lounge.objects) == ["cabinet", "chair 1", "chair 2", "lamp", "table"]
    areas = [thing.polygon.area for thing in lounge.objects]
    assert areas == sorted(areas, reverse=True)
    for surface in lounge.surfaces:
        assert (surface.object is None) or surface.id in lounge.objects[surface.object].surfaces
        assert lounge.graph.nodes[surface.id]["object"] == surface.object
    assert {"table top", "left wall", "floor", "ceiling"} <= {name for _, name in lounge.graph.nodes(data="name")}


@pytest.mark.parametrize(("category", "boxes"), [CABINET, TABLE])
def test_boxes_hold_the_furniture(lounge, category, boxes):
    corners = the(lounge, category).box.corners() + CORNER_POSE[:3, 3] * (1, 0, 1)
    assert corners.min(0) == pytest.approx(np.min(boxes, (0, 1)), abs=0.12)
    assert corners.max(0) == pytest.approx(np.max(boxes, (0, 1)), abs=0.12)
    shadow = shapely.MultiPoint(the(lounge, category).box.corners()[:, ::2] * (1, -1)).convex_hull
    assert shadow.symmetric_difference(the(lounge, category).footprint).area < 0.01


def test_cabinets_around_a_corner_do_not_fill_it():
    runs = [((-2, 0, -3), (0.5, 0.9, -2.4)), ((-2, 0, -2.4), (-1.4, 0.9, -0.6))]
    scene = true_to_scale([("cabinet", runs)])
    covered = shapely.union_all([thing.footprint for thing in scene.objects])
    true = shapely.union_all([shapely.box(*on_plan(a[0], b[2]), *on_plan(b[0], a[2])) for a, b in runs])
    assert covered.hausdorff_distance(true) < 0.17  # 12 cm along each axis


def test_things_stand_on_what_is_under_them(lounge):
    top = lounge.surfaces[the(lounge, "lamp").support]
    assert top.name == "table top" and the(lounge, "table").support == lounge.floor.id
    assert {surface.id for surface in lounge.standing_on(top)} == set(the(lounge, "lamp").surfaces)
    assert not {surface.object for surface in lounge.standing_on(lounge.floor)} & {None, the(lounge, "lamp").id}


def test_an_object_is_its_surfaces_out_to_its_true_outline(lounge):
    classes = lounge.evidence.classes.argmax(-1)
    pixels = (np.indices(classes.shape)[::-1].T + 0.5) * lounge.size / classes.shape[::-1] - 0.5
    for thing in lounge.objects:
        shown = shapely.union_all([lounge.surfaces[number].polygon for number in thing.surfaces])
        assert thing.polygon.intersection(shown).area > 0.75 * shown.area
        inside = classes.T[shapely.contains_xy(thing.polygon, *np.moveaxis(pixels, -1, 0))]
        assert (inside == sceneparse.CLASSES.index(thing.category)).mean() > 0.95


def test_the_graphs_borders_join_surfaces_into_objects(scene):
    """This evidence has no classes and no embedding of objects, so the folds are all there is to go by."""
    (cupboard,) = scene.objects
    assert len(cupboard.surfaces) > 1
    assert len(sceneparse.Scene(replace(scene._parsed, borders={})).objects) == len(cupboard.surfaces)


def test_an_edit_to_the_cells_shows_in_the_objects(lounge):
    cells, chair = lounge.cells.copy(), next(thing for thing in lounge.objects if thing.category == "chair")
    cells.add_node("mine", polygon=chair.polygon.envelope.buffer(40), axis=2, potentials={"mine": 1})
    sceneparse.solve(cells)
    assert len(sceneparse.decode(cells).objects) < len(lounge.objects)


def test_a_piece_that_leaves_the_photo_says_so(lounge):
    cut = the(true_to_scale([CABINET], pose=looking(np.array([1.0, 1.5, 1.5]), -10, -12)), "cabinet")
    assert cut.cropped and "≥" in repr(cut) and not any(thing.cropped for thing in lounge.objects)


def test_a_bed_runs_out_from_the_wall_of_its_headboard():
    """A wardrobe hides its foot, so that it looks wider than it is long."""
    bed = "bed", [((-2, 0, -2.2), (0.1, 0.5, -0.6)), ((-2, 0.5, -2.2), (-1.9, 1.1, -0.6))]
    scene = true_to_scale([bed, ("cabinet", [((-0.42, 0, 0.5), (0.6, 2, 1))])], pose=AHEAD)
    left, near, right, far = the(scene, "bed").footprint.bounds
    assert (left, right - left, far - near) == pytest.approx((on_plan(-2, 0, AHEAD)[0], 2.1, 1.6), abs=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_boxes_keep_under_the_ceiling_and_on_their_support(seed):
    scene = furnished(seed).parse()
    for thing in scene.objects:
        low, high = np.sort(thing.box.corners()[[0, -1], 1])
        assert high <= (scene.room.height or np.inf) + 0.02
        if thing.support is not None and scene.surfaces[thing.support].role == "floor":
            assert low == pytest.approx(0, abs=0.02)


def test_guessed_sides_keep_out_of_walls_and_other_furniture():
    """Each is shallower than its kind usually is, with its back out of sight."""
    things = [
        ("sofa", [((-1.6, 0, -1.0), (0.4, 1.45, -0.6))]),
        ("cabinet", [((-1.9, 0, -1.6), (0.7, 1.9, -1.05))]),
    ]
    scene = true_to_scale([*things, ("fridge", [((1.55, 0, -3), (1.95, 1.8, -2.7))])], pose=AHEAD)
    inside = shapely.box(*on_plan(-2.03, 3, AHEAD), *on_plan(2.03, -3.03, AHEAD))
    assert len(scene.objects) == 3 and all(inside.contains(thing.footprint) for thing in scene.objects)
    assert all(a.footprint.intersection(b.footprint).area < 0.02 for a, b in combinations(scene.objects, 2))
