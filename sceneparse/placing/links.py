"""How two photos lie to each other: from matched points, the room's axes, and laying one over the other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, homogeneous
from sceneparse.placing.glimpses import Glimpse
from sceneparse.placing.overlap import Overlap, overlaid
from sceneparse.scan.matching import matched

QUARTER_TURNS = Rotation.from_rotvec(np.outer(np.arange(4), [0, np.pi / 2, 0])).as_matrix()
_MATCH_PIXELS, _OVERLAP_PIXELS = 1.0, 6.0  # expected errors
_LOOSE = 0.03  # radians that a match may miss a first estimate by: the lens and the depths are rough
_FEWEST, _PLENTY, _MOST = 7, 25, 40  # matches
_ON_AXES = 5.0  # degrees
# The likeness that two photos need with no matches, how much each match stands in for, and the least of all.
_ALIKE, _PER_MATCH, _UNLIKE = 0.62, 0.025, 0.25
_SURE, _SHARP = 0.8, 0.15
_SHORT_STRIDE, _PER_METRE = 0.3, 0.6  # a long stride to the same view is more often a second door of one make


@dataclass(frozen=True, eq=False)
class Link:
    """Attributes:
    ends: the numbers of two photos.
    motion: 4x4, from the first one's camera frame to the second's.
    places: (n, 2, 2): each match in both.
    depths: (n, 2) likewise.
    spread: the expected error of a place.
    strength: the likeness of the photos, and more for each match.
    sure: whether it may stand alone. Any other could join two look-alikes, and must be borne out.
    """

    ends: tuple[int, int]
    motion: Array
    places: Array
    depths: Array
    spread: float
    strength: float
    sure: bool

    def renumbered(self, numbers: list[int]) -> "Link":
        """With its ends as indices into `numbers`."""
        return replace(self, ends=(numbers.index(self.ends[0]), numbers.index(self.ends[1])))


def link_between(ends: tuple[int, int], a: Glimpse, b: Glimpse, neighbours: bool) -> Link | None:
    """None unless the photos plainly overlap. Only `neighbours` are linked without matched points."""

    def link(motion: Array, matches: Array, overlap: Overlap | None) -> Link:
        stride = max(float(np.linalg.norm(motion[:3, 3])) - _SHORT_STRIDE, 0)
        likeness = overlap.likeness if overlap else 1
        strength = likeness + _PER_MATCH * min(len(matches), _PLENTY) - _PER_METRE * stride
        sure = strength > _SURE and (len(matches) >= _FEWEST or bool(overlap and overlap.sharpness > _SHARP))
        pixels, error = matches, _MATCH_PIXELS
        if overlap and len(matches) < _FEWEST:
            pixels, error = overlap.pixels, _OVERLAP_PIXELS
        pixels = pixels[:: len(pixels) // _MOST + 1]
        places = np.stack([a.places(pixels[:, 0]), b.places(pixels[:, 1])], 1)
        depths = np.column_stack([a.depth_at(pixels[:, 0]), b.depth_at(pixels[:, 1])])
        return Link(ends, motion, places, depths, error / b.K[0, 0], strength, sure)

    pairs = matched(a.features, b.features, 0.85)
    pixels = np.stack([a.features.pixels[pairs[:, 0]], b.features.pixels[pairs[:, 1]]], 1)
    points, targets = (
        homogeneous(a.places(pixels[:, 0])) * a.depth_at(pixels[:, 0])[:, None],
        b.places(pixels[:, 1]),
    )

    def agreeing(motion: Array) -> Array:
        moved = points @ motion[:3, :3].T + motion[:3, 3]
        return _apart(pixels[np.linalg.norm(moved[:, :2] / moved[:, 2:].clip(0.01) - targets, axis=-1) < _LOOSE])

    found = []
    fitted = _fitted_motion(points, targets)
    if fitted is not None and len(own := agreeing(fitted)) >= _FEWEST:
        on_axes = min(degrees_of(guess @ np.linalg.inv(fitted)) for guess in _along_axes(a, b)) < _ON_AXES
        expected = on_axes and np.linalg.norm(fitted[:3, 3]) < 2 * _SHORT_STRIDE
        if neighbours and expected and len(own) >= _PLENTY:
            return link(fitted, own, None)
        if (overlap := overlaid(a, b, fitted)) and overlap.likeness > (_UNLIKE if neighbours else 2 * _UNLIKE):
            found.append(link(overlap.motion, own, overlap))
    if neighbours and not (found and expected and found[0].strength > _ALIKE):
        for overlap in filter(None, (overlaid(a, b, guess) for guess in _along_axes(a, b))):
            if overlap.likeness > _UNLIKE and len(overlap.pixels):
                found.append(link(overlap.motion, agreeing(overlap.motion), overlap))
    return max((link for link in found if link.strength > _ALIKE), key=lambda link: link.strength, default=None)


def degrees_of(motion: Array) -> float:
    """The angle that a rotation or a motion turns by."""
    return float(np.degrees(np.arccos(np.clip((np.trace(motion[:3, :3]) - 1) / 2, -1, 1))))


def _along_axes(a: Glimpse, b: Glimpse) -> Iterator[Array]:
    """The turns on the spot that lay one photo's axes on the other's."""
    for quarter in QUARTER_TURNS:
        motion = np.eye(4)
        motion[:3, :3] = b.axes.T @ quarter @ a.axes
        yield motion


def _fitted_motion(points: Array, targets: Array) -> Array | None:
    if len(points) < _FEWEST:
        return None
    found, turn, shift, _ = cv2.solvePnPRansac(
        points, targets, np.eye(3), None, iterationsCount=300, reprojectionError=_LOOSE, flags=cv2.SOLVEPNP_AP3P
    )
    motion = np.eye(4)
    if found:
        motion[:3, :3], motion[:3, 3] = cv2.Rodrigues(turn)[0], shift.ravel()
    return motion if found and np.isfinite(motion).all() else None


def _apart(pixels: Array) -> Array:
    """Of matches that lie close together, one: they are one piece of evidence."""
    return pixels[np.unique(pixels[:, 0] // 16, axis=0, return_index=True)[1]]
