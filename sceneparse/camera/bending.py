"""How much a lens bends the photo, from the curvature of its edges.

Bending is the one parameter of the division model (Fitzgibbon 2001): a point at radius r, in half
diagonals, belongs at r / (1 + bending r^2). It is negative for a barrel, and needs no focal length.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.camera.segments import lengths_of
from sceneparse.core.distortion import Distortion
from sceneparse.core.geometry import Array, size_of, unit
from sceneparse.core.records import Camera

_SHORTEST, _MOST = 35, 120  # segments, in pixels of the working image
_ALONG, _ACROSS = np.linspace(-0.9, 0.9, 17), np.arange(-3, 4)
_PARABOLA = np.vander(_ALONG, 3)
_CANDIDATES = np.linspace(-0.7, 0.3, 201)
_ROUGHNESS = 0.05  # pixels by which a straight edge bows anyway


@dataclass(frozen=True)
class Bows:
    """How far the middle of each long edge lies off its chord, in pixels."""

    measured: Array
    spread: Array
    per_bending: Array  # what a bending of 1 would cause
    steep: Array  # whether the edge is nearer to vertical than to level

    def support(self, bendings: Array, chosen: Array | slice = slice(None)) -> Array:
        """A robust log likelihood of each bending, since some edges are really curved."""
        expected = bendings[:, None] * self.per_bending[chosen]
        spread = np.hypot(self.spread[chosen], 0.15 * self.measured[chosen])
        return np.log(np.exp(-0.5 * ((self.measured[chosen] - expected) / spread) ** 2) + 0.15).sum(1)

    def best(self, chosen: Array | slice = slice(None)) -> tuple[float, float]:
        """The likeliest bending, and how much likelier it is than none, as a log ratio."""
        gains = self.support(_CANDIDATES, chosen) - self.support(np.zeros(1), chosen) - np.abs(_CANDIDATES)
        return float(_CANDIDATES[gains.argmax()]), float(gains.max())


def measure_bows(image: Array, segments: Array) -> Bows:
    """Follows the edge under each segment to a fraction of a pixel, and fits it a parabola."""
    segments = segments[lengths_of(segments) >= _SHORTEST][:_MOST]
    if not len(segments):
        return Bows(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, bool))
    middles, halves = segments.mean(1), (segments[:, 1] - segments[:, 0]) / 2
    normals = unit(halves[:, ::-1] * [1, -1])
    places = middles[:, None, None] + _ALONG[:, None, None] * halves[:, None, None]
    places = (places + _ACROSS[:, None] * normals[:, None, None]).astype(np.float32)
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 0.8)
    flat = places.reshape(len(segments), -1, 2)
    profiles = cv2.remap(grey, flat, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE).reshape(places.shape[:-1])
    slopes = np.diff(profiles)
    slopes *= np.sign(slopes[..., 2:4].sum((1, 2), keepdims=True))
    weights = (slopes - 0.25 * slopes.max(-1, keepdims=True)).clip(0) + 1e-6
    offsets = weights @ (_ACROSS[1:] - 0.5) / weights.sum(-1)
    solver = np.linalg.pinv(_PARABOLA)
    fitted = offsets @ solver.T
    noise = (offsets - fitted @ _PARABOLA.T).std(1) * np.linalg.norm(solver[0]) * 1.5
    centre, radius = np.subtract(size_of(image), 1) / 2, np.hypot(*size_of(image)) / 2
    distances = ((middles - centre) * normals).sum(-1)
    per_bending = distances * (halves**2).sum(-1) / radius**2
    return Bows(fitted[:, 0], np.hypot(noise, _ROUGHNESS), per_bending, np.abs(normals[:, 0]) > 0.7)


def clear_bending(bows: Bows) -> float:
    """The bending, or 0 unless the edges clearly show one."""
    bending, gain = bows.best()
    return bending if abs(bending) > 0.06 and gain > 8 else 0.0


def bent_lens(bending: float, K: Array, radius: float) -> Camera:
    """A camera that undoes `bending` about the principal point. The focal length of `K` need not be true."""
    # The division model's inverse is a continued fraction. OpenCV's rational model holds its sixth convergent.
    powers = (bending * (K[0, 0] / radius) ** 2) ** np.arange(1, 4)
    (k1, k2, k3), below = powers * [-5, 6, -1], powers * [-6, 10, -4]
    return Camera(K, np.eye(4), "estimated", Distortion((k1, k2, 0, 0, k3, *below)))
