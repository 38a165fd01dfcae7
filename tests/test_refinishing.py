"""New finishes on a rendered room whose geometry is known, under light that the tests draw themselves."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

import sceneparse
from sceneparse import Distortion, InputError, Scene
from sceneparse.cli import main
from sceneparse.photo import read_photo
from sceneparse.refinishing.colour import encoded, linear

BLUE, RED = (70, 125, 160), (190, 60, 50)
CHEQUER = np.array([[255, 0], [0, 255]], np.uint8)


def relit(scene, floor=0.5, wall=0.5):
    """The scene in greys of linear light. Its masks stay those of the photo."""
    light = np.where(scene.mask("floor") > 0.5, floor, np.where(scene.mask("wall") > 0.5, wall, 0.6))
    pixels = encoded(np.dstack([light] * 3).astype(np.float32))
    copy = Scene(scene._parsed, read_photo(pixels))
    copy._masks._materials = scene._masks._materials
    return copy


def finished(scene, *arguments, **options):
    return np.asarray(scene.refinish(*arguments, **options))


def core(mask, rim=4):
    return cv2.erode((mask > 0.999).view(np.uint8), np.ones((2 * rim + 1,) * 2, np.uint8)) > 0


def floor_metres(room):
    """The world's x and z under each pixel, were it floor."""
    rays = np.dstack([*np.indices(room.image.shape[:2])[::-1], np.ones(room.image.shape[:2])])
    rays = rays @ np.linalg.inv(room.K).T @ room.pose[:3, :3].T
    return (room.pose[:3, 3] - rays * room.pose[1, 3] / np.minimum(rays[..., 1:2], -1e-3))[..., ::2]


def plan_metres(scene):
    pixels = scene.camera.straightened(np.dstack(np.indices(scene.size[::-1])[::-1]))
    return cv2.perspectiveTransform(pixels, np.linalg.inv(scene.homography(scene.floor)))


def test_every_code_comes_back_from_linear_light():
    codes = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(encoded(linear(codes)), codes) and linear(codes)[0, 188] == pytest.approx(0.5, abs=0.004)


@pytest.mark.parametrize("target", ["wall", "floor", "left wall", 0])
@pytest.mark.parametrize(
    "finish", [(255, 0, 255), (np.full((4, 4, 3), (255, 0, 255)), 0.3)], ids=["paint", "tile"]
)
def test_just_the_pixels_of_the_mask_change(scene, target, finish):
    changed, mask = (finished(scene, {target: finish}) != scene.image).any(-1), scene.mask(target)
    assert mask.any() and not changed[mask == 0].any() and changed[mask > 0.2].all()


@pytest.mark.parametrize("colour", [BLUE, "#467da0", "rgb(70, 125, 160)", np.divide(BLUE, 255), list(BLUE)])
def test_an_evenly_lit_wall_gets_the_very_colour(scene, colour):
    assert np.abs(finished(relit(scene), {"wall": colour})[core(scene.mask("wall"))] - np.array(BLUE)).max() <= 1


def test_paint_keeps_a_shadow_and_a_lamps_glow_in_linear_light(scene):
    wall, (rows, columns) = core(scene.mask("wall")), np.indices(scene.size[::-1])
    light = 0.15 * np.where(columns < 60, 0.5, 1) * (1 + np.exp(-((columns - 258) ** 2 + (rows - 110) ** 2) / 900))
    result = linear(finished(relit(scene, wall=light), {"wall": (100, 100, 100)}))[..., 1]
    ratios = (result / light)[wall & (np.abs(columns - 60) > 3)]
    assert wall[110, 258] and wall[:, :50].any() and ratios.max() / ratios.min() < 1.4
    assert result[110, 258] > 3.5 * np.median(result[:, :50][wall[:, :50]])


def test_paint_hides_wallpaper(scene):
    rows, columns = np.indices(scene.size[::-1])
    result = finished(relit(scene, wall=0.3 + 0.15 * np.sin(rows) * np.sin(columns / 1.3)), {"wall": BLUE})
    assert result[core(scene.mask("wall"), 8), 2].std() < 3


@pytest.mark.parametrize("old", ["chequered", "grouted"])
def test_a_floor_loses_its_pattern_and_keeps_the_shadow_at_a_cupboards_foot(scene, room, old):
    x, z = np.moveaxis(floor_metres(room), -1, 0)
    squares, joints = (x // 0.2 + z // 0.2) % 2, (x % 0.4 < 0.02) | (z % 0.4 < 0.02)
    pattern = 0.15 + 0.3 * squares if old == "chequered" else np.where(joints, 0.1, 0.4)
    distance = shapely.distance(shapely.box(-1, -1.7, 0.2, -1), shapely.points(x, z))
    floor, shadow = core(scene.mask("floor"), 1), 1 - 0.7 * np.exp(-distance / 0.1)
    result = linear(finished(relit(scene, floor=pattern * shadow), {"floor": (150, 150, 150)}))[..., 1]
    clear, foot = result[core(floor, 15) & (distance > 0.5)], result[floor & (distance < 0.07)]
    assert clear.std() < 0.08 * clear.mean() and foot.mean() < 0.75 * clear.mean()


@pytest.mark.parametrize("height", [None, 2.4])
@pytest.mark.parametrize("lens", [None, Distortion([-0.08, 0, 0, 0])])
def test_tiles_have_the_plans_size_and_axes(scene, height, lens):
    sized = scene.rescaled(camera_height=height) if height else scene
    sized = relit(Scene(replace(sized._parsed, camera=replace(sized.camera, distortion=lens)), scene._photo))
    u, v = np.moveaxis(plan_metres(sized) / [0.5, 0.3], -1, 0)
    clear = core(sized.mask("floor")) & (np.abs(u % 1 - 0.5) < 0.4) & (np.abs(v % 1 - 0.5) < 0.3)
    result = finished(sized, {"floor": (CHEQUER, (1.0, 0.6))})[..., 0] > 180
    assert (result == (u // 1 + v // 1) % 2)[clear].mean() > 0.999


def test_wallpaper_stands_upright_at_true_size_and_can_be_turned(scene, room):
    stripes = np.array([[RED], [BLUE]], np.uint8)  # the upper half of each metre is red
    upright = finished(scene, {"wall": (stripes, (0.3, 1.0))})
    for point in ((-2, 1.75, -0.8), (-0.5, 1.75, -3), (-2, 1.25, -0.8), (-0.5, 1.25, -3)):
        red, _, blue = upright[tuple(np.rint(room.pixel(*point)).astype(int)[::-1])]
        assert (red > blue) == (point[1] == 1.75)
    turned = finished(scene, {"wall": (np.rot90(stripes, -1), (1.0, 0.3), 90)})
    assert np.abs(turned.astype(int) - upright).mean() < 0.5


def test_texture_too_fine_to_see_is_its_mean_in_linear_light(scene):
    result = finished(relit(scene), {"floor": (CHEQUER, 0.004)})[core(scene.mask("floor"))]
    assert np.abs(result.astype(int) - 188).max() <= 6


def test_a_tiles_edges_are_neither_jagged_nor_blurred(scene):
    """Against the mean of 36 samples in each pixel."""
    fine = np.dstack(np.meshgrid(*((np.arange(6 * side) - 2.5) / 6 for side in scene.size)))
    squares = (cv2.perspectiveTransform(fine, np.linalg.inv(scene.homography(scene.floor))) // 0.1).sum(-1) % 2
    truth = cv2.resize(squares, scene.size, interpolation=cv2.INTER_AREA)
    result, floor = linear(finished(relit(scene), {"floor": (CHEQUER, 0.2)}))[..., 0], core(scene.mask("floor"))
    assert np.abs(result - truth)[floor].mean() < 0.4 * np.abs(squares[3::6, 3::6] - truth)[floor].mean()


def test_walls_painted_one_by_one_have_no_seam_and_a_face_overrules_its_role(scene):
    whole, left = finished(scene, {"wall": BLUE}), scene.room.walls[0]
    each = finished(scene, {surface: BLUE for surface in scene.surfaces if surface.role == "wall"})
    assert np.abs(whole.astype(int) - each).max() <= 2
    accent, own = finished(scene, {left: RED, "wall": BLUE}), scene.mask(left)
    assert (accent[own > 0.99, 0] > accent[own > 0.99, 2]).all()
    assert np.abs(accent.astype(int) - whole)[own == 0].max() <= 1


def test_polygons_add_and_remove_regions_alike_in_masks_and_pictures(scene):
    cupboard = next(s for s in scene.surfaces if s.role == "object").polygon.buffer(-6)
    corners = [(230.2, 60.3), (285.2, 60.3), (260.5, 150.3)]
    mask = scene.mask("wall", add=cupboard, remove=corners)
    rows, columns = np.indices(mask.shape)
    added, removed = (shapely.contains_xy(p, columns, rows) for p in (cupboard, shapely.Polygon(corners)))
    assert mask[core(added, 1)].min() == 1 and not mask[removed].any() and scene.mask("wall")[removed].min() > 0.9
    assert np.array_equal(mask[core(~added & ~removed, 1)], scene.mask("wall")[core(~added & ~removed, 1)])
    changed = (finished(scene, {"wall": "magenta"}, add=cupboard, remove=[corners]) != scene.image).any(-1)
    assert not changed[mask == 0].any() and changed[mask > 0.2].all()


def test_a_region_added_to_one_target_leaves_the_others(scene):
    result = finished(scene, {"floor": RED, "wall": BLUE}, add={"floor": shapely.box(300, 20, 400, 90)})
    assert (result[25:85, 305:395, 0] > 1.5 * result[25:85, 305:395, 2]).all()


def test_a_role_that_is_not_in_view_changes_nothing(scene):
    assert not scene.mask("margin").any() and np.array_equal(finished(scene, {"margin": RED}), scene.image)


def test_a_texture_file_is_read_as_a_viewer_shows_it(scene, tmp_path):
    pixels, exif = np.random.default_rng(0).integers(0, 256, (8, 120, 3), np.uint8), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(path := tmp_path / "plank.png", exif=exif)
    expected = finished(scene, {"floor": (pixels, 1.5)})
    for given in (path, str(path), io.BytesIO(path.read_bytes()), Image.open(path)):
        assert np.array_equal(finished(scene, {"floor": (given, 1.5)}), expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["red"], "a finish for each target"),
        ([{"walls": RED}], "it has: floor, wall, ceiling, .*left wall"),
        ([{99: RED}], "not a surface"),
        *(([{"wall": bad}], "a finish is a colour") for bad in ("reddish", (0, 0, 300), (1, 2), CHEQUER, None)),
        *(([{"wall": (CHEQUER, bad)}], "in metres") for bad in (0, 600, np.nan, "big", (1, 1, 1))),
        ([{"wall": ("missing.jpg", 1)}], "missing.jpg: No such file"),
        ([{"wall": (CHEQUER, 1, np.inf)}], "degrees"),
        ([{"wall": RED, "floor": RED}, shapely.box(0, 0, 9, 9)], "which target"),
        ([{"wall": RED}, {"floor": shapely.box(0, 0, 9, 9)}], "gets no finish"),
        ([{"wall": RED}, [(0.1, 0.1), (0.5, 0.1), (0.5, 0.5)]], "covers no pixel"),
        *(([{"wall": RED}, bad], "a region is") for bad in ([(0, 0), (5, 5)], "all", [1, 2, 3, 4], 7)),
    ],
)
def test_what_cannot_be_used_is_named(scene, arguments, cause):
    with pytest.raises(InputError, match=cause):
        scene.refinish(*arguments)


def test_the_command_draws_what_the_library_does_and_spares_a_changed_file(scene, room, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(room.image).save("room.png"), Image.fromarray(CHEQUER).save("tile.png"), scene.save("s.json")
    words = (
        "refinish room.png --scene s.json --camera-height 2 --paint wall teal --texture floor tile.png 1x.5@-30"
    )
    words += " --add wall 100,200 200,200 200,300 --remove -5,0 400,20 350,90"
    assert main(words.split()) == 0
    expected = (
        sceneparse.load("s.json", "room.png")
        .rescaled(camera_height=2)
        .refinish(
            {"wall": "teal", "floor": (CHEQUER, (1, 0.5), -30)},
            {"wall": [(100, 200), (200, 200), (200, 300)]},
            [(-5, 0), (400, 20), (350, 90)],
        )
    )
    assert np.array_equal(Image.open("room.refinished.png"), expected)
    (tmp_path / "room.refinished.png").write_text("retouched")
    assert main(words.split()) == 0 and len(list(tmp_path.glob("room-*.refinished.png"))) == 1
    assert (tmp_path / "room.refinished.png").read_text() == "retouched"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give a finish"),
        ("--paint wall red --paint wall blue", "two finishes"),
        ("--texture floor tile.png 60cm", "in metres"),
        ("--paint wall red --remove 1,2 3,4", "three or more corners"),
        ("--paint margin red", "shows no bare margin"),
    ],
)
def test_the_command_names_a_fault_and_writes_nothing(photo, tmp_path, capsys, words, cause):
    assert main(["refinish", str(photo), "-o", str(tmp_path / "out"), *words.split()]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_floor_in_the_dark_stays_dark(scene):
    result = finished(relit(scene, floor=0.01), {"floor": "white"})[core(scene.mask("floor"))]
    assert 60 < np.median(result) < 130
