"""Metres: from things of a usual height, and from what the user knows, unless that is contradicted."""

from dataclasses import replace

import numpy as np
import pytest
from boxes.rooms import looking
from furnished import EVERYTHING, parse_room
from rooms import bare_room, show

import sceneparse
from sceneparse.core.records import DOUBTFUL
from sceneparse.learn.scale_priors import priors_from
from sceneparse.room.heights import floor_share, heights
from sceneparse.room.scale import (
    FLOOR_POWER,
    SLIVER,
    scale_priors,
    with_camera_height,
    with_estimated_scale,
    with_room_checked,
)


@pytest.fixture(scope="module")
def lounge():
    return parse_room(EVERYTHING)[0].rescaled(camera_height=1.5)


@pytest.fixture(scope="module")
def sliver():
    """A view whose floor is a thin strip along the bottom."""
    return show(bare_room(), looking(np.array([0.5, 1.5, 1.0]), 10, 8.3))


def assert_doubted(scene, cause):
    assert scene.reliability < DOUBTFUL and any(cause in doubt for doubt in scene.doubts), scene.doubts


@pytest.mark.parametrize("stretch", [0.8, 1.25])
def test_things_of_known_size_correct_the_scale(lounge, stretch):
    found = {name: metres for name, metres in heights(lounge._parsed).items() if name != "worktop"}
    assert found == pytest.approx({"camera": 1.5, "ceiling": 2.6, "door": 2.05, "table": 0.75}, abs=0.06)
    corrected = with_estimated_scale(lounge._parsed.scaled(stretch))
    assert corrected.camera.height == pytest.approx(1.5, rel=0.11) and corrected.scale_error < 0.1
    blind = replace(lounge._parsed, evidence=replace(lounge.evidence, classes=None))
    assert with_estimated_scale(blind).scale_error > corrected.scale_error


def test_the_scale_does_not_jump_as_a_low_top_passes_for_a_table(lounge, monkeypatch):
    found = []
    for tops in ({}, {"table": 0.555}):
        monkeypatch.setattr("sceneparse.room.scale.heights", lambda _, tops=tops: {"camera": 1.15} | tops)
        found.append(with_estimated_scale(lounge._parsed).camera.height)
    assert found[1] == pytest.approx(found[0], rel=0.01)


@pytest.mark.parametrize("height", [150, 60, 0.15])
def test_a_height_in_other_units_is_doubted_until_it_is_mended(room, predicted, height):
    scene = sceneparse.parse(room.image, camera_height=height)
    assert_doubted(scene, "Is it in metres?")
    assert_doubted(predicted.rescaled(camera_height=height), "Is it in metres?")
    mended = scene.rescaled(camera_height=1.5)
    assert not mended.doubts and mended.reliability == pytest.approx(predicted.reliability)


@pytest.mark.parametrize(("ceiling", "possible"), [(1.3, False), (2.0, True), (9, True), (200, False)])
def test_a_room_that_cannot_be_is_doubted(lounge, ceiling, possible):
    assert bool(with_room_checked(lounge._parsed.scaled(ceiling / 2.6)).doubts) != possible


def test_a_height_that_leaves_no_headroom_is_doubted(room):
    assert_doubted(sceneparse.parse(room.image, intrinsics=room.K, camera_height=0.75), "the ceiling comes out")


def test_a_height_that_contradicts_measured_depth_is_doubted(room):
    known = {"intrinsics": room.K, "depth": room.truth.depth}
    measured = sceneparse.parse(room.image, **known)
    for scene in (sceneparse.parse(room.image, **known, camera_height=1.2), measured.rescaled(camera_height=1.2)):
        assert_doubted(scene, "contradicts the measured depth")
        assert scene.scale_error > 0.2
    assert not measured.rescaled(camera_height=1.52).doubts


def test_a_height_that_contradicts_a_measured_point_is_doubted(room):
    point = np.zeros_like(room.truth.depth)
    point[100, 300] = room.truth.depth[100, 300]
    assert not sceneparse.parse(room.image, intrinsics=room.K, depth=point, camera_height=1.5).doubts
    assert_doubted(sceneparse.parse(room.image, intrinsics=room.K, depth=point, camera_height=2.6), "measured")


def test_a_sliver_of_floor_does_not_shrink_a_sensors_depth(sliver):
    scene = sceneparse.parse(sliver.image, intrinsics=sliver.K, depth=sliver.truth.depth, camera_height=1.2)
    assert 0 < floor_share(scene._parsed) < SLIVER
    assert np.median(scene.depth / sliver.truth.depth) == pytest.approx(1, abs=0.01)
    assert_doubted(scene, "contradicts the measured depth")


def test_a_sliver_of_floor_at_the_wrong_distance_does_not_set_the_scale(sliver):
    parsed = sliver.parse(camera_height=1.5)._parsed
    assert 0 < floor_share(parsed) < SLIVER
    true = parsed.surfaces[0].offset
    sunk = tuple(replace(s, offset=2.0) if s is parsed.floor else s for s in parsed.surfaces)
    scaled = with_camera_height(replace(parsed, surfaces=sunk), 1.5, scale_priors(), True, False)
    assert scaled.camera.height == scaled.floor.offset == 1.5
    assert abs(scaled.surfaces[0].offset / true - 1) < min(0.125, scaled.scale_error)  # the floor alone says 0.25


def test_the_stated_error_grows_as_less_is_known(room, sliver):
    points = np.zeros((2, 360, 480), np.float32)
    points[0, 100, 300], points[1, 40::80, 40::80] = room.truth.depth[100, 300], room.truth.depth[40::80, 40::80]
    one, many = (room.parse(depth=depth).scale_error for depth in points)
    assert one > 1.3 * many > 1.3 * scale_priors()["shape"][0]
    assert sliver.parse(camera_height=1.5).scale_error > room.parse(camera_height=1.5).scale_error > many


def test_priors_are_recovered_from_measurements():
    random, count = np.random.default_rng(0), 3000
    rows = np.full((count, 3, 9), np.nan)
    rows[..., 0], rows[..., 1] = random.normal(0, [0.1, 0.1, 0.2], (count, 3)), 0.05
    rows[..., 3] = random.uniform(0.01, 0.3, (count, 1))
    rows[..., 2] = random.choice([-0.02, 0.02], (count, 1)) * rows[..., 3] ** FLOOR_POWER
    spreads = np.where(random.random((count, 3)) < 0.25, 0.4, 0.06)
    rows[..., 5] = 2.9 * np.exp(random.normal(0, spreads))
    priors, start = priors_from(rows, [str(n) for n in range(count)], scale_priors()), scale_priors()
    assert priors["ceiling"] == pytest.approx([2.9, 0.06, 0.25], rel=0.08)
    assert priors["evidence"] == pytest.approx([0.1, 0.2, start["evidence"][2]], rel=0.06)
    assert [*priors["shape"], *priors["floor"]] == pytest.approx([0.05, 0.02], rel=0.02)
    assert priors["door"] == pytest.approx(start["door"])  # none was seen
    assert priors_from(rows, ["one"] * count, start)["ceiling"][0] == pytest.approx(start["ceiling"][0], rel=0.02)
