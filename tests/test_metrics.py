from dataclasses import replace

import numpy as np
import pytest
from boxes.rooms import looking
from rooms import box, show, with_solids

from sceneparse import Kind, Scene
from sceneparse.learn.metrics import fold_gaps, frame_counts, sizeable_planes, summary
from sceneparse.learn.outline_metrics import DrawnOutlines
from sceneparse.learn.relations import Relation, reference_relations


@pytest.fixture(scope="module")
def room():
    """From high enough that the cupboard's top is a sizeable plane."""
    return show(with_solids(box((-1.0, 0, -1.7), (0.2, 0.8, -1.0))), looking(np.array([1.0, 1.9, 1.3]), 22, -18))


@pytest.fixture(scope="module")
def scene(room):
    return room.parse()


def figures(parsed, room, scene=None):
    classes = np.array([1, 0, 21, 2], np.uint8)[room.truth.roles]
    classes[(classes == 0) & (room.truth.bare == 0)] = 10  # a picture
    return summary([frame_counts(scene or Scene(parsed), room.truth, classes, masks=scene is not None)])


def with_borders(parsed, change):
    borders = {pair: tuple(change(pair, border) for border in shared) for pair, shared in parsed.borders.items()}
    return replace(parsed, borders=borders)


def test_the_reference_knows_how_a_cupboard_meets_its_room(room):
    def plane(*point):
        return room.truth.planes[tuple(np.rint(room.pixel(*point)[::-1]).astype(int))]

    def fold(a, b, kind):
        return Relation(*sorted((a, b)), kind)

    top, front, floor, far = plane(-0.4, 0.8, -1.3), plane(-0.4, 0.4, -1), plane(0.7, 0, -2), plane(0, 1.6, -3)
    clear, allowed = reference_relations(sizeable_planes(room.truth.planes), room.truth)
    assert clear >= {fold(top, front, "convex"), fold(front, floor, "concave"), fold(floor, far, "concave")}
    assert Relation(top, far, "occluding") in clear
    assert not allowed & {Relation(far, top, "occluding"), fold(top, front, "concave"), fold(floor, far, "convex")}


def test_an_exact_parse_scores_high(room, scene):
    scores = figures(scene._parsed, room, scene)
    assert scores["surfaces"] == len(scene.surfaces) and scores["covering"] > 0.95
    assert min(scores[f"{name} %"] for name in ("plane recall", "relation recall", "relation precision")) > 80
    assert min(scores[f"{name} %"] for name in ("outlines F", "paint IoU", "flooring IoU")) > 80
    assert max(scores["on planes mean"], scores["depth error %"], scores["fold gap 90th percentile %"]) < 2


def test_wrong_kinds_and_fronts_lose_their_own_recall(room, scene):
    swap = {Kind.CONVEX: Kind.CONCAVE, Kind.CONCAVE: Kind.CONVEX}
    bent = figures(with_borders(scene._parsed, lambda _, b: replace(b, kind=swap.get(b.kind, b.kind))), room)
    assert bent["convex recall %"] == bent["concave recall %"] == 0 < bent["occluding recall %"]
    assert bent["relation precision %"] < 60

    def reversed_front(pair, border):
        return border if border.front is None else replace(border, front=sum(pair) - border.front)

    behind = figures(with_borders(scene._parsed, reversed_front), room)
    assert behind["occluding recall %"] == 0 < behind["concave recall %"]


def test_depth_errors_and_fold_gaps_are_relative(room, scene):
    parsed = scene._parsed
    assert figures(parsed.scaled(1.2), room)["depth error %"] == pytest.approx(20, abs=1)
    sunk = tuple(replace(s, offset=s.offset * 1.25) if s.role == "floor" else s for s in parsed.surfaces)
    assert fold_gaps(replace(parsed, surfaces=sunk)).max() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("shift", "near"), [(0, 1), (2, 1), (3, 0.5), (4, 0)])
def test_an_outline_counts_within_two_and_a_half_pixels(shift, near):
    columns = np.indices((480, 640))[1]
    drawn = DrawnOutlines(np.where(columns < 300, 0, 5).astype(np.uint8))
    found = columns < 300 + shift
    counts = drawn.border_counts(found.astype(int), np.array([True, False])) | drawn.mask_counts("paint", found)
    shares = {name: hits / total for name, (hits, total) in counts.items()}
    assert shares.pop("paint IoU") == pytest.approx(286 / (286 + shift))
    assert set(shares.values()) == {near}


def test_a_frame_with_no_planes_or_labels_changes_no_figure_of_planes(room, scene):
    empty = replace(room.truth, planes=np.full_like(room.truth.planes, -1))
    whole, bare = (frame_counts(scene, truth, None, masks=True) for truth in (room.truth, empty))
    assert summary([whole, bare])["covering"] == summary([whole])["covering"]
    assert np.isnan(summary([bare])["plane recall %"]) and "outlines F %" not in summary([whole])
