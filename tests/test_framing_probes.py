import numpy as np
import pytest
from PIL import Image
from rooms import furnished

import sceneparse
from sceneparse.core.detail import FINE, QUICK
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import FEATURES
from sceneparse.evidence.network import NetworkSource
from sceneparse.evidence.probes import read_probes
from sceneparse.learn.probes import fit_framing_probes, framed
from sceneparse.photo import read_photo


def framing_of(image, quick=True):
    return NetworkSource(
        read_photo(np.ascontiguousarray(image)), Model.open(), sceneparse.Settings(), QUICK if quick else FINE
    ).cues()


@pytest.fixture(scope="module")
def upright():
    return np.asarray(Image.open("docs/room.jpg"))


@pytest.mark.parametrize(("turns", "quick"), [(0, False), (1, False), (0, True), (1, True), (2, True), (3, True)])
def test_the_turns_that_make_a_photo_upright_are_found(upright, turns, quick):
    framing = framing_of(np.rot90(upright, -turns), quick)
    assert framing.turns[turns] > 0.5 and sum(framing.turns) == pytest.approx(1)


def test_a_bent_photo_is_told_from_a_straight_one(upright):
    bent = framed(upright, np.random.default_rng(0), 24 * 18, 0, 0.3)[0]
    straight = framing_of(upright).bending
    assert abs(straight) < 0.12 and straight + 0.06 < framing_of(bent).bending < 0.45


def test_a_bent_view_shows_each_point_where_its_bending_says():
    rows, columns = np.indices((240, 320), np.float32)
    view = framed(np.dstack([columns - 159.5, rows - 119.5]), np.random.default_rng(0), 24 * 18, 1, 0.3)[0]
    offsets = np.moveaxis(np.indices(view.shape[:2]), 0, -1) - (np.array(view.shape[:2]) - 1) / 2
    r = np.linalg.norm(offsets, axis=-1) / np.hypot(*view.shape[:2]) * 2
    zoom = (np.linalg.norm(view, axis=-1) / (r / (1 - 0.3 * r**2)))[r > 0.3]
    assert zoom.std() < 0.01 * zoom.mean()


def test_probes_are_fitted_from_photos_and_rendered_views(tmp_path, monkeypatch):
    def encoder(image):  # its features are the picture itself, in which the top is the brightest
        return np.tile(image[::14, ::14].astype(np.float32), FEATURES // 3)

    monkeypatch.setattr("sceneparse.learn.probes._encoder", lambda _: encoder)
    lit = [(furnished(n).image * np.linspace(1, 0, 300)[:, None, None] ** 2).astype(np.uint8) for n in range(2)]
    Image.fromarray(lit[0]).save(tmp_path / "photo.png")
    np.savez(tmp_path / "view.npz", image=lit[1])
    probe = fit_framing_probes(
        [tmp_path / "photo.png", tmp_path / "view.npz"], Model.open(), tmp_path, 0, 1, views=120
    )
    assert [np.argmax(read_probes(encoder(np.rot90(lit[0], -k)), probe).turns) for k in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(4))
def test_a_cropped_view_has_the_photos_middle_where_its_offset_says(seed):
    rows, columns = np.indices((240, 320), np.float32)
    places = np.dstack([columns - 159.5, rows - 119.5])
    view, offset = framed(places, np.random.default_rng(seed), 24 * 18, 0, 0, "cropped")
    y, x = ((np.arange(n) + 0.5) / n - 0.5 for n in view.shape[:2])
    grid = np.dstack([*np.meshgrid(x, y), np.ones(view.shape[:2])]).reshape(-1, 3)
    affine = np.linalg.lstsq(grid, view.reshape(-1, 2))[0]
    assert np.append(offset, 1) @ affine == pytest.approx([0, 0], abs=1)


def test_opposite_corners_of_a_photo_have_opposite_offsets(upright):
    height, width = (0.65 * np.array(upright.shape[:2])).astype(int)
    first, second = (framing_of(part).offset for part in (upright[:height, :width], upright[-height:, -width:]))
    assert np.subtract(first, second).min() > 0.1


def test_probes_of_an_older_model_still_read_turns(upright):
    probes, features = Model.open().arrays("framing"), np.random.default_rng(0).normal(size=(3, 4, FEATURES))
    old = read_probes(features, {name: probes[name][..., :5] for name in ("weights", "bias")})
    assert old.turns == pytest.approx(read_probes(features, probes).turns)
    assert old.offset is None and old.strangeness is None
