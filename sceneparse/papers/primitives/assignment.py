"""Soft assignment of pasted normals to the three room axes.

An average of pasted templates leans toward the camera, so the nearest axis is often the wrong one.
A conditional logit weighs that nearness against which way the photo's lines run: a line along an
axis cannot lie on a plane that faces along it.
"""

import cv2
import numpy as np
from scipy.special import softmax

from sceneparse.core.geometry import Array, resized, size_of, size_with_area
from sceneparse.core.records import OBJECT
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.lines import Lines

_PIXELS = 64 * 48
_SPREADS = ((1, 1), (3, 3), (9, 9), (1.5, 12), (4, 1.2))  # across and down: a wall keeps its normal down a column


def assignment_features(maps: CompleteEvidence, lines: Lines, image: Array) -> Array:
    """(height, width, 3, features): a small map of each axis's case at each pixel."""
    size = size_with_area(maps.size, _PIXELS)
    directions, cosines = resized(maps.directions, size), resized(maps.cosines, size)
    sureness = np.cos(np.radians(resized(maps.uncertainty, size)))[..., None]
    vanishing_points = maps.axes @ maps.intrinsics(size_of(image)).T
    cues = [cosines, cosines * sureness, np.abs(directions), np.log(np.abs(directions) + 0.05)]
    for density in (_segment_density(lines, size), _gradient_density(image, vanishing_points, size)):
        for spread in _SPREADS:
            near = np.sqrt(
                cv2.GaussianBlur(density, (0, 0), sigmaX=spread[0], sigmaY=spread[1]) / (density.mean() + 1e-6)
            )
            cues += [near, near / (near.sum(-1, keepdims=True) + 0.3), near[..., [0, 0, 0]] * near[..., 2:]]
    cues.append(cv2.GaussianBlur(cosines, (0, 0), sigmaX=1.5, sigmaY=12))
    light = np.log(resized(image, size).mean(-1, dtype=np.float32) + 10)  # most light comes from above
    plain = [light - cv2.GaussianBlur(light, (0, 0), spread) for spread in (2, 8)]
    shell = resized(maps.roles, size)[..., :OBJECT]
    cues += [
        plane[..., None].repeat(3, -1)
        for plane in (*np.moveaxis(shell, -1, 0), *plain, np.ones(cosines.shape[:2]))
    ]
    # Upward, downward and upright planes each weigh the cues in their own way.
    level, above = np.arange(3) == 1, directions > 0
    kinds = np.stack([level & ~above, level & above, np.broadcast_to(~level, above.shape)], -1)
    return (kinds[..., None] * np.stack(cues, -1)[..., None, :]).reshape(*above.shape, -1).astype(np.float32)


def soft_assignment(maps: CompleteEvidence, lines: Lines, image: Array, weights: Array) -> Array:
    return softmax(resized((assignment_features(maps, lines, image) @ weights).astype(np.float32), maps.size), -1)


def _segment_density(lines: Lines, size: tuple[int, int]) -> Array:
    drawn = np.zeros((3, *lines.size[::-1]), np.uint8)
    for axis in range(3):
        cv2.polylines(drawn[axis], list(lines.ends[lines.axes == axis].round().astype(np.int32)), False, 255)
    return resized(np.moveaxis(drawn, 0, -1).astype(np.float32), size)


def _gradient_density(image: Array, vanishing_points: Array, size: tuple[int, int]) -> Array:
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1.2)
    dx, dy = (cv2.Scharr(grey, -1, *order) for order in ((1, 0), (0, 1)))
    squared, (rows, columns) = dx * dx + dy * dy + 1e-3, np.indices(grey.shape, np.float32)
    along = []
    for x, y, w in vanishing_points.astype(np.float32):
        to_x, to_y = x - w * columns, y - w * rows
        crossing = (dx * to_x + dy * to_y) ** 2 / (squared * (to_x * to_x + to_y * to_y) + 1e-9)
        along.append((1 - crossing / 0.015).clip(0) * squared / (squared + 60**2))
    return resized(np.dstack(along), size)
