"""Fits the part "masks": the odds of each material on a superpixel, and the cost of an outline."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from sceneparse.core.classes import CHANNEL, CLASSES
from sceneparse.core.dense import label_map
from sceneparse.core.geometry import Array, resized, resized_labels, size_of
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import FLOOR, OBJECT, WALL
from sceneparse.learn.network.lessons import CREDIT
from sceneparse.learn.observing import SETTINGS
from sceneparse.masks.features import features_of, is_carpeted
from sceneparse.masks.labelling import judged, materials_of
from sceneparse.masks.superpixels import Adjacency, Superpixels
from sceneparse.pipeline import parse

_UNKNOWN = OBJECT + 1
_MAYBE_TRIM = 0.05  # above this share of trim, a wall that was drawn together with its trim teaches nothing
_DOUBT, _SURE_KEPT = 4.0, 0.08  # log odds of a material past which only so many of the superpixels are fitted on
_TRIALS = {
    "blend": tuple(product((0.6, 0.45), (0.3, 0.15), (0.2, 0.4))),  # the perceptron's share, and two biases
    "outline": tuple(product((40, 25, 60), (2.5, 1.5))),  # its greatest cost, and the contrast that halves that
}
_BLOT = 2  # an outline where there is none spoils a picture as much as a strip of wrong pixels this wide
_NOISE, _DECAY = 0.45, 0.5  # a room's superpixels are all alike, so few rooms are easily memorized
_RIM = 12  # pixels round a photo that may be a border, which nobody labelled
_RUNS = 16  # of neighbouring examples; every fourth is held out
_MISSED = np.array([1.2, 1.4, 1, 1])  # by material: a patch of old paint shows more than new paint astray
_TRUST = np.where((CREDIT > 0).all(1), 0.2, 1)  # by label: what nobody labelled may be anything


@dataclass(frozen=True, eq=False)
class MaskExample:
    """`counts` is (superpixels, 4): how many of the pixels of each are known to show each material."""

    features: Array
    counts: Array
    adjacency: Adjacency


def mask_example(lesson: Path, model: Path) -> MaskExample:
    with np.load(lesson) as arrays:
        image, labels = arrays["image"], arrays["labels"]
    return example_of(parse(image, model=model, settings=SETTINGS)._parsed, image, labels)


def example_of(parsed: Parsed, image: Array, labels: Array) -> MaskExample:
    """`labels` are rows of `CREDIT`."""
    assert parsed.evidence.classes is not None
    specks = Superpixels(image)
    labels = resized_labels(labels, specks.size)
    weights = np.pad(_TRUST[labels][_RIM:-_RIM, _RIM:-_RIM], _RIM)
    cells = specks.labels * (_UNKNOWN + 1) + _truth(labels, parsed.evidence.classes)
    counts = np.bincount(cells.ravel(), weights.ravel(), specks.count * (_UNKNOWN + 1)).reshape(specks.count, -1)
    features = features_of(parsed, specks, label_map(parsed, specks.size))
    return MaskExample(features.astype(np.float16), counts[:, :_UNKNOWN].astype(np.float32), specks.adjacency)


def fit_masks(examples: list[MaskExample], seed: int) -> dict[str, Array]:
    """`_TRIALS` are judged on examples that a first perceptron has not seen. Neighbours show one room."""
    held = np.arange(len(examples)) * _RUNS // len(examples) % 4 == 0
    unseen = [example for example, is_held in zip(examples, held, strict=True) if is_held]
    others = [example for example in examples if example not in unseen] or unseen
    first, chosen = (
        _perceptron(others, seed),
        {name: np.array(own[0], np.float32) for name, own in _TRIALS.items()},
    )

    def error(name: str, values: Array) -> float:
        weights = first | chosen | {name: values}
        return sum(_error(e, materials_of(judged(e.features, weights), e.adjacency, weights)) for e in unseen)

    for name, trials in _TRIALS.items():
        chosen[name] = min(np.array(trials, np.float32), key=partial(error, name))
    return _perceptron(examples, seed) | chosen


def _perceptron(examples: list[MaskExample], seed: int) -> dict[str, Array]:
    from sceneparse.learn.potentials.perceptrons import fit_perceptron

    random, rows = np.random.default_rng(seed), []
    for example in examples:
        sure = np.abs(example.features[:, :OBJECT]).min(1) > _DOUBT
        kept = example.counts.any(1) & (~sure | (random.random(len(sure)) < _SURE_KEPT))
        rows.append((example.features[kept], example.counts[kept]))
    features, counts = map(np.concatenate, zip(*rows, strict=True))
    materials = counts.argmax(1)
    weights = counts.sum(1) * _MISSED[materials]
    return fit_perceptron("material", features, materials, weights, _UNKNOWN, seed, noise=_NOISE, decay=_DECAY)


def _error(example: MaskExample, materials: Array) -> float:
    """In pixels."""
    counts, pairs = example.counts * _MISSED, example.adjacency.pairs
    truth = np.where(counts.any(1), counts.argmax(1), _UNKNOWN)[pairs]
    false = (np.ptp(materials[pairs], axis=1) > 0) & (truth[:, 0] == truth[:, 1]) & (truth[:, 0] != _UNKNOWN)
    wrong = counts.sum() - np.take_along_axis(counts, materials[:, None], 1).sum()
    return float(wrong + _BLOT * example.adjacency.lengths[false].sum())


def _truth(labels: Array, classes: Array) -> Array:
    """Each pixel's material, or `_UNKNOWN`."""
    materials = np.minimum(np.arange(len(CLASSES)), OBJECT)
    if is_carpeted(classes):
        materials[CHANNEL["rug"]] = FLOOR
    by_label = materials[CREDIT.argmax(1)]
    by_label[-1] = _UNKNOWN
    trim = resized(np.ascontiguousarray(classes[..., CHANNEL["trim"]]), size_of(labels)) > _MAYBE_TRIM
    with_trim = (by_label == WALL) & (CREDIT[:, CHANNEL["trim"]] > 0)
    return np.where(with_trim[labels] & trim, _UNKNOWN, by_label[labels])
