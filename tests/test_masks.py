"""Masks of a drawn room: two walls, a floor, a rug, a picture, and a pole that the polygons missed."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import shapely
from rooms import cupboard_room

import sceneparse
from sceneparse import CLASSES, Evidence, Role
from sceneparse.core.geometry import resized
from sceneparse.core.model import Model, save_part, start_folder
from sceneparse.learn.masks import example_of, fit_masks
from sceneparse.learn.network.lessons import EXACT_ROWS
from sceneparse.masks.guided_filter import GuidedFilter
from sceneparse.masks.materials import Masks
from sceneparse.masks.superpixels import Adjacency
from sceneparse.masks.voting import votes

SIZE = 1600, 1200
# Later ones are in front: class, (left, top, right, bottom), colour.
THINGS = [
    ("wall", (0, 0, 1600, 900), (200, 190, 170)),
    ("floor", (0, 900, 1600, 1200), (110, 70, 40)),
    ("rug", (203, 1001, 602, 1150), (40, 60, 140)),
    ("picture", (201, 203, 402, 405), (60, 140, 60)),
    ("cabinet", (1203, 602, 1600, 900), (240, 240, 250)),
    ("lamp", (601, 300, 622, 900), (30, 30, 30)),
]
LEFT, RIGHT, FLOOR, CABINET = range(4)


def box(left, top, right, bottom):
    return shapely.box(left - 0.5, top - 0.5, right - 0.5, bottom - 0.5)


@cache
def drawing():
    photo, classes = np.zeros((*SIZE[::-1], 3)), np.zeros(SIZE[::-1], int)
    for name, (left, top, right, bottom), colour in THINGS:
        photo[top:bottom, left:right], classes[top:bottom, left:right] = colour, CLASSES.index(name)
    photo[100:250, 900:1100] = 250, 245, 225  # a patch of sun
    return (photo + np.random.default_rng(0).normal(0, 1.5, photo.shape)).clip(0, 255).astype(np.uint8), classes


def shows(*names):
    return np.isin(drawing()[1], [CLASSES.index(name) for name in names])


def blurred(truth):
    """As a network gives it: small, soft and never sure."""
    return cv2.GaussianBlur(resized(truth.astype("f"), (288, 216)), (0, 0), 1) * 0.85 + 0.15 / len(CLASSES)


@pytest.fixture(scope="module")
def parsed(scene):
    cabinet = box(1150, 550, 1600, 900)  # too large
    polygons = box(0, 0, 800, 900), box(800, 0, 1600, 900) - cabinet, box(0, 900, *SIZE), cabinet
    roles = Role.WALL, Role.WALL, Role.FLOOR, Role.OBJECT
    surfaces = [replace(scene.surfaces[0], id=n, polygon=polygons[n], role=roles[n]) for n in range(4)]
    evidence = Evidence(scene.evidence.normals, classes=np.dstack([blurred(shows(name)) for name in CLASSES]))
    return replace(scene._parsed, size=SIZE, surfaces=tuple(surfaces), borders={}, evidence=evidence)


def masks_of(parsed, **maps):
    masks = Masks(replace(parsed, evidence=replace(parsed.evidence, **maps)), drawing()[0])
    return [masks([surface]) for surface in parsed.surfaces]


def worst_error(mask, truth, beyond):
    """Among the pixels that are more than `beyond` from the true edge."""
    near = cv2.morphologyEx(truth.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2 * beyond + 1,) * 2, np.uint8))
    return np.percentile(np.abs(mask - truth)[near == 0], 99.98)


def test_masks_are_crisp_and_hold_just_their_own_material(parsed):
    masks = masks_of(parsed)
    assert all(m.shape == SIZE[::-1] and m.dtype == np.float32 and m.min() >= 0 and m.max() <= 1 for m in masks)
    assert worst_error(masks[LEFT] + masks[RIGHT], shows("wall"), 1) < 0.1  # so their corner has no seam
    assert worst_error(masks[FLOOR], shows("floor"), 1) < 0.1
    assert worst_error(masks[CABINET], shows("cabinet"), 1) < 0.1  # the lamp is too far from its polygon
    assert not masks[LEFT][:, 804:].any() and not masks[RIGHT][:, :796].any()


def test_paint_reaches_a_doubtful_patch_that_no_edge_parts_from_its_wall(parsed):
    classes, wall, door = parsed.evidence.classes.copy(), CLASSES.index("wall"), CLASSES.index("door")
    classes[90:130, 30:70, wall], classes[90:130, 30:70, door] = 0.3, 0.6
    assert masks_of(parsed, classes=classes)[LEFT][500:720, 170:390].min() > 0.99


def test_a_sure_pixel_is_not_outvoted_by_its_colour(parsed):
    classes, wall, door = parsed.evidence.classes.copy(), CLASSES.index("wall"), CLASSES.index("door")
    classes[90:100, 30:40, wall], classes[90:100, 30:40, door] = 0.001, 0.99
    assert masks_of(parsed, classes=classes)[LEFT][520:535, 185:205].max() < 0.01


def test_a_polygon_is_all_wall_or_all_ceiling(parsed):
    classes, wall, ceiling = parsed.evidence.classes.copy(), CLASSES.index("wall"), CLASSES.index("ceiling")
    classes[90:130, 30:70, wall], classes[90:130, 30:70, ceiling] = 0.001, 0.99
    assert masks_of(parsed, classes=classes)[LEFT][500:720, 170:390].min() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_full_bilateral_grid_weighs_every_pair_of_pixels_by_their_coordinates(seed):
    random = np.random.default_rng(seed)
    places = np.vstack([np.indices((2, 3, 4)).reshape(3, -1).T, random.integers(0, (2, 3, 4), (40, 3))])
    values, gaps = random.random(len(places)), np.abs(places[:, None] - places)
    weights = (gaps[..., 0] == 0) * np.array([1, 0.3, 0, 0])[gaps[..., 1:]].prod(-1)
    areas = random.random(len(places)) + 0.1
    expected = weights @ (values * areas) / (weights @ areas)
    assert votes(values[:, None], areas, places.T[1:], places[:, 0])[:, 0] == pytest.approx(expected)


def test_a_rug_from_wall_to_wall_is_the_flooring(parsed):
    classes, floor, rug = parsed.evidence.classes.copy(), CLASSES.index("floor"), CLASSES.index("rug")
    classes[..., rug], classes[..., floor] = blurred(shows("floor", "rug")), 0.01
    assert worst_error(masks_of(parsed, classes=classes)[FLOOR], shows("floor", "rug"), 1) < 0.1


def test_fewer_maps_fall_back_on_bareness_and_then_on_the_polygon(parsed):
    left = masks_of(parsed, classes=None, bare=0.3 * blurred(shows("wall", "floor")))[LEFT]
    assert worst_error(left[:, :780], shows("wall")[:, :780], 2) < 0.1
    areas = [mask.sum() for mask in masks_of(parsed, classes=None)]
    assert areas == pytest.approx([surface.polygon.area for surface in parsed.surfaces], rel=0.03)


def test_margins_get_nothing(parsed):
    bar = box(0, 0, 100, 1200)
    surfaces = [replace(surface, polygon=surface.polygon - bar) for surface in parsed.surfaces]
    masks = masks_of(
        replace(parsed, surfaces=(*surfaces, replace(surfaces[0], id=4, polygon=bar, role=Role.MARGIN)))
    )
    assert not masks[4].any() and not sum(masks)[:, :100].any() and masks[LEFT][:890, 100:190].min() > 0.99


def test_the_guided_filter_is_a_ridge_regression_in_each_window():
    random = np.random.default_rng(0)
    guide, values = random.integers(0, 256, (5, 5, 3), np.uint8), random.random((5, 5), np.float32)
    fits = []
    for top, left in np.ndindex(3, 3):
        colours, targets = (
            guide[top : top + 3, left : left + 3].reshape(9, 3),
            values[top : top + 3, left : left + 3].ravel(),
        )
        centred = colours - colours.mean(0)
        slopes = np.linalg.solve(centred.T @ centred / 9 + 10**2 * np.eye(3), centred.T @ targets / 9)
        fits.append(targets.mean() + slopes @ (guide[2, 2] - colours.mean(0)))
    guided = GuidedFilter(guide, 1, 10)
    assert guided.applied(guided.coefficients(values))[2, 2] == pytest.approx(np.mean(fits), abs=1e-4)


def test_a_wall_meets_a_ceiling_of_its_own_colour_along_their_polygons(parsed):
    rows, columns = np.indices(SIZE[::-1])
    above, classes = rows < 70 + 12 * np.sin(columns / 40), parsed.evidence.classes.copy()  # the evidence wavers
    classes[..., CLASSES.index("ceiling")] = blurred(above)
    classes[..., CLASSES.index("wall")] = blurred(shows("wall") & ~above)
    top = box(0, 0, 1600, 70)
    surfaces = [replace(surface, polygon=surface.polygon - top) for surface in parsed.surfaces]
    surfaces.append(replace(surfaces[0], id=4, polygon=top, role=Role.CEILING))
    masks = masks_of(replace(parsed, surfaces=tuple(surfaces)), classes=classes)
    assert worst_error((masks[LEFT] + masks[RIGHT])[:95], rows[:95] >= 70, 8) < 0.1
    assert worst_error(masks[4], rows < 70, 8) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_is_the_best_choice_of_all(seed):
    random, pairs = np.random.default_rng(seed), np.column_stack(np.triu_indices(8, 1))
    gains, costs = random.integers(-20, 20, 8), random.integers(0, 4, len(pairs))
    choices = np.indices((2,) * 8).reshape(8, -1).T

    def worth(chosen):
        return chosen @ gains - np.ptp(chosen[..., pairs], axis=-1) @ costs

    assert worth(Adjacency(np.ones(8), pairs, costs, costs).cut(gains, costs).astype(int)) == worth(choices).max()


def far_wall(scene, *bands, beside):
    """From metres on a plain far wall to its mask there.

    It has faint bands (left, bottom, right, top) that the evidence hardly sees, `beside` a class in a rectangle.
    """
    room = cupboard_room()

    def drawn(left, bottom, right, top):
        corners = [room.pixel(x, y, -3) for x, y in ((left, bottom), (right, bottom), (right, top), (left, top))]
        return cv2.fillConvexPoly(
            np.zeros((360, 480), "u1"), np.rint(np.multiply(corners, 16)).astype("i"), 1, 8, 4
        )

    trim, thing = np.max([drawn(*band) for band in bands], 0), drawn(*beside[1])
    trim &= ~thing
    photo = (190 + 9 * trim - 100 * thing)[..., None].repeat(3, 2).astype(np.uint8)
    classes = np.zeros((216, 288, len(CLASSES)), np.float32)
    for name, share in (("wall", 1 - thing - 0.15 * trim), ("trim", 0.15 * trim), (beside[0], thing)):
        classes[..., CLASSES.index(name)] = resized(share.astype("f"), (288, 216))
    wall = replace(scene.surface_at(*room.pixel(-0.5, 1.5, -3)), id=0, polygon=box(0, 0, 480, 360))
    evidence = Evidence(scene.evidence.normals * 0 + wall.normal, classes=classes)
    mask = Masks(replace(scene._parsed, surfaces=(wall,), borders={}, evidence=evidence), photo)([wall])
    return lambda xs, ys: np.array(
        [mask[tuple(np.rint(room.pixel(x, y, -3)).astype(int)[::-1])] for x, y in np.broadcast(xs, ys)]
    )


@pytest.mark.parametrize(("name", "height"), [("floor", 0), ("cabinet", 0.9)], ids=["skirting", "upstand"])
def test_paint_keeps_off_a_faint_band_of_one_height(scene, name, height):
    mask = far_wall(scene, (-3, height, 3, height + 0.13), beside=(name, (-3, -1, 3, height)))
    along = np.linspace(-1.5, 1.5, 30)
    assert mask(along, height + 0.065).max() < 0.1 and mask(along, height + 0.19).min() > 0.9


def test_paint_keeps_off_a_faint_frame(scene):
    mask = far_wall(scene, (-0.62, 0.68, 0.62, 2.12), beside=("window", (-0.5, 0.8, 0.5, 2)))
    for out, painted in ((0.06, 0), (0.19, 1)):
        xs, ys = np.linspace(-0.5 - out, 0.5 + out, 12), np.linspace(0.8 - out, 2 + out, 12)
        rim = np.r_[mask(xs, ys[0]), mask(xs, ys[-1]), mask(xs[0], ys), mask(xs[-1], ys)]
        assert np.abs(rim - painted).max() < 0.2


def test_rows_of_tiles_are_no_upstand(scene):
    rows = [(-3, height, 3, height + 0.1) for height in (0.9, 1.1, 1.3)]
    assert far_wall(scene, *rows, beside=("cabinet", (-3, -1, 3, 0.9)))(np.linspace(-1, 1, 9), 0.96).min() > 0.9


def test_a_fitted_part_follows_its_examples(parsed):
    """They say that what looks like wall is a door."""
    photo, classes = drawing()
    taught = np.where(shows("wall"), CLASSES.index("door"), classes)
    weights = fit_masks([example_of(parsed, photo, taught + EXACT_ROWS)], seed=0)
    own = replace(parsed, own_parts={"masks": weights | {"blend": np.array([1, 0, 0])}})
    assert masks_of(own)[LEFT][500:800, 50:500].max() < 0.1 < masks_of(parsed)[LEFT][500:800, 50:500].min()


def test_a_models_own_part_reaches_the_masks_of_a_saved_scene(room, predicted, tmp_path):
    start_folder(tmp_path / "model")
    save_part(tmp_path / "model", "masks", {**Model.open().arrays("masks"), "blend": np.array([0.5, 0, -99])}, "")
    sceneparse.parse(room.image, model=tmp_path / "model").save(tmp_path / "scene.json")
    loaded = sceneparse.load(tmp_path / "scene.json", room.image)
    assert loaded.mask("wall").mean() < 0.1 * predicted.mask("wall").mean()
