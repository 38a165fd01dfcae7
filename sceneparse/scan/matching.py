"""Points of one picture that can be found again in another."""

from typing import NamedTuple

import cv2
import numpy as np

from sceneparse.core.geometry import Array


class Features(NamedTuple):
    """Attributes:
    pixels: (n, 2) in the picture that they were found in.
    descriptors: (n, 128) uint8.
    """

    pixels: Array
    descriptors: Array


def features_of(picture: Array, most: int = 600) -> Features:
    """The strongest SIFT points of an RGB picture. Rooms are plain, so faint ones count too."""
    sift = cv2.SIFT.create(most, contrastThreshold=0.008, enable_precise_upscale=True)
    found, descriptors = sift.detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
    if not found:
        return Features(np.zeros((0, 2)), np.zeros((0, 128), np.uint8))
    return Features(np.array([point.pt for point in found]), descriptors.astype(np.uint8))


def matched(a: Features, b: Features, ratio: float = 0.8) -> Array:
    """(n, 2) rows of `a` and of `b` that are each other's nearest, and nearer than `ratio` of the next."""
    if min(len(a.pixels), len(b.pixels)) < 2:
        return np.zeros((0, 2), int)
    likeness, rows = _rooted(a) @ _rooted(b).T, np.arange(len(a.pixels))
    nearest = likeness.argmax(1)
    best = likeness[rows, nearest]
    mutual = best >= likeness.max(0)[nearest]
    likeness[rows, nearest] = 0
    distinct = 1 - best < ratio**2 * (1 - likeness.max(1))  # squared distances between unit vectors
    return np.column_stack([rows, nearest])[mutual & distinct]


def _rooted(features: Features) -> Array:
    """Unit vectors whose products are the Hellinger kernel, which matches better than the raw histograms do."""
    counts = features.descriptors.astype(np.float32)
    return np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))
