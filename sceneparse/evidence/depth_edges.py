"""Convex, concave and occluding edges of a depth map.

Folds follow section 6 of Fouhey, Gupta and Hebert, "Unfolding an Indoor Origami World" (2014).
"""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, dot, pixel_rays, size_of, unit

ORIENTATIONS = 8
_RADII = np.linspace(0.012, 0.036, 7)  # radians


def across(orientation: int) -> Array:
    """The image direction (column, row) that crosses an edge of this orientation."""
    angle = np.pi * orientation / ORIENTATIONS
    return np.array([np.cos(angle), np.sin(angle)])


def half_disc_folds(normals: Array, K: Array) -> Array:
    """(height, width, 2, ORIENTATIONS): strength, 0 to 1, of convex and of concave folds.

    The mean normals of a disc's two halves diverge across a convex fold and converge across a
    concave one. Noise does that at some radii; a real fold does it at all of them.
    """
    view = unit(pixel_rays(K, size_of(normals)))
    turns = np.empty((ORIENTATIONS, *normals.shape[:2]), np.float32)
    for orientation in range(ORIENTATIONS):
        step = np.array([*across(orientation), 0], np.float32)
        tangent = step - view * (view @ step)[..., None]
        changes = np.stack([cv2.filter2D(normals, -1, _half_discs(r * K[0, 0], step)) for r in _RADII])
        signed = np.sqrt(dot(changes, changes)) * np.sign(dot(changes, tangent))
        mean = signed.mean(0)
        stable = (np.abs(mean) - signed.std(0)).clip(0)
        ahead, behind = (_shifted(stable, side * 1.5 * step[:2]) for side in (1, -1))
        turns[orientation] = np.sign(mean) * stable * (stable >= np.maximum(ahead, behind))
    strongest = np.abs(turns) >= 0.97 * np.abs(turns).max(0)
    strength = np.stack([turns, -turns]) * strongest
    return ((strength - 0.3) / 0.35).clip(0, 1).transpose(2, 3, 0, 1)


def occlusions(depth: Array, K: Array) -> Array:
    """(height, width): 0 to 1, how clearly depth jumps by more than its slope on both sides explains."""
    inverse, reach = (1 / depth).astype(np.float32), max(1.0, K[0, 0] / 140)
    jump = np.zeros_like(inverse)
    for orientation in range(0, ORIENTATIONS, 2):
        a, b, c, d = (_shifted(inverse, n * reach * across(orientation)) for n in (-3, -1, 1, 3))
        jump = np.maximum(jump, (np.abs(c - b) - np.maximum(np.abs(b - a), np.abs(d - c))) / np.maximum(b, c))
    return ((jump - 0.02) / 0.04).clip(0, 1)


def _half_discs(radius: float, step: Array) -> Array:
    """A kernel that takes the mean of one half of a disc from the mean of the other."""
    radius = max(radius, 1.0)
    row, column = np.mgrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
    side = (column * step[0] + row * step[1]).clip(-1, 1) * (np.hypot(row, column) <= radius)
    return (2 * side / np.abs(side).sum()).astype(np.float32)


def _shifted(image: Array, by: Array) -> Array:
    shift = np.array([[1, 0, -by[0]], [0, 1, -by[1]]], float)
    return cv2.warpAffine(image, shift, size_of(image), borderMode=cv2.BORDER_REPLICATE)
