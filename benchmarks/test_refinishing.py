"""A first `refinish` of a scene, its masks included, beside a default parse of the same photo."""

import numpy as np
import pytest
from PIL import Image

import sceneparse
from sceneparse.core.geometry import size_with_area

TILE = np.pad(np.full((500, 500), 200, np.uint8), 6, constant_values=90), 0.6
FINISHES = {"paint": {"wall": "#467d96"}, "paint and tiles": {"wall": "#467d96", "floor": TILE}}
PARSES_ALLOWED = {"2MP": 2, "12MP": 8}


@pytest.fixture(scope="module", params=PARSES_ALLOWED)
def photo(request, photos, tmp_path_factory):
    large, path = Image.open(photos["12MP"]), tmp_path_factory.mktemp("refinishing") / f"{request.param}.jpg"
    large.resize(size_with_area(large.size, int(request.param[:-2]) * 1e6)).save(path, quality=92)
    return path


def test_parse(timed, photo, benchmark):
    benchmark.group = f"refinish at {photo.stem}, which may take {PARSES_ALLOWED[photo.stem]} parses"
    timed(lambda: sceneparse.parse(photo))


@pytest.mark.parametrize("finishes", FINISHES)
@pytest.mark.parametrize("again", [False, True], ids=["first", "again"])
def test_refinish(photo, finishes, again, benchmark):
    benchmark.group = f"refinish at {photo.stem}, which may take {PARSES_ALLOWED[photo.stem]} parses"
    scene = sceneparse.parse(photo)
    benchmark.pedantic(
        lambda own: own.refinish(FINISHES[finishes]),
        setup=lambda: ((scene if again else sceneparse.Scene(scene._parsed, scene._photo),), {}),
        rounds=5,
        warmup_rounds=1,
    )
