"""Soft assignment of pasted normals to the three room axes.

An average of pasted templates leans toward the camera, so the nearest axis is often the wrong one.
A conditional logit weighs that nearness against which way the photo's lines run: a line along an
axis cannot lie on a plane that faces along it.
"""

import cv2
import numpy as np
from scipy.special import softmax

from sceneparse.camera.segments import axis_of
from sceneparse.core.geometry import Array, resized, size_with_area
from sceneparse.core.records import OBJECT
from sceneparse.evidence.view import View

_PIXELS = 64 * 48
_SPREADS = ((1, 1), (3, 3), (9, 9), (1.5, 12), (4, 1.2))  # across and down: a wall keeps its normal down a column


def assignment_features(view: View) -> Array:
    """(height, width, 3, features): a small map of each axis's case at each pixel."""
    size = size_with_area(view.size, _PIXELS)
    maps, directions = view.maps.resized(size), resized(view.directions, size)
    cosines = resized(view.cosines, size)
    sureness = 1 if maps.uncertainty is None else np.cos(np.radians(maps.uncertainty))[..., None]
    cues = [cosines, cosines * sureness, np.abs(directions), np.log(np.abs(directions) + 0.05)]
    for lines in (_segment_density(view, size), _gradient_density(view, size)):
        for spread in _SPREADS:
            near = np.sqrt(
                cv2.GaussianBlur(lines, (0, 0), sigmaX=spread[0], sigmaY=spread[1]) / (lines.mean() + 1e-6)
            )
            cues += [near, near / (near.sum(-1, keepdims=True) + 0.3), near[..., [0, 0, 0]] * near[..., 2:]]
    cues.append(cv2.GaussianBlur(cosines, (0, 0), sigmaX=1.5, sigmaY=12))
    light = np.log(
        resized(view.photo.working, size).mean(-1, dtype=np.float32) + 10
    )  # most light comes from above
    plain = [light - cv2.GaussianBlur(light, (0, 0), spread) for spread in (2, 8)]
    shell = np.zeros_like(cosines) if maps.roles is None else maps.roles[..., :OBJECT]
    cues += [
        plane[..., None].repeat(3, -1)
        for plane in (*np.moveaxis(shell, -1, 0), *plain, np.ones(cosines.shape[:2]))
    ]
    # Upward, downward and upright planes each weigh the cues in their own way.
    level, above = np.arange(3) == 1, directions > 0
    kinds = np.stack([level & ~above, level & above, np.broadcast_to(~level, above.shape)], -1)
    return (kinds[..., None] * np.stack(cues, -1)[..., None, :]).reshape(*above.shape, -1).astype(np.float32)


def soft_assignment(view: View, weights: Array) -> Array:
    return softmax(resized((assignment_features(view) @ weights).astype(np.float32), view.size), -1)


def _segment_density(view: View, size: tuple[int, int]) -> Array:
    drawn = np.zeros((3, *view.working_size[::-1]), np.uint8)
    axes = axis_of(view.segments, view.vanishing_points)
    for axis in range(3):
        cv2.polylines(drawn[axis], list(view.segments[axes == axis].round().astype(np.int32)), False, 255)
    return resized(np.moveaxis(drawn, 0, -1).astype(np.float32), size)


def _gradient_density(view: View, size: tuple[int, int]) -> Array:
    grey = cv2.GaussianBlur(cv2.cvtColor(view.photo.working, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1.2)
    dx, dy = (cv2.Scharr(grey, -1, *order) for order in ((1, 0), (0, 1)))
    squared, (rows, columns) = dx * dx + dy * dy + 1e-3, np.indices(grey.shape, np.float32)
    along = []
    for x, y, w in view.vanishing_points.astype(np.float32):
        to_x, to_y = x - w * columns, y - w * rows
        crossing = (dx * to_x + dy * to_y) ** 2 / (squared * (to_x * to_x + to_y * to_y) + 1e-9)
        along.append((1 - crossing / 0.015).clip(0) * squared / (squared + 60**2))
    return resized(np.dstack(along), size)
