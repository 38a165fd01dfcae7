"""Pieces of objects, joined into whole ones by a logistic model of whether two belong together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sceneparse.core.classes import CATEGORIES
from sceneparse.core.geometry import Array, dot, sums_by_label
from sceneparse.core.raster import border_pixels
from sceneparse.room.boxes import BUILDS
from sceneparse.room.samples import Samples

# Log odds that two pieces are one object, fitted on rendered rooms and the NYU training set.
WEIGHTS = {
    "constant": -3.8,
    "embedding distance": -0.61,
    "same category": 5.16,
    "both other": -4.17,
    "both chairs": -1.27,
    "both upholstered": 1.78,
    "apart": 0.67,
    "gap": -1.63,
    "contact": 1.4,
    "one surface": 1.11,
    "depth step": -6.05,
    "smaller size": -0.27,
    "oversize": -1.42,
}
SAME_OBJECT = 2.0  # as in `Evidence.instances`
_TYPICAL_SHARE = 0.0016
_REACH = 0.6  # metres between pieces of one object, where something hides what joins them
_LARGEST = np.array([np.hypot(sum(BUILDS[name].short), sum(BUILDS[name].long)) for name in CATEGORIES])


@dataclass(frozen=True, eq=False)
class Pieces:
    """Sums over each piece's pixels, and over the border between each two. Sums add up when pieces join."""

    area: Array
    share: Array  # of the photo
    embedding: Array
    embedding_squares: Array
    categories: Array
    points: Array
    squares: Array
    border: Array  # (3, n, n): its length, how much of it lies within one surface, and its step in log depth

    def joined(self, groups: Array) -> "Pieces":
        into = np.eye(groups.max() + 1)[groups].T
        return Pieces(
            **{
                name: into @ sums @ into.T if name == "border" else into @ sums
                for name, sums in vars(self).items()
            }
        )


def measure_pieces(labels: Array, samples: Samples, embedding: Array, categories: Array) -> Pieces:
    """`labels` is -1 off the objects. `embedding` and `categories` have a row for each other pixel."""
    inside, count = labels >= 0, labels.max() + 1
    own, points = labels[inside], samples.at(samples.raw_depth)[inside]
    members = sparse.csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (count, len(own)))
    a, b = border_pixels(labels)
    a, b = (ends[inside.flat[a] & inside.flat[b]] for ends in (a, b))
    steps = np.abs(np.log(samples.raw_depth.flat[a] / samples.raw_depth.flat[b])).clip(0, 0.1)
    along = np.column_stack([np.ones(len(a)), samples.labels.flat[a] == samples.labels.flat[b], steps])
    border = (
        sums_by_label(labels.flat[a] * count + labels.flat[b], along, count**2)
        if len(a)
        else np.zeros((count**2, 3))
    )
    border = border.T.reshape(3, count, count)
    sums = (
        members @ values
        for values in (
            np.ones(len(own)),
            np.full(len(own), 1 / labels.size),
            embedding,
            dot(embedding, embedding),
            categories,
            points,
            np.square(points),
        )
    )
    return Pieces(*sums, border=border + border.transpose(0, 2, 1))  # type: ignore[misc]


def pair_features(pieces: Pieces) -> tuple[Array, Array, dict[str, Array]]:
    """The two pieces of each pair that touches or lies close in 3D, and its features by the names of `WEIGHTS`."""
    area = pieces.area[:, None]
    embedding, categories, centres = pieces.embedding / area, pieces.categories / area, pieces.points / area
    categories = categories / categories.sum(1, keepdims=True).clip(1e-6)
    halves = np.sqrt(3 * (pieces.squares / area - centres**2).clip(0))  # as of evenly filled boxes
    gaps = np.linalg.norm((np.abs(centres[:, None] - centres) - halves[:, None] - halves).clip(0), axis=-1)
    a, b = np.nonzero(np.triu((pieces.border[0] > 0) | (gaps < _REACH), 1))
    # An embedding that varies far less within pieces than between them has settled the matter.
    distances = np.linalg.norm(embedding[a] - embedding[b], axis=1)
    spreads = np.sqrt((pieces.embedding_squares / pieces.area - dot(embedding, embedding)).clip(0))
    a, b, distances = (
        each[distances < SAME_OBJECT + 2 * np.minimum(spreads[a], spreads[b])] for each in (a, b, distances)
    )
    length, within, steps = pieces.border[:, a, b]
    smaller, larger = np.minimum(pieces.area[a], pieces.area[b]), np.where(pieces.area[a] > pieces.area[b], a, b)
    spans = np.maximum(centres[a] + halves[a], centres[b] + halves[b]) - np.minimum(
        centres[a] - halves[a], centres[b] - halves[b]
    )
    shared, usual = categories[a] * categories[b], (categories[larger] @ _LARGEST).clip(1e-6)
    return a, b, {
        "constant": np.ones(len(a)),
        "embedding distance": distances,
        "same category": np.sqrt(shared).sum(1) ** 2,
        "both other": shared[:, CATEGORIES.index("other")],
        "both chairs": shared[:, CATEGORIES.index("chair")],
        "both upholstered": shared[:, CATEGORIES.index("bed")] + shared[:, CATEGORIES.index("sofa")],
        "apart": length == 0,
        "gap": gaps[a, b].clip(0, 1),
        "contact": (length / np.sqrt(smaller) / 6).clip(0, 1),
        "one surface": within / length.clip(1),
        "depth step": steps / length.clip(1),
        "smaller size": np.log(np.minimum(pieces.share[a], pieces.share[b]) / _TYPICAL_SHARE),
        "oversize": np.log((np.hypot(spans[:, 0], spans[:, 1]) / usual).clip(1, np.e)),
    }  # fmt: skip


def likeliest_joins(count: int, a: Array, b: Array, odds: Array) -> Array:
    """A group for each piece. Two join if that is likely, and the likeliest join of both."""
    groups, taken = np.arange(count), np.zeros(count, bool)
    for pair in np.argsort(-odds)[: (odds > 0).sum()]:
        if not (taken[a[pair]] or taken[b[pair]]):
            groups[b[pair]] = a[pair]
        taken[[a[pair], b[pair]]] = True
    return np.unique(groups, return_inverse=True)[1]


def merge_pieces(pieces: Pieces) -> Array:
    """The object of each piece."""
    objects = np.arange(len(pieces.area))
    while True:
        a, b, features = pair_features(pieces)
        odds = np.asarray(sum(WEIGHTS[name] * values for name, values in features.items()))
        if not (odds > 0).any():
            return objects
        groups = likeliest_joins(len(pieces.area), a, b, odds)
        pieces, objects = pieces.joined(groups), groups[objects]
