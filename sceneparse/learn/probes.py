"""Fits the probes of framing, on upright photos turned, bent, cropped and pitched at random."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LogisticRegression, Ridge

from sceneparse.core.errors import DatasetError
from sceneparse.core.geometry import Array, fit_within, homogeneous, resized, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import PATCH, Encoder
from sceneparse.evidence.network import encoder_checkpoint, network_checksums
from sceneparse.evidence.probes import LAST_BLOCK, moments, strangeness
from sceneparse.learn.cache import cached, in_parallel, key_of
from sceneparse.photo import read_photo

VIEWS = 6000
_GRIDS = {12 * 9: 0.6, 16 * 12: 0.33, 24 * 18: 0.07}  # patches, and their share of the views: small ones are cheap
_KINDS = {"whole": 0.3, "bent": 0.2, "cropped": 0.25, "pitched": 0.25}
_TURNS = (0, 1, 2, 3, 0, 0)  # only upright views teach the principal point
_BENDINGS, _CROPS, _PITCHES = (0.05, 0.4), (0.45, 0.85), (-0.3, 0.55)  # the last in radians downward
_WIDE_FOCAL = 0.35  # of the longer side. Taking photos to be this wide lets them stand in for steep views
_UPRIGHT_ODDS = 10  # against each other way up
_DIRECTIONS = 64  # in which rooms differ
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
    order, turns = np.resize(random.permutation(len(photos)), views), random.permutation(np.resize(_TURNS, views))
    plan = [(number, photos[order[number]], int(turns[number])) for number in range(views)]
    batches = [plan[start : start + _BATCH] for start in range(0, views, _BATCH)]
    encoded = in_parallel(partial(_encoded, model=model, cache=cache, seed=seed), batches, jobs, "turning photos")
    return fit_probes(**{name: np.concatenate([batch[name] for batch in encoded]) for name in encoded[0]})


def fit_probes(pooled: Array, turns: Array, bendings: Array, offsets: Array) -> dict[str, Array]:
    """The arrays that `read_probes` takes, from each view's `moments` and what was done to it."""
    mean, deviation = pooled.mean(0), pooled.std(0) + 1e-6
    standard, upright = (pooled - mean) / deviation, turns == 0
    way_up = LogisticRegression(C=0.005, max_iter=200).fit(standard, turns)
    lens = Ridge(3000).fit(standard, bendings)
    crop = Ridge(5000).fit(standard[upright], offsets[upright])
    priors = np.log(np.array([_UPRIGHT_ODDS, 1, 1, 1]) / np.bincount(turns))
    weights = np.vstack([way_up.coef_, lens.coef_, crop.coef_]).T / deviation[:, None]
    bias = np.hstack([way_up.intercept_ + priors, lens.intercept_, crop.intercept_]) - mean @ weights
    probes = {"weights": weights, "bias": bias} | _rooms(pooled[upright])
    return {name: array.astype(np.float32) for name, array in probes.items()}


def _rooms(pooled: Array) -> dict[str, Array]:
    """The arrays of `strangeness`."""
    means = pooled[:, LAST_BLOCK]
    mean, deviation = means.mean(0), means.std(0) + 1e-6
    basis = np.linalg.svd((means - mean) / deviation, full_matrices=False)[2][
        : min(_DIRECTIONS, len(means) // 4 + 1)
    ]
    rooms = {"rooms.mean": mean, "rooms.deviation": deviation, "rooms.basis": basis}
    return rooms | {"rooms.deviation": deviation * np.sqrt(np.median(strangeness(pooled, rooms)) + 1e-6)}


def framed(
    image: Array, random: np.random.Generator, patches: int, turns: int, bending: float, kind: str = "whole"
) -> tuple[Array, Array]:
    """A tilted and perhaps mirrored view for the encoder, and its `FramingCues.offset` when upright."""
    size = np.array(size_of(image))
    share = random.uniform(*_CROPS) if kind == "cropped" else random.uniform(0.75, 1.1)
    half = size / 2 * 0.96 * np.minimum(1, share * np.exp(random.normal(0, 0.15, 2)))
    half[0] *= 0.6 if half[0] > half[1] and random.random() < 0.2 else 1  # a portrait
    sides = np.array(size_with_area(tuple(half), patches)) * PATCH
    points = np.dstack(np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in sides))) * half
    points *= (1 - bending) / (1 - bending * (points**2).sum(-1, keepdims=True) / (half @ half))
    middle = (size / 2 * 0.96 - half) * np.clip(random.uniform(-1.5, 1.5, 2), -1, 1) * (kind == "cropped")
    roll = random.normal(0, 0.05)
    points = (points + middle) @ [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]
    if kind == "pitched":
        points = _pitched(points, random.uniform(*_PITCHES), size)
    points *= np.array([random.choice([-1, 1]), 1]) / max(1, (np.abs(points).max((0, 1)) / size * 2).max())
    longest = 1.4 * (sides * size / np.ptp(points, axis=(0, 1))).max()
    small = resized(image, fit_within(size_of(image), int(longest)))  # `remap` does not average
    places = ((points / size + 0.5) * size_of(small) - 0.5).astype(np.float32)
    view = cv2.remap(small, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.rot90(view, -turns), -middle / half / 2


def _pitched(points: Array, pitch: float, size: Array) -> Array:
    """Where a camera that looks `pitch` further down finds its `points`, zoomed in until all are in the photo."""
    focal, turn = _WIDE_FOCAL * size.max(), Rotation.from_rotvec([pitch, 0, 0]).as_matrix()
    for zoom in np.geomspace(1, 4, 12):
        rays = homogeneous(points / (zoom * focal)) @ turn
        found = focal * rays[..., :2] / rays[..., 2:].clip(1e-3)
        if (np.abs(found) < size / 2).all():
            break
    return found


def _encoded(batch: Sequence[tuple[int, Path, int]], model: Model, cache: Path, seed: int) -> dict[str, Array]:
    def compute() -> dict[str, Array]:
        rows = []
        for number, path, turns in batch:
            random = np.random.default_rng([seed, number])
            patches = random.choice(list(_GRIDS), p=list(_GRIDS.values()))
            kind = random.choice(list(_KINDS), p=list(_KINDS.values()))
            bending = random.uniform(*_BENDINGS) * (kind == "bent")
            view, offset = framed(_pixels(path), random, patches, turns, bending, kind)
            rows.append((moments(_encoder(model)(view)), turns, bending, offset))
        names = "pooled", "turns", "bendings", "offsets"
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    files = [(number, str(path), path.stat().st_mtime_ns, turns) for number, path, turns in batch]
    return cached(cache / "probes" / f"{key_of(files, network_checksums(model), seed)}.npz", compute)


@lru_cache(1)
def _encoder(model: Model) -> Encoder:
    return Encoder(encoder_checkpoint(model), 1)


def _pixels(path: Path) -> Array:
    if path.suffix != ".npz":
        return read_photo(path).working
    with np.load(path) as view:
        return view["image"]
