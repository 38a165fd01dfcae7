"""The depths at which the poses put matched points, and what they correct in a frame's predicted depth."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from sceneparse.core.geometry import Array, dot, unit
from sceneparse.scan.keyframes import Keyframe
from sceneparse.scan.matching import matched

FEWEST = 6
SHAPE_ERROR = 0.05  # between the scales that two parts of one frame would give it
MOST_SURENESS = 20
_LEAST_PARALLAX = np.radians(2)
_EPIPOLAR = 0.012  # radians by which a match may miss, since poses are not exact
_POSE_ERROR = 0.007  # radians
_ACROSS, _IN_DEPTH = 0.14, 0.15  # how far a point's correction reaches: in radians, and in log depth
_STRAY = 0.15  # in log depth


class Fixes(NamedTuple):
    """Attributes:
    pixels: flat indices into the keyframe's maps.
    depths: in the poses' lengths.
    errors: relative.
    """

    key: Keyframe
    pixels: Array
    depths: Array
    errors: Array

    @property
    def log_scales(self) -> Array:
        return np.log(self.depths / self.key.frame.depth.ravel()[self.pixels])


def triangulated(a: Keyframe, b: Keyframe) -> list[Fixes]:
    """For each of the two; or none, if they stand too close or few matches agree with their poses."""
    base = b.eye - a.eye
    if not base.any():
        return []
    pairs = matched(a.frame.features, b.frame.features, 0.85)
    pixels = [key.frame.features.pixels[rows] for key, rows in zip((a, b), pairs.T, strict=True)]
    p, q = (key.frame.camera.rays(own) @ key.pose[:3, :3].T for key, own in zip((a, b), pixels, strict=True))
    across = np.cross(p, q)
    squares = dot(across, across).clip(1e-12)
    depths = dot(np.cross(base, q), across) / squares, dot(np.cross(base, p), across) / squares
    parallax = np.sqrt(squares / dot(p, p) / dot(q, q))
    miss = np.abs(dot(unit(np.cross(base, p)), unit(q)))
    good = (parallax > _LEAST_PARALLAX) & (miss < _EPIPOLAR) & (depths[0] > 0) & (depths[1] > 0)
    if good.sum() < max(FEWEST, 0.15 * len(good)):
        return []
    return [
        Fixes(key, key.frame.flat(own[good]), depth[good], _POSE_ERROR / parallax[good])
        for key, own, depth in zip((a, b), pixels, depths, strict=True)
    ]


def correct_depth(key: Keyframe, fixes: list[Fixes]) -> None:
    """Moves each pixel as the fixed points near it, and at about its depth, ask; the less, the surer it is.

    The points are spread on a coarse grid over the picture and log depth, so no correction crosses an outline.
    """
    frame, pixels = key.frame, np.concatenate([own.pixels for own in fixes])
    misses = np.concatenate([own.log_scales for own in fixes]) - np.log(key.scale)
    weights = 1 / (1 + (np.concatenate([own.errors for own in fixes]) / SHAPE_ERROR) ** 2)
    weights /= (1 + (misses / _STRAY) ** 2) ** 2 * np.bincount(pixels)[pixels] ** 0.5
    logs = np.log(frame.depth.ravel() / np.median(frame.depth)).clip(-2, 2)
    places = np.vstack(
        [np.indices(frame.depth.shape).reshape(2, -1) / frame.camera.K[0, 0] / _ACROSS, logs / _IN_DEPTH]
    )
    places = 1.5 * (places - places.min(1, keepdims=True))
    grids = np.zeros((2, *(places.max(1).astype(int) + 2)))
    for grid, values in zip(grids, (weights, weights * misses), strict=True):
        np.add.at(grid, tuple(np.rint(places[:, pixels]).astype(int)), values)
    grids = gaussian_filter(grids, (0, 1.5, 1.5, 1.5), mode="constant", truncate=3) * (1.5**2 * 2 * np.pi) ** 1.5
    support, pull = (map_coordinates(grid, places, order=1) for grid in grids)
    key.frame = frame.with_depth(frame.depth * np.exp(pull / (support + key.sureness)).reshape(frame.depth.shape))
    key.sureness = (key.sureness + support / 2).clip(max=MOST_SURENESS).astype(np.float16)
