"""The scale of each keyframe, from matched points, from overlaps and from the floor that they share.

All that is known is linear, or nearly so, in the logarithms of the scales, and is solved together by robust least
squares. A frame whose camera had not moved yet is so corrected by those that come later.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.scan.keyframes import NONE, Keyframe, overlap_of
from sceneparse.scan.triangulation import FEWEST, SHAPE_ERROR, Fixes

_FLOOR_ERROR, _STILL_FLOOR_ERROR = 0.1, 0.01
_SHARED = 0.7  # of the scenes' error, which frames of one room have in common
_MOST_TIES = 8


class Tie(NamedTuple):
    """The log scale of keyframe `a`, less that of `b` unless it is `NONE`, is `value`, give or take `error`."""

    a: int
    b: int
    value: float
    error: float


def fixed(fixes: Fixes) -> Tie:
    """The scale at which a frame puts its matched points where the poses do."""
    logs = fixes.log_scales
    value = float(np.median(logs))
    scatter = 1.5 * np.median(np.abs(logs - value)) + SHAPE_ERROR
    errors = SHAPE_ERROR, 2 * scatter / len(logs) ** 0.5, np.median(fixes.errors)
    return Tie(fixes.key.serial, NONE, value, float(np.linalg.norm(errors)))


def surest(ties: list[Tie]) -> list[Tie]:
    """A few of each sort for each keyframe, however many frames have come past it."""
    counts, kept = Counter[tuple[int, bool]](), []
    for tie in sorted(ties, key=lambda tie: tie.error):
        counts[tie.a, tie.b == NONE] += 1
        kept += [tie] * (counts[tie.a, tie.b == NONE] <= _MOST_TIES)
    return kept


def overlapped(a: Keyframe, b: Keyframe) -> list[Tie]:
    """The ratio of scales at which two frames agree on what both show. It is sure only from nearly one place."""
    overlap = overlap_of(a, b, step=7)
    if len(overlap.rows) < 3 * FEWEST:
        return []
    excess = float(np.median(overlap.excess))
    apart = np.linalg.norm(a.eye - b.eye) / (b.scale * np.median(overlap.depths))
    scatter = 1.5 * np.median(np.abs(overlap.excess - excess))
    errors = SHAPE_ERROR, scatter, 0.3 * apart, 0.5 / len(overlap.rows) ** 0.5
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
    common, metre, floor, spare = range(count, count + 4)  # the last stays zero
    stated = np.array([0.002 if key.frame.is_measured else key.frame.scale_error for key in keyframes]).clip(0.002)
    guessed = stated > 0.002
    shared = _SHARED * np.median(stated[guessed]) if guessed.any() else 1
    # Each row is: one unknown, less two others, is a value, with an error.
    rows = [(row, common if guessed[row] else spare, metre, 0.0, stated[row]) for row in range(count)]
    rows += [(common, spare, spare, 0, shared), (metre, spare, spare, 0, 1e-4 if metric else 30)]
    firm = len(rows)
    rows += [(column[tie.a], column.get(tie.b, spare), spare, tie.value, tie.error) for tie in ties]
    table = np.array(rows)
    unknowns, signs = table[:, :3].astype(int), np.array([1.0, -1, -1])
    cells = (unknowns[:, :, None] * (spare + 1) + unknowns[:, None]).ravel()
    values, errors = table[:, 3], table[:, 4]

    grounded = np.array([row for row, key in enumerate(keyframes) if key.frame.floor_height], int)
    heights = np.array([keyframes[row].frame.floor_height for row in grounded], float)
    levels = np.array([keyframes[row].eye @ up for row in grounded])
    floor_error = _STILL_FLOOR_ERROR if still else _FLOOR_ERROR
    x, trust, level_known = np.zeros(spare + 1), np.ones(len(rows)), False
    for step in range(7):
        weights = trust / errors**2
        normal = np.bincount(cells, np.outer(weights, np.outer(signs, signs)).ravel(), len(x) ** 2)
        pull = np.bincount(
            unknowns.ravel(), np.outer(weights * (values - x[unknowns] @ signs), signs).ravel(), len(x)
        )
        normal, pull = normal.reshape(len(x), -1)[:spare, :spare], pull[:spare]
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
        x[:spare] += np.linalg.solve(normal, pull)
        trust[firm:] = 1 / (1 + ((values - x[unknowns] @ signs) / errors / 2)[firm:] ** 2)
    mean = np.append(np.full(count, 1 / count), [0, -1, 0])
    return Scales(np.exp(x[:count]), float(np.exp(x[metre])), float(mean @ np.linalg.solve(normal, mean)) ** 0.5)
