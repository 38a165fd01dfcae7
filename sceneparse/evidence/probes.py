"""Which way up a photo is and how its lens bends it, read from the encoder's features by linear probes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sceneparse.core.geometry import Array
from sceneparse.core.part import Layout
from sceneparse.evidence.encoder import FEATURES

PROBE: Layout = {"weights": (4 * FEATURES, 5), "bias": (5,)}


@dataclass(frozen=True)
class FramingCues:
    """What a photo shows of how it was framed. The defaults say that it is upright and straight.

    Attributes:
        turns: the probabilities that 0, 1, 2 or 3 turns of `np.rot90` make the photo upright.
            A view unlike any room may seem turned every way up, so ask again after turning it.
        bending: roughly, the share of their distance from the centre by which the lens has drawn the
            corners in. A point at `r` half-diagonals belongs at `r / (1 - bending * r**2)`.
    """

    turns: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    bending: float = 0.0


def moments(features: Array) -> Array:
    """(4 * channels,): a grid of features' mean, and its trends across, down and outward."""
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in features.shape[:2]), indexing="ij")
    basis = np.stack([np.ones_like(x), x, y, x * x + y * y - 2 / 3]).reshape(4, -1) / x.size
    return (basis.astype(np.float32) @ features.reshape(x.size, -1)).ravel()


def read_probes(features: Array, probe: Mapping[str, Array]) -> FramingCues:
    *logits, bending = moments(features) @ probe["weights"] + probe["bias"]
    return FramingCues(tuple(softmax(logits).tolist()), float(bending))
