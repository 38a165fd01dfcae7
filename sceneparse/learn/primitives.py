"""Discovers 3D primitives: clusters of patches that agree in appearance and in normals.

After whitening, the mean of a cluster's members is its LDA detector, so training and scanning are
both matrix products. Detectors are trained on one half of the rooms and pick members from the other.
"""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import binary_erosion
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from sceneparse.core.geometry import Array, resized, resized_labels, size_of, size_with_area, unit
from sceneparse.evidence.depth_edges import ORIENTATIONS
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel
from sceneparse.learn.dataset import Frame
from sceneparse.learn.reference import Reference
from sceneparse.papers.primitives.hog import WINDOW, pyramid, windows
from sceneparse.papers.primitives.source import PASTED_PIXELS
from sceneparse.papers.primitives.transfer import DETAIL, NORMALS, SIDE, clutter_features, ready_bank, transfer
from sceneparse.photo import read_photo

DETECTORS = 1000
_PATCHES_PER_LEVEL = (30, 34, 32, 20, 8)
_CANDIDATES_PER_DETECTOR = 2.5
_ROUNDS, _MEMBERS, _SHORTLIST = 4, 40, 160
_AGREEING = np.cos(np.radians(30))  # the mean cosine between two patches' normals
_PRIOR_SIZE = 16, 12


def discover(frames: list[Frame], cache: Path, seed: int, jobs: int) -> dict[str, Array]:
    """The detector bank, as `transfer` reads it."""
    parts = in_parallel(partial(_patches, cache=cache, seed=seed), frames, jobs, "sampling patches")
    groups = np.unique([frame.group for frame in frames], return_inverse=True)[1]
    halves = np.repeat(groups % 2, [len(part["features"]) for part in parts])
    prior = np.mean([part["prior"] for part in parts], axis=0, dtype=np.float32)
    features, templates = (
        np.concatenate([part.pop(name) for part in parts]) for name in ("features", "templates")
    )
    features = features.astype(np.float32)
    mean = features.mean(0)
    features -= mean
    values, vectors = np.linalg.eigh(features.T @ features / len(features))
    whitening = (vectors / np.sqrt(values + 0.3 * np.median(values))).astype(np.float32)
    place = np.s_[-4:]  # four numbers among hundreds would count for nothing, yet floors are always low
    features[:, place] *= 3
    features = features @ whitening
    whitening[place] *= 3
    shapes = unit(templates[:, ::2, ::2, NORMALS].astype(np.float32)).reshape(len(features), -1) / WINDOW

    pools = [np.flatnonzero(halves == half) for half in (0, 1)]
    pools = pools if min(map(len, pools)) else [np.arange(len(features))] * 2
    count = min(int(DETECTORS * _CANDIDATES_PER_DETECTOR), max(4, len(features) // 20))
    seeds = np.random.default_rng(seed).choice(pools[0], count, replace=False)
    detectors, forms = unit(features[seeds]), shapes[seeds]
    members = [seeds[:, None]] * 2
    for number in tqdm(range(_ROUNDS + 1), "refining detectors", disable=None):
        half = (number + 1) % 2
        found, scores = _best_patches(detectors, features, pools[half])
        agree = np.stack([shapes[row] @ form for row, form in zip(found, forms, strict=True)]) > _AGREEING
        taken = agree & (agree.cumsum(1) <= _MEMBERS)
        members[half] = np.where(taken, found, -1)
        if number < _ROUNDS:
            detectors = unit(0.05 * detectors + _means(features, members[half]))
            forms = (
                unit((0.05 * forms + _means(shapes, members[half])).reshape(count, -1, 3)).reshape(count, -1)
                / WINDOW
            )

    # The last search was in rooms that the detectors were not fitted on, so its hit rate is honest.
    slopes, biases = _calibrated(scores, agree)
    kept = _diverse(detectors, agree[:, :_MEMBERS].mean(1), forms, int(count / _CANDIDATES_PER_DETECTOR))
    raw = detectors[kept] @ whitening.T * slopes[kept, None]
    canonical = _means(templates, np.hstack([*members, seeds[:, None]])[kept])
    return {
        "detectors": raw.astype(np.float16),
        "biases": (biases[kept] - raw @ mean).astype(np.float32),
        "templates": canonical.round().astype(np.int8),
        "prior": prior,
    }


def fit_clutter(frames: list[Frame], bank: dict[str, Array], cache: Path, jobs: int) -> dict[str, Array] | None:
    """The clutter map's weights, from frames that the bank has not seen. None without class labels."""
    parts = in_parallel(partial(_clutter_samples, bank=bank, cache=cache), frames, jobs, "fitting the clutter map")
    features, roles = (np.concatenate(column) for column in zip(*parts, strict=True))
    if len(np.unique(roles)) < 3:
        return None
    fitted = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(features, roles)
    weights = np.zeros((features.shape[1], 4), np.float32)
    weights[-1] = -20  # a role that never occurs
    weights[:, fitted.classes_] = fitted.coef_.T
    return {"weights": weights}


def _clutter_samples(frame: Frame, bank: dict[str, Array], cache: Path) -> tuple[Array, Array]:
    image = read_photo(frame.image()).working
    pasted = transfer(image, ready_bank(bank), size_with_area(size_of(image), PASTED_PIXELS))
    roles = resized_labels(cached_reference(frame, cache).roles, size_of(pasted))[::4, ::4]
    return clutter_features(image, pasted)[::4, ::4][roles >= 0], roles[roles >= 0]


def _targets(reference: Reference, mirrored: bool) -> Array:
    """Normals, roles, and folds by kind and orientation, in the order of a template's channels."""
    normals, folds = reference.normals, reference.folds
    if mirrored:
        normals, folds = normals * (-1, 1, 1), folds[..., -np.arange(ORIENTATIONS)]
    roles = reference.roles[..., None] == np.arange(4)
    sound = binary_erosion(reference.valid, iterations=6, border_value=1)[
        ..., None
    ]  # filled-in depth bends at its rim
    geometry = normals * reference.valid[..., None], roles, folds.reshape(*roles.shape[:2], -1) * sound
    targets = np.dstack([*geometry, reference.valid]).astype(np.float32)
    return np.ascontiguousarray(targets[:, ::-1]) if mirrored else targets


def _patches(frame: Frame, cache: Path, seed: int) -> dict[str, Array]:
    key = fingerprint(frame)

    def compute() -> dict[str, Array]:
        random = np.random.default_rng([seed, int(key, 16)])
        image, reference = read_photo(frame.image()).working, cached_reference(frame, cache)
        features, templates, priors = [], [], []
        for mirrored in (False, True):
            targets = resized(_targets(reference, mirrored), size_with_area(size_of(image), PASTED_PIXELS))
            priors.append(resized(targets, _PRIOR_SIZE)[..., :-1])
            for cells, count in zip(
                pyramid(image[:, ::-1] if mirrored else image), _PATCHES_PER_LEVEL, strict=True
            ):
                described, maps = (
                    windows(cells),
                    resized(targets, (cells.shape[1] * DETAIL, cells.shape[0] * DETAIL)),
                )
                under = sliding_window_view(maps, (SIDE, SIDE), (0, 1))[::DETAIL, ::DETAIL]
                measured = np.argwhere(under[:, :, -1].mean((-2, -1)) > 0.9)
                rows, columns = random.permutation(measured)[:count].T
                features.append(described[rows, columns])
                templates.append(np.moveaxis(under[rows, columns, :-1], 1, -1))
        return {
            "features": np.concatenate(features).astype(np.float16),
            "templates": np.rint(np.concatenate(templates) * 127).astype(np.int8),
            "prior": np.mean(priors, axis=0),
        }

    return cached(cache / "patches" / f"{key}-{seed}.npz", compute)


def _best_patches(detectors: Array, features: Array, pool: Array) -> tuple[Array, Array]:
    """Each detector's highest-scoring patches in the pool, best first, and their scores."""
    candidates, found, values = features[pool], [], []
    length = min(_SHORTLIST, len(pool))
    for block in np.array_split(detectors, len(detectors) // 256 + 1):
        scores = block @ candidates.T
        top = np.argpartition(-scores, length - 1, axis=1)[:, :length]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), axis=1), 1)
        found.append(pool[top])
        values.append(np.take_along_axis(scores, top, 1))
    return np.concatenate(found), np.concatenate(values)


def _means(values: Array, members: Array) -> Array:
    """The mean over each row of members, where -1 is no member."""
    return np.stack([values[row[row >= 0]].sum(0, dtype=np.float32) / max(1, (row >= 0).sum()) for row in members])


def _calibrated(scores: Array, agree: Array) -> tuple[Array, Array]:
    """Platt scaling, with one slope for all detectors, which have too few hits to each fit their own."""
    centres = scores.mean(1)
    centred = scores - centres[:, None]
    offsets, slope = np.zeros(len(scores)), 0.5
    for _ in range(30):
        chance = expit(slope * centred + offsets[:, None])
        curvature = chance * (1 - chance)
        offsets += ((agree - chance).sum(1) - offsets / 4) / (curvature.sum(1) + 1)
        slope = max(0.3, slope + 0.5 * ((agree - chance) * centred).sum() / ((curvature * centred**2).sum() + 1))
    return np.full(len(scores), slope, np.float32), offsets - slope * centres


def _diverse(detectors: Array, precision: Array, forms: Array, count: int) -> Array:
    """The most precise detectors, with a growing handicap for those like one already chosen."""
    kept, crowding, repeats = [], np.zeros(len(detectors)), np.zeros(len(detectors), bool)
    for _ in range(count):
        best = np.where(repeats, precision - 9, precision / (1 + 0.01 * crowding)).argmax()
        kept.append(best)
        repeats |= detectors @ detectors[best] > 0.85
        crowding += forms @ forms[best] > 0.93
    return np.unique(kept)
