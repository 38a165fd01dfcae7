"""How a photo was framed, and whether it shows a room at all, read from the encoder's pooled features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sceneparse.core.checked_arrays import Layout
from sceneparse.core.geometry import Array
from sceneparse.evidence.encoder import FEATURES, WIDTH

# The outputs are four turns, the bending and the offset. Older model folders lack the offset, and all of `ROOMS`.
PROBES: Layout = {"weights": (4 * FEATURES, "outputs"), "bias": ("outputs",)}
ROOMS: Layout = {"rooms.mean": (WIDTH,), "rooms.deviation": (WIDTH,), "rooms.basis": ("directions", WIDTH)}
LAST_BLOCK = slice(FEATURES - WIDTH, FEATURES)  # of `moments`: its mean, which says most about the kind of place


@dataclass(frozen=True)
class FramingCues:
    """What a photo shows of how it was framed. The defaults say that it is upright and straight.

    Attributes:
        turns: the probabilities that 0, 1, 2 or 3 turns of `np.rot90` make the photo upright.
            A view unlike any room may seem turned every way up, so ask again after turning it.
        bending: roughly, the share of their distance from the centre by which the lens has drawn the
            corners in. A point at `r` half-diagonals belongs at `r / (1 - bending * r**2)`.
        offset: how far right of and below the middle the principal point seems to lie, in sides of the photo.
        strangeness: how far it lies from the photos of rooms that were trained on. Their median is 1.
    """

    turns: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    bending: float = 0.0
    offset: tuple[float, float] | None = None
    strangeness: float | None = None


def moments(features: Array) -> Array:
    """(4 * channels,): a grid of features' mean, and its trends across, down and outward."""
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n * 2 - 1 for n in features.shape[:2]), indexing="ij")
    basis = np.stack([np.ones_like(x), x, y, x * x + y * y - 2 / 3]).reshape(4, -1) / x.size
    return (basis.astype(np.float32) @ features.reshape(x.size, -1)).ravel()


def read_probes(features: Array, probes: Mapping[str, Array]) -> FramingCues:
    pooled = moments(features)
    said = (pooled @ probes["weights"] + probes["bias"]).tolist()
    strange = float(strangeness(pooled, probes)) if "rooms.basis" in probes else None
    return FramingCues(tuple(softmax(said[:4]).tolist()), said[4], tuple(said[5:]) or None, strange)


def strangeness(pooled: Array, probes: Mapping[str, Array]) -> Array:
    """The mean square of what the principal directions of rooms leave unexplained."""
    mean, deviation, basis = (probes[name] for name in ROOMS)
    standard = (pooled[..., LAST_BLOCK] - mean) / deviation
    return ((standard - standard @ basis.T @ basis) ** 2).mean(-1)
