"""How much a lens bends the photo, from the curvature of its edges.

Bending is the one parameter of the division model (Fitzgibbon 2001): a point at radius r, in half
diagonals, belongs at r / (1 + bending r^2). It is negative for a barrel, and needs no focal length.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import logsumexp, softmax

from sceneparse.camera.lens import TEMPERATURE
from sceneparse.camera.manhattan import FIXED, Observations, refined, starting_frames
from sceneparse.camera.segments import lengths_of
from sceneparse.core.distortion import Distortion
from sceneparse.core.geometry import Array, Size, size_of, unit
from sceneparse.core.records import Camera

_SHORTEST, _MOST = 35, 120  # segments, in pixels of the working image
_ALONG, _ACROSS = np.linspace(-0.9, 0.9, 17), np.arange(-3, 4)
_PARABOLA = np.vander(_ALONG, 3)
_CANDIDATES = np.linspace(-0.8, 0.3, 221)
_SLIGHT = 0.05  # ordinary lenses bend less, and are left as they are
_STRONG, _STRENGTHS = -0.25, np.array([1, 1.15, 1.35, 1.6])
_FISHEYE = 1 / 3  # the bending of an equidistant lens whose focal length is half the diagonal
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


def likely_bending(bows: Bows, hint: float) -> tuple[float, float]:
    """A bending, and rough log odds that the photo is bent at all. `hint` is the network's opinion of it."""
    if is_cylindrical(bows):
        return 0.0, -np.inf
    bent = _CANDIDATES[np.abs(_CANDIDATES) >= _SLIGHT]
    # The hint is good to a few hundredths for mild lenses, and too low for strong ones.
    opinions = -3 * np.log1p(((np.append(bent, 0) - hint) / np.hypot(0.07, 0.5 * hint)) ** 2)
    support = bows.support(np.append(bent, 0))
    rarity = 4 * (bent > 0)  # of pincushions
    evidence = 0.5 * support + opinions
    odds = logsumexp(evidence[:-1] - evidence[-1] - rarity, b=1 / 40)
    return float(softmax((support + 0.6 * opinions)[:-1] - rarity) @ bent), float(odds)


def straightening_gain(seen: Observations, K: Array, size: Size, bending: float) -> float:
    """How much better the segments meet in three vanishing points once `bending` is undone."""
    frames = starting_frames(seen, K, 2)
    return _score(_straightened(seen, size, bending), frames, K) - _score(seen, frames, K)


def strengthened(seen: Observations, K: Array, size: Size, bending: float) -> float:
    """A strong lens breaks edges into pieces too short to show all of their bow. Vanishing points show it."""
    if bending > _STRONG:
        return bending
    bendings, scores = (bending * _STRENGTHS).clip(_CANDIDATES[0]), []
    for candidate in bendings:
        zoom = min(1, longest_focal(candidate) * np.hypot(*size) / 2 / K[0, 0])
        lines, wide = _straightened(seen, size, candidate), K @ np.diag([zoom, zoom, 1])
        scores.append(_score(lines, starting_frames(lines, wide, 2), wide))
    return float(softmax(np.array(scores) / TEMPERATURE - 0.5 * ((_STRENGTHS - 1) / 0.3) ** 2) @ bendings)


def _straightened(seen: Observations, size: Size, bending: float) -> Observations:
    centre = np.subtract(size, 1) / 2
    ends = seen.segments - centre
    ends /= 1 + bending * (ends**2).sum(-1, keepdims=True) / (centre @ centre)
    middles = ends.mean(1, keepdims=True)
    # A longer segment has more votes, so each keeps its length.
    ends = middles + (ends - middles) * (lengths_of(seen.segments) / lengths_of(ends))[:, None, None]
    return replace(seen, segments=ends + centre)


def _score(seen: Observations, frames: Array, K: Array) -> float:
    return float(refined(seen, frames, K, np.zeros((2, 3)), np.tile([0.08, FIXED, FIXED], (2, 1))).scores.max())


def is_cylindrical(bows: Bows) -> bool:
    """Whether level edges bow as in a barrel lens while upright ones stay straight, as in a stitched panorama."""
    bendings = np.linspace(0, -1.5, 61)
    level, steep = (bows.support(bendings, chosen) for chosen in (~bows.steep, bows.steep))
    best = level.argmax()
    return bool(bendings[best] < -0.25 and level[best] > level[0] + 5 and steep[0] > steep[best] + 5)


def longest_focal(bending: float) -> float:
    """In half diagonals. No lens bends much more for its angle than a fisheye, so a strong barrel is wide."""
    return float(np.sqrt(_FISHEYE / -bending)) if bending < 0 else np.inf


def bent_lens(bending: float, K: Array, radius: float) -> Camera:
    """A camera that undoes `bending` about the principal point. The focal length of `K` need not be true."""
    # The division model's inverse is a continued fraction. OpenCV's rational model holds its sixth convergent.
    powers = (bending * (K[0, 0] / radius) ** 2) ** np.arange(1, 4)
    (k1, k2, k3), below = powers * [-5, 6, -1], powers * [-6, 10, -4]
    return Camera(K, np.eye(4), "estimated", Distortion((k1, k2, 0, 0, k3, *below)))
