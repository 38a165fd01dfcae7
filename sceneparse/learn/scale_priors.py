"""Fits the usual heights of things, and the errors to expect of a parse's metres, on held-out frames."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import norm

from sceneparse.core.dense import depth_map, label_map
from sceneparse.core.geometry import Array, resized_labels, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed
from sceneparse.core.settings import Settings
from sceneparse.learn.cache import cached, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.photo.reading import MIN_SIDE
from sceneparse.pipeline import parse
from sceneparse.room.heights import THINGS, floor_share, heights
from sceneparse.room.scale import FLOOR_POWER, SCALE_PRIORS, SLIVER, STRAY_SPREAD, Priors, scale_priors
from sceneparse.surfaces.decoding import decode_cells

_SETTINGS = Settings(threads=1, time_limit=3, check_inputs=False)
_CROPS = 0.25, 0.55  # of each side
_PHOTOGRAPHERS = 0.17  # the least log spread of a camera's height: one data set shows the habits of few people
_STARTING_WEIGHT = 10  # as so many frames or rooms count the starting values
# The columns of a measurement: the log of the true scale, the depths' mean error at that scale, the log error
# of the floor's distance, the floor's share of the photo, and then the things' heights at the true scale.
_SCALE, _SHAPE, _FLOOR, _SHARE, _THINGS = range(5)


def fit_scale_priors(frames: list[Frame], model: Model, cache: Path, seed: int, jobs: int) -> dict[str, Array]:
    """The part "scale-priors", starting from the model's present one."""
    work = partial(_measurements, model=model, cache=cache, seed=seed)
    measurements = np.array(in_parallel(work, frames, jobs, "measuring usual heights"))
    return priors_from(measurements, [frame.group for frame in frames], scale_priors(model))


def priors_from(measurements: Array, rooms: Sequence[str], start: Priors) -> dict[str, Array]:
    """`measurements` is (frames, 3, columns): whole, cropped, and cropped with no lens; NaN where unknown."""
    whole, cropped, blind = measurements.swapaxes(0, 1)
    given = measurements[:, :2].reshape(-1, measurements.shape[-1])
    floored, shape = blind[:, _SHARE] > 0, _mean(whole[:, _SHAPE], start["shape"][0])
    scales = whole[:, _SCALE], blind[floored, _SCALE], blind[~floored, _SCALE]
    priors = {
        name: _usual(given[:, _THINGS + k], np.repeat(rooms, 2), *start[name]) for k, name in enumerate(THINGS)
    } | {
        "evidence": [np.sqrt(_mean(s**2, first**2)) for s, first in zip(scales, start["evidence"], strict=True)],
        "shape": [shape],
        "lens": [_mean(np.abs(blind[:, _FLOOR] - cropped[:, _FLOOR]), start["lens"][0])],
        "floor": [_mean(np.abs(given[:, _FLOOR]) / given[:, _SHARE].clip(1e-3) ** FLOOR_POWER, start["floor"][0])],
    }
    priors["camera"][1] = max(priors["camera"][1], _PHOTOGRAPHERS)
    return {name: np.array(values, np.float32) for name, values in priors.items()}


def _mean(values: Array, start: float, weights: Array | float = 1.0) -> float:
    weights = np.isfinite(values) * weights
    return float((np.nansum(weights * values) + _STARTING_WEIGHT * start) / (weights.sum() + _STARTING_WEIGHT))


def _usual(metres: Array, rooms: Array, usual: float, spread: float, strays: float) -> list[float]:
    """The median, log spread and share of strays, by expectation-maximization from the starting ones.

    Each room counts once, however many of its frames show the thing.
    """
    _, room, sightings = np.unique(rooms[np.isfinite(metres)], return_inverse=True, return_counts=True)
    weights = 1 / sightings[room]
    logs, start = np.log(metres[np.isfinite(metres)]), (np.log(usual), spread**2, strays)
    middle, variance = start[:2]
    for _ in range(30):
        own, stray = (
            share * norm.pdf(logs, middle, deviation)
            for share, deviation in ((1 - strays, np.sqrt(variance)), (strays, STRAY_SPREAD))
        )
        own /= own + stray + 1e-300
        middle = _mean(logs, start[0], own * weights)
        variance, strays = _mean((logs - middle) ** 2, start[1], own * weights), _mean(1 - own, start[2], weights)
    return [np.exp(middle), np.sqrt(variance), strays]


def _measurements(frame: Frame, model: Model, cache: Path, seed: int) -> Array:
    def parsed(image: Array, **known: Any) -> Parsed | None:
        """At the evidence's own scale; None if the picture was taken to be turned or to have margins."""
        cells = parse(image, distortion=[0] * 4, model=model.folder, settings=_SETTINGS, **known).cells
        assert cells is not None
        return decode_cells(cells) if cells.graph["origin"].view.framing.is_plain else None

    def compute() -> dict[str, Array]:
        image, depth, random = frame.image(), frame.depth(), np.random.default_rng([seed, *frame.name.encode()])
        measured = parsed(image, intrinsics=frame.K, depth=depth)
        height = measured.camera.height if measured and floor_share(measured) > SLIVER else np.nan
        sides = (random.uniform(*_CROPS) * np.array(size_of(image))).astype(int).clip(MIN_SIDE)
        left, top = corner = random.integers(size_of(image) - sides + 1)
        crop, K = np.s_[top : top + sides[1], left : left + sides[0]], frame.K - np.outer([*corner, 0], [0, 0, 1])
        views = (np.s_[:, :], frame.K), (crop, K), (crop, None)
        return {
            "rows": np.array(
                [_row(parsed(image[part], intrinsics=lens), depth[part], height) for part, lens in views]
            )
        }

    key = key_of(fingerprint(frame), [part for part in model.checksums if SCALE_PRIORS not in part[0]], seed)
    return cached(cache / "scale" / f"{key}.npz", compute)["rows"]


def _row(parsed: Parsed | None, depth: Array, camera_height: float) -> list[float]:
    true = resized_labels(depth, size_with_area(size_of(depth), 96 * 72))
    if parsed is None or not true.any():
        return [np.nan] * (_THINGS + len(THINGS))
    errors = np.log(true[true > 0] / depth_map(parsed, label_map(parsed, size_of(true)))[true > 0])
    scale = float(np.median(errors))
    found = heights(parsed.scaled(float(np.exp(scale))))
    floor = np.log(found.get("camera", np.nan) / camera_height)
    return [
        scale,
        np.abs(errors - scale).mean(),
        floor,
        floor_share(parsed),
        *(found.get(t, np.nan) for t in THINGS),
    ]
