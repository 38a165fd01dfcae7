"""Fits the linear ranker of room boxes."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from sceneparse.core.geometry import Array, resized_labels, size_of
from sceneparse.core.records import OBJECT
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.lines import Lines
from sceneparse.learn.reference import Reference
from sceneparse.papers.room_boxes import box_features

_PAIRS = 400


def box_comparisons(
    maps: CompleteEvidence, lines: Lines, orientations: Array, reference: Reference, seed: int
) -> Array:
    """Differences in features between a better box and a worse one.

    A box is better when more of the real floor, walls and ceiling lie on a face with their normal.
    """
    faces, features = box_features(maps, lines, orientations)
    size = size_of(faces[0])
    normals = resized_labels(reference.normals, size) @ maps.axes.T
    shell = resized_labels(reference.valid & (reference.roles != OBJECT), size)
    quality = ((faces % 3 == np.abs(normals).argmax(-1)) & shell).mean((1, 2))
    random = np.random.default_rng(seed)
    good = random.choice(np.argsort(-quality)[: len(quality) // 10], _PAIRS)
    other = random.integers(len(quality), size=_PAIRS)
    return (features[good] - features[other])[quality[good] > quality[other] + 0.02]


def fit_ranker(differences: Array) -> Array:
    both = np.vstack([differences, -differences])
    return (
        LogisticRegression(fit_intercept=False, max_iter=300)
        .fit(both, np.arange(len(both)) < len(differences))
        .coef_[0]
    )
