"""Fits the probes of framing, on upright photos that are turned and bent at random. They need no labels."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from sceneparse.core.errors import DatasetError
from sceneparse.core.geometry import Array, fit_within, resized, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import PATCH, Encoder
from sceneparse.evidence.network import encoder_checkpoint, network_checksums
from sceneparse.evidence.probes import moments
from sceneparse.learn.cache import cached, in_parallel, key_of
from sceneparse.photo import read_photo

VIEWS = 1800
_GRIDS = {12 * 9: 0.6, 16 * 12: 0.33, 24 * 18: 0.07}  # patches, and their share of the views: small ones are cheap
_BENT_SHARE, _BENDINGS = 0.4, (0.05, 0.4)
_UPRIGHT_ODDS = 10  # against each other way up; the views have even odds
_BATCH = 50


def fit_framing_probes(
    photos: Sequence[Path], model: Model, cache: Path, seed: int, jobs: int, views: int = VIEWS
) -> dict[str, Array]:
    """The part "framing", for the encoder of `model`.

    Args:
        photos: upright photos from lenses that do not bend: image files, or the .npz files of rendered views.
        model: the model that the part is for, with its final encoder.
        cache: where encoded views are kept.
        seed: of the views.
        jobs: processes.
        views: how many to encode in all.
    """
    if not photos or views < 4:
        raise DatasetError("the probes of framing need a photo, and a view of each of the four ways up")
    random = np.random.default_rng(seed)
    order, turns = np.resize(random.permutation(len(photos)), views), random.permutation(views) % 4
    plan = [(number, photos[order[number]], int(turns[number])) for number in range(views)]
    batches = [plan[start : start + _BATCH] for start in range(0, views, _BATCH)]
    encoded = in_parallel(partial(_encoded, model=model, cache=cache, seed=seed), batches, jobs, "turning photos")
    return fit_probes(
        *(np.concatenate([batch[name] for batch in encoded]) for name in ("moments", "turns", "bendings"))
    )


def fit_probes(pooled: Array, turns: Array, bendings: Array) -> dict[str, Array]:
    """`weights` and `bias` that take each view's `moments` to four logits of its turns, and to its bending."""
    mean, deviation = pooled.mean(0), pooled.std(0) + 1e-6
    standard = (pooled - mean) / deviation
    upright = LogisticRegression(C=0.02, max_iter=200).fit(standard, turns)
    lens = Ridge(3000).fit(standard, bendings)
    weights = np.column_stack([upright.coef_.T, lens.coef_]) / deviation[:, None]
    bias = np.append(upright.intercept_ + np.log([_UPRIGHT_ODDS, 1, 1, 1]), lens.intercept_) - mean @ weights
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}


def framed(image: Array, random: np.random.Generator, patches: int, turns: int, bending: float) -> Array:
    """A cropped, tilted and perhaps mirrored view for the encoder, with these `FramingCues`."""
    size = np.array(size_of(image))
    half = size / 2 * 0.96 * np.minimum(1, random.uniform(0.75, 1.1) * np.exp(random.normal(0, 0.15, 2)))
    sides = np.array(size_with_area(tuple(half), patches)) * PATCH
    points = np.dstack(np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in sides))) * half
    points *= (1 - bending) / (1 - bending * (points**2).sum(-1, keepdims=True) / (half @ half))
    roll = random.normal(0, 0.05)
    points = points @ [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]] * [random.choice([-1, 1]), 1]
    points /= max(1, (np.abs(points).max((0, 1)) / size * 2).max())
    small = resized(image, fit_within(size_of(image), int(1.4 * sides.max())))  # `remap` does not average
    places = ((points / size + 0.5) * size_of(small) - 0.5).astype(np.float32)
    return np.rot90(cv2.remap(small, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), -turns)


def _encoded(batch: Sequence[tuple[int, Path, int]], model: Model, cache: Path, seed: int) -> dict[str, Array]:
    def compute() -> dict[str, Array]:
        rows = []
        for number, path, turns in batch:
            random = np.random.default_rng([seed, number])
            patches = random.choice(list(_GRIDS), p=list(_GRIDS.values()))
            bending = random.uniform(*_BENDINGS) * (random.random() < _BENT_SHARE)
            view = framed(_pixels(path), random, patches, turns, bending)
            rows.append((moments(_encoder(model)(view)), turns, bending))
        return dict(zip(("moments", "turns", "bendings"), map(np.array, zip(*rows, strict=True)), strict=True))

    files = [(number, str(path), path.stat().st_mtime_ns, turns) for number, path, turns in batch]
    return cached(cache / "framing" / f"{key_of(files, network_checksums(model), seed)}.npz", compute)


@lru_cache(1)
def _encoder(model: Model) -> Encoder:
    return Encoder(encoder_checkpoint(model), 1)


def _pixels(path: Path) -> Array:
    if path.suffix != ".npz":
        return read_photo(path).working
    with np.load(path) as view:
        return view["image"]
