"""The scale of each keyframe, from matched points, from overlaps and from the floor that they share.

All that is known is linear, or nearly so, in the logarithms of the scales, and is solved together by robust least
squares. A frame whose camera had not moved yet is so corrected by those that come later.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sceneparse.core.geometry import Array, dot, unit
from sceneparse.scan.keyframes import NONE, Keyframe, overlap_of
from sceneparse.scan.matching import matched

_LEAST_PARALLAX = np.radians(2)
_EPIPOLAR = 0.012  # radians by which a match may miss, since poses are not exact
_POSE_ERROR = 0.006  # radians
_SHAPE_ERROR = 0.05  # between the scales that two parts of one frame would give it
_FLOOR_ERROR, _STILL_FLOOR_ERROR = 0.1, 0.01
_SHARED = 0.7  # of the scenes' error, which frames of one room have in common
_FEWEST = 6


class Tie(NamedTuple):
    """The log scale of keyframe `a`, less that of `b` unless it is `NONE`, is `value`, give or take `error`."""

    a: int
    b: int
    value: float
    error: float


def triangulated(a: Keyframe, b: Keyframe) -> list[Tie]:
    """The scales at which both frames put their matched points where the poses do."""
    pairs = matched(a.frame.features, b.frame.features, 0.85)
    pixels = [key.frame.features.pixels[rows] for key, rows in zip((a, b), pairs.T, strict=True)]
    p, q = (key.frame.camera.rays(own) @ key.pose[:3, :3].T for key, own in zip((a, b), pixels, strict=True))
    base, across = b.eye - a.eye, np.cross(p, q)
    squares = dot(across, across).clip(1e-12)
    depths = dot(np.cross(base, q), across) / squares, dot(np.cross(base, p), across) / squares
    parallax = np.linalg.norm(np.cross(unit(p), unit(q)), axis=1)
    miss = np.abs(dot(unit(np.cross(base, p)), unit(q)))
    good = (parallax > _LEAST_PARALLAX) & (miss < _EPIPOLAR) & (depths[0] > 0) & (depths[1] > 0)
    if good.sum() < max(_FEWEST, 0.15 * len(good)):
        return []
    ties = []
    for key, own, depth in zip((a, b), pixels, depths, strict=True):
        logs = np.log(depth[good] / key.frame.depth.ravel()[key.frame.flat(own[good])])
        value = float(np.median(logs))
        scatter = 1.5 * np.median(np.abs(logs - value)) + _SHAPE_ERROR
        errors = _SHAPE_ERROR, 2 * scatter / good.sum() ** 0.5, _POSE_ERROR / np.median(parallax[good])
        ties.append(Tie(key.serial, NONE, value, float(np.linalg.norm(errors))))
    return ties


def overlapped(a: Keyframe, b: Keyframe) -> list[Tie]:
    """The ratio of scales at which two frames agree on what both show. It is sure only from nearly one place."""
    overlap = overlap_of(a, b, step=7)
    if len(overlap.rows) < 3 * _FEWEST:
        return []
    excess = float(np.median(overlap.excess))
    apart = np.linalg.norm(a.eye - b.eye) / (b.scale * np.median(overlap.depths))
    scatter = 1.5 * np.median(np.abs(overlap.excess - excess))
    errors = _SHAPE_ERROR, scatter, 0.3 * apart, 0.5 / len(overlap.rows) ** 0.5
    return [Tie(a.serial, b.serial, np.log(a.scale / b.scale) - excess, float(np.linalg.norm(errors)))]


class Scales(NamedTuple):
    """Attributes:
    scales: of each keyframe.
    metre: in the poses' lengths.
    error: the expected relative error of the whole, in metres.
    """

    scales: Array
    metre: float
    error: float


def solve_scales(keyframes: list[Keyframe], ties: list[Tie], up: Array, metric: bool, still: bool) -> Scales:
    """The unknowns are the log scales, the scenes' common error, the log of a metre and the floor's level.

    Args:
        metric: whether the poses are known to be in metres.
        still: whether the camera only turned, so that one height over the floor is all that sets its views apart.
    """
    count, column = len(keyframes), {key.serial: row for row, key in enumerate(keyframes)}
    common, metre, floor, spare = range(count, count + 4)
    stated = np.array([0.002 if key.frame.is_measured else key.frame.scale_error for key in keyframes]).clip(0.002)
    guessed = stated > 0.002
    shared = _SHARED * np.median(stated[guessed]) if guessed.any() else 1
    # Each row is: one unknown, less two others, is a value, with an error.
    rows = [(row, common if guessed[row] else spare, metre, 0.0, stated[row]) for row in range(count)]
    rows += [(common, spare, spare, 0, shared), (metre, spare, spare, 0, 1e-4 if metric else 30)]
    firm = len(rows)
    rows += [(column[tie.a], column.get(tie.b, spare), spare, tie.value, tie.error) for tie in ties]
    table = np.array(rows)
    places = np.arange(len(rows)).repeat(3), table[:, :3].astype(int).ravel()
    linear = sparse.csr_array((np.tile([1.0, -1, -1], len(rows)), places), (len(rows), spare + 1))[:, :spare]
    values, errors = table[:, 3], table[:, 4]

    grounded = np.array([row for row, key in enumerate(keyframes) if key.frame.floor_height], int)
    heights = np.array([keyframes[row].frame.floor_height for row in grounded], float)
    levels = np.array([keyframes[row].eye @ up for row in grounded])
    floor_error = _STILL_FLOOR_ERROR if still else _FLOOR_ERROR
    x, trust, level_known = np.zeros(spare), np.ones(len(rows)), False
    for step in range(7):
        weighted = linear.T.multiply(trust / errors**2)
        normal, pull = (weighted @ linear).toarray(), weighted @ (values - linear @ x)
        normal[floor, floor] += 1e-9
        if step == 2 and len(grounded) > 1:
            x[floor], level_known = np.median(levels - np.exp(x[grounded]) * heights), True
        if level_known:
            over = (levels - x[floor]).clip(0.05 * np.exp(x[grounded]) * heights)
            misses = np.log(over / heights) - x[grounded]
            slopes = np.zeros((len(grounded), spare))
            slopes[np.arange(len(grounded)), grounded], slopes[:, floor] = 1, 1 / over
            # A frame may take a table for the floor.
            weights = 1 / floor_error**2 / (1 + (misses / (2 * _FLOOR_ERROR)) ** 2) ** 2
            normal, pull = normal + slopes.T * weights @ slopes, pull + slopes.T @ (weights * misses)
        x += np.linalg.solve(normal, pull)
        trust[firm:] = 1 / (1 + ((values - linear @ x) / errors / 2)[firm:] ** 2)
    mean = np.append(np.full(count, 1 / count), [0, -1, 0])
    return Scales(np.exp(x[:count]), float(np.exp(x[metre])), float(mean @ np.linalg.solve(normal, mean)) ** 0.5)
