"""Margins, turns and lens distortion: results stay in the pixels of the photo as given."""

import pickle

import cv2
import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from rooms import CORNER_POSE, bare_room, box, show, with_solids

import sceneparse
from sceneparse import Camera, Distortion
from sceneparse.core.geometry import centred_intrinsics, degrees_between, project
from sceneparse.core.raster import frame_of
from sceneparse.evidence.probes import FramingCues
from sceneparse.intake.trials import Trial
from sceneparse.photo import read_photo
from sceneparse.photo.margins import picture_box


def assert_whole(scene, tmp_path):
    """Polygons tile the photo, borders run along them, and the scene survives a file and a pickle."""
    polygons = [surface.polygon for surface in scene.surfaces]
    assert all(polygon.geom_type == "Polygon" and polygon.is_valid for polygon in polygons)
    assert shapely.area(polygons).sum() == pytest.approx(frame_of(scene.size).area)
    assert shapely.union_all(polygons).symmetric_difference(frame_of(scene.size)).area < 1e-3
    for a, b, borders in scene.graph.edges(data="borders"):
        for border in borders:
            assert all(polygons[n].boundary.buffer(0.01).contains(border.line) for n in (a, b))
            assert border.front in (None, a, b)
    assert sceneparse.decode(pickle.loads(pickle.dumps(scene)).cells).to_json() == scene.to_json()
    scene.save(tmp_path / "scene.json")
    assert np.array_equal(sceneparse.load(tmp_path / "scene.json").depth, scene.depth)


@pytest.mark.parametrize(
    ("pads", "colour"), [(((90, 90), (0, 0)), 0), (((40, 0), (60, 30)), 255), (((0, 0), (70, 70)), 128)]
)
def test_margins_change_nothing_and_are_no_geometry(room, predicted, pads, colour, tmp_path):
    scene = sceneparse.parse(np.pad(room.image, [*pads, (0, 0)], constant_values=colour))
    (top, _), (left, _) = pads
    inside = np.s_[top : top + 360, left : left + 480]
    margins = [surface for surface in scene.surfaces if surface.role == "margin"]
    assert len(margins) == np.count_nonzero(pads) and not any(scene.graph[surface.id] for surface in margins)
    assert len(scene.to_mesh().geometry) == len(predicted.surfaces)
    assert pytest.approx(np.outer([left, top, 0], [0, 0, 1]), abs=1e-6) == scene.camera.K - predicted.camera.K
    assert np.quantile(np.abs(scene.depth[inside] / predicted.depth - 1), 0.98) < 0.01
    assert np.count_nonzero(scene.depth) == predicted.depth.size
    assert_whole(scene, tmp_path)


def test_a_compressed_screenshot_with_a_clock_in_its_bar(room):
    screen = np.pad(room.image, [(203, 251), (0, 0), (0, 0)])
    cv2.putText(screen, "12:30", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    data = cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
    assert picture_box(read_photo(data)) == pytest.approx((0, 203, 480, 563), abs=1)


@pytest.mark.parametrize("seed", range(6))
def test_compressed_bars_of_any_colour(room, seed):
    random = np.random.default_rng(seed)
    top, bottom = random.integers(40, 200, 2)
    screen = np.full((top + 360 + bottom, 480, 3), random.integers(256, size=3), np.uint8)
    screen[top:-bottom] = room.image
    data = cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
    assert picture_box(read_photo(data)) == pytest.approx((0, top, 480, top + 360), abs=2)


def test_a_painted_ceiling_with_a_straight_edge_is_no_margin(room):
    image = room.image.copy()
    image[:80] = np.linspace([150, 170, 200], [158, 178, 208], 480)
    assert picture_box(read_photo(image)) == (0, 0, 480, 360)


def test_a_burnt_out_ceiling_and_a_thin_rim_are_no_margins(room):
    rows, columns = np.indices((360, 480))
    burnt = np.where((rows < 60 + columns / 8)[..., None], np.uint8(255), room.image)
    assert picture_box(read_photo(255 - rows // 3)) == (0, 0, 480, 360)  # a white wall, fading
    assert picture_box(read_photo(burnt)) == (0, 0, 480, 360)
    assert picture_box(read_photo(np.pad(room.image, [(5, 5), (5, 5), (0, 0)]))) == (0, 0, 490, 370)


def turned(vector, turns):
    x, y, z = vector
    for _ in range(turns):
        x, y = y, -x
    return np.array([x, y, z])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_gravity_turns_the_photo_and_its_depth_and_is_the_vertical(room, turns, tmp_path):
    up, depth = turned(room.pose[1, :3], turns), np.rot90(room.truth.depth, turns)
    K = centred_intrinsics(room.K[0, 0], depth.shape[::-1])
    scene = sceneparse.parse(np.rot90(room.image, turns), intrinsics=K.ravel(), up=9.8 * up, depth=depth)
    assert scene.camera.axes[1] == pytest.approx(up) and pytest.approx(K) == scene.camera.K
    assert degrees_between(scene.floor.normal, up) < 1 and scene.camera.height == pytest.approx(1.5, abs=0.02)
    assert np.median(np.abs(scene.depth / depth - 1)) < 0.01
    assert np.median(np.abs(cv2.resize(scene.evidence.depth, scene.size) / depth - 1)) < 0.01
    assert_whole(scene, tmp_path)


@pytest.fixture(scope="module")
def wide():
    return show(with_solids(box((-1, 0, -1.7), (0.2, 0.8, -1))), CORNER_POSE, 135, (1000, 750))


def through(lens, wide):
    """The photo and the depth that a 480x360 camera would take from the same place."""
    places = project(wide.K, lens.rays(np.dstack(np.meshgrid(np.arange(480), np.arange(360))))).astype("f")
    return (
        cv2.remap(array, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for array in (wide.image, wide.truth.depth)
    )


@pytest.mark.parametrize(
    ("focal", "distortion"),
    [(330, Distortion([-0.28, 0.07, 0.001, -0.002])), (260, Distortion([0] * 4, "fisheye"))],
)
def test_given_distortion(wide, focal, distortion, tmp_path):
    lens = Camera(centred_intrinsics(focal, (490, 350)), np.eye(4), "given", distortion)
    image, depth = through(lens, wide)
    scene = sceneparse.parse(image, intrinsics=lens.K, distortion=distortion, depth=depth)
    assert scene.camera.distortion == distortion and pytest.approx(lens.K) == scene.camera.K
    assert degrees_between(scene.camera.axes[1], wide.pose[1, :3]) < 0.5
    assert np.quantile(np.abs(scene.depth / depth - 1), 0.9) < 0.03
    assert_whole(scene, tmp_path)


@pytest.mark.parametrize("focal", [260, 300])
def test_a_fisheye_that_nobody_mentioned_is_estimated(wide, focal, tmp_path):
    lens = Camera(centred_intrinsics(focal, (480, 360)), np.eye(4), "given", Distortion([0] * 4, "fisheye"))
    scene = sceneparse.parse(next(through(lens, wide)))
    assert scene.camera.fov(480) == pytest.approx(lens.fov(480), rel=0.08)
    assert scene.camera.K[0, 0] == pytest.approx(focal, rel=0.08)
    assert degrees_between(scene.camera.axes[1], wide.pose[1, :3]) < 2
    assert_whole(scene, tmp_path)


def test_a_fisheye_that_faces_a_bare_wall_gets_its_focal_length_from_its_bending():
    wide = show(bare_room(), looking(np.array([0.4, 1.5, 0.5]), 90, -5), 135, (1000, 750))
    lens = Camera(centred_intrinsics(280, (480, 360)), np.eye(4), "given", Distortion([0] * 4, "fisheye"))
    assert sceneparse.parse(next(through(lens, wide))).camera.K[0, 0] == pytest.approx(280, rel=0.04)


@pytest.mark.parametrize(("sure", "turns"), [(0.72, 0), (0.99, 2)])
def test_a_turn_needs_firm_evidence(room, monkeypatch, sure, turns):
    """The photo is unsure as given; any turned copy says, this surely, that the half turn is upright."""

    def cues(trial):
        if not trial.framing.turns:
            return FramingCues((0.6, 0.05, 0.3, 0.05))
        rest = (1 - sure) / 3
        return FramingCues(tuple(np.roll([sure, rest, rest, rest], 2 - trial.framing.turns)))

    monkeypatch.setattr(Trial, "cues", property(cues))
    scene = sceneparse.parse(room.image, intrinsics=room.K, detail="quick")
    assert scene.cells.graph["origin"].view.framing.turns == turns


def test_a_known_height_sets_the_scale_also_when_decoded_again(room):
    scene = room.parse(camera_height=3)
    assert scene.camera.height == pytest.approx(3) == sceneparse.decode(scene.cells).floor.offset
    assert np.median(scene.depth / room.truth.depth) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(
    "options",
    [{"up": [0, 0, 0]}, {"up": [0, 1]}, {"camera_height": -1}, {"distortion": [0.1] * 4}, {"detail": "x"}],
)
def test_impossible_knowledge_is_refused(room, options):
    with pytest.raises(sceneparse.InputError, match=next(iter(options))):
        sceneparse.parse(room.image, **options)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_stored_sideways_with_no_tag(room, predicted, turns):
    scene = sceneparse.parse(np.rot90(room.image, turns))
    assert degrees_between(scene.camera.axes[1], turned(predicted.camera.axes[1], turns)) < 1
    assert np.median(np.abs(scene.depth / np.rot90(predicted.depth, turns) - 1)) < 0.03 and not scene.doubts


@pytest.mark.parametrize(
    ("yaw", "pitch", "size"),
    [
        (20, -65, (480, 360)),
        (130, -50, (480, 360)),
        (270, -50, (336, 252)),
        (90, -4, (360, 480)),
        (300, 2, (360, 480)),
    ],
)
def test_steep_views_and_wide_views_of_a_bare_room_are_not_turned(yaw, pitch, size):
    shown = show(bare_room(), looking(np.array([0.4, 1.5, -1.7 if pitch < -60 else 0.5]), yaw, pitch), 85, size)
    scene = sceneparse.parse(shown.image, intrinsics=shown.K)
    assert degrees_between(scene.camera.axes[1], shown.pose[1, :3]) < 3
    assert not any("which way up" in doubt for doubt in scene.doubts)
