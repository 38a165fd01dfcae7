"""Inputs for the benchmarks: a rendered room, or the photo that `--photo` names."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import sceneparse
from sceneparse.core.geometry import size_with_area

MEGAPIXELS = {"0.3MP": 0.3072, "12MP": 12.19, "48MP": 48}


def pytest_addoption(parser):
    parser.addoption("--photo", type=Path, default=Path(__file__).parent.parent / "docs" / "room.jpg")
    parser.addoption("--lu-vp-python", help="a Python that has lu-vp-detect, which needs its own OpenCV")
    parser.addoption("--batch", type=int, default=40, help="photos in the batch whose memory is watched")


@pytest.fixture(scope="session")
def photos(request, tmp_path_factory):
    """JPEGs by size. The large ones get grain, without which they would decode unrealistically fast."""
    folder, paths = tmp_path_factory.mktemp("photos"), {}
    source = ImageOps.exif_transpose(Image.open(request.config.getoption("--photo"))).convert("RGB")
    for name, megapixels in MEGAPIXELS.items():
        pixels = np.asarray(source.resize(size_with_area(source.size, megapixels * 1e6)))
        if megapixels > 1:
            pixels = pixels.clip(0, 247) + np.random.default_rng(0).integers(
                9, size=(*pixels.shape[:2], 1), dtype="u1"
            )
        paths[name] = folder / f"{name}.jpg"
        Image.fromarray(pixels).save(paths[name], quality=92)
    return paths


@pytest.fixture(scope="session")
def scene(photos):
    return sceneparse.parse(photos["0.3MP"])


@pytest.fixture
def timed(benchmark):
    """A few rounds after a warm-up; most of these take too long for more."""
    return lambda work, rounds=5: benchmark.pedantic(work, rounds=rounds, warmup_rounds=1)
