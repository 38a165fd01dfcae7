"""Lays one photo over another, pixel by pixel. It places bare walls, and tells true matches from look-alikes."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sceneparse.core.geometry import Array, pixel_rays, resized, scaling, size_of, transformed
from sceneparse.placing.glimpses import Glimpse

_BLURS = (3.0, 3.0, 2.0, 2.0, 1.3, 1.3, 0.8, 0.8)  # pixels of a thumbnail, coarse to fine
_SHADING = 6  # slower changes than this many pixels are exposure and vignetting
_PRIOR = np.array([0.03, 0.03, 0.03, 0.2, 0.08, 0.2])  # radians and metres by which a guess may be off
_NOISE, _FAINT, _STRONG = 0.03, 0.012, 0.12  # of log brightness
_PIXELS_PER_VOTE = 30
_LEAST_SHARE = 0.1
_SLIDE = 0.3  # metres


@dataclass(frozen=True, eq=False)
class Overlap:
    """Attributes:
    motion: 4x4, from the first photo's camera frame to the second's.
    likeness: up to 1, for the same detail in both; 0 for unrelated or blank pictures.
    sharpness: how much of that a slide along either wall loses. A skirting board alone loses none.
    pixels: (n, 2, 2) in both pictures, where there is detail.
    """

    motion: Array
    likeness: float
    sharpness: float
    pixels: Array


class _Warp(NamedTuple):
    """For each pixel of one thumbnail: its place, inverse depth and pixel in the other, and if it is there."""

    u: Array
    v: Array
    near: Array
    columns: Array
    rows: Array
    seen: Array

    def of(self, image: Array) -> Array:
        return cv2.remap(image, self.columns, self.rows, cv2.INTER_LINEAR)


def overlaid(a: Glimpse, b: Glimpse, guess: Array) -> Overlap | None:
    """The best fit near the motion `guess`, or None if the photos would hardly overlap."""
    size, (height, width) = size_of(a.thumbnail), b.thumbnail.shape[:2]
    K_a, K_b = (scaling(own.size, size_of(own.thumbnail)) @ own.K for own in (a, b))
    points = pixel_rays(K_a, size) * resized(a.depth, size)[..., None]
    (fx, _, cx), (_, fy, cy), _ = K_b.tolist()

    def warped(motion: Array) -> _Warp:
        x, y, z = cv2.split(cv2.transform(points, motion[:3]))
        near = 1 / z.clip(0.05)
        columns, rows = fx * x * near + cx, fy * y * near + cy
        seen = (z > 0.1) & (columns > 1) & (columns < width - 2) & (rows > 1) & (rows < height - 2)
        return _Warp(x * near, y * near, near, columns, rows, seen)

    change, motion, warp = np.zeros(6), guess, warped(guess)
    for blur in _BLURS:
        if warp.seen.mean() < _LEAST_SHARE:
            return None
        here, there = (cv2.GaussianBlur(own.thumbnail, (0, 0), blur) for own in (a, b))
        slopes = _slopes(warp, cv2.Sobel(there, -1, 1, 0, scale=fx / 8), cv2.Sobel(there, -1, 0, 1, scale=fy / 8))
        errors = _detail(warp.of(there) - here, warp.seen)[warp.seen].ravel()
        weighted = slopes.T / (_PIXELS_PER_VOTE * (_NOISE**2 + errors**2))
        change -= np.linalg.solve(weighted @ slopes + np.diag(_PRIOR**-2), weighted @ errors + change / _PRIOR**2)
        motion = _motion(change[:3], change[3:]) @ guess
        warp = warped(motion)
    if warp.seen.mean() < _LEAST_SHARE:
        return None
    likeness = _likeness(here, there, warp)
    slides = (warped(motion @ _motion(np.zeros(3), _SLIDE * axis)) for axis in a.axes[::2])
    detailed = warp.seen & (np.abs(_detail(here, warp.seen)).sum(-1) > 3 * _FAINT)
    pixels = [
        transformed(scaling(size, a.size), np.argwhere(detailed)[:, ::-1]),
        transformed(scaling((width, height), b.size), np.dstack([warp.columns, warp.rows])[detailed]),
    ]
    sharpness = likeness - max(_likeness(here, there, slid) for slid in slides)
    return Overlap(motion, likeness, sharpness, np.stack(pixels, 1))


def _motion(turn: Array, shift: Array) -> Array:
    return np.vstack([np.column_stack([cv2.Rodrigues(turn)[0], shift]), [0, 0, 0, 1]])


def _slopes(warp: _Warp, across: Array, down: Array) -> Array:
    """(values, 6): how each colour of the overlap changes with a small turn and shift."""
    u, v, near = (own[warp.seen] for own in warp[:3])
    by_u = np.stack([-u * v, 1 + u * u, -v, near, 0 * u, -u * near], -1)
    by_v = np.stack([-1 - v * v, u * v, u, 0 * u, near, -v * near], -1)
    across, down = (warp.of(own)[warp.seen][..., None] for own in (across, down))
    return (across * by_u[:, None] + down * by_v[:, None]).reshape(-1, 6)


def _likeness(here: Array, there: Array, warp: _Warp) -> float:
    # Compressed, so that one bright window does not outvote all else.
    here, there = (np.tanh(_detail(own, warp.seen)[warp.seen] / _STRONG) for own in (here, warp.of(there)))
    floor = 2 * (_FAINT / _STRONG) ** 2 * (here.size + 1)
    return float(2 * (here * there).sum() / ((here**2 + there**2).sum() + floor))


def _detail(image: Array, seen: Array) -> Array:
    weights = seen.astype(np.float32)
    box = (2 * _SHADING + 1,) * 2
    return image - cv2.blur(image * weights[..., None], box) / (cv2.blur(weights, box)[..., None] + 1e-6)
