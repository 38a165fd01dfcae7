"""Lays one photo over another, pixel by pixel. It places bare walls, and tells true matches from look-alikes."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, pixel_rays, resized, scaling, size_of, transformed
from sceneparse.placing.glimpses import Glimpse

_BLURS = (3.0, 3.0, 2.0, 2.0, 1.3, 1.3, 0.8, 0.8, 0.8)  # pixels of a thumbnail, coarse to fine
_SHADING = 6  # slower changes than this many pixels are exposure and vignetting
_PRIOR = np.array([0.03, 0.03, 0.03, 0.2, 0.08, 0.2])  # radians and metres by which a guess may be off
_NOISE, _FAINT = 0.03, 0.012  # of log brightness
_PIXELS_PER_VOTE = 30
_LEAST_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Overlap:
    """Attributes:
    motion: 4x4, from the first photo's camera frame to the second's.
    likeness: up to 1, for the same detail in both; 0 for unrelated or blank pictures.
    pixels: (n, 2, 2) in both pictures, where there is detail.
    """

    motion: Array
    likeness: float
    pixels: Array


def overlaid(a: Glimpse, b: Glimpse, guess: Array) -> Overlap | None:
    """The best fit near the motion `guess`, or None if the photos would hardly overlap."""
    size = size_of(a.thumbnail)
    K_a, K_b = (scaling(own.size, size_of(own.thumbnail)) @ own.K for own in (a, b))
    points = pixel_rays(K_a, size) * resized(a.depth, size)[..., None]
    change, motion, (fx, fy) = np.zeros(6), guess, np.diag(K_b)[:2].tolist()
    for step, blur in enumerate(_BLURS, 1):
        x, y, z = cv2.split(cv2.transform(points, motion[:3]))
        near = 1 / z.clip(0.05)
        u, v = x * near, y * near
        columns, rows = fx * u + np.float32(K_b[0, 2]), fy * v + np.float32(K_b[1, 2])
        height, width = b.thumbnail.shape[:2]
        seen = (z > 0.1) & (columns > 1) & (columns < width - 2) & (rows > 1) & (rows < height - 2)
        if seen.mean() < _LEAST_SHARE:
            return None
        here, there = (cv2.GaussianBlur(own.thumbnail, (0, 0), blur) for own in (a, b))
        across, down = (cv2.Sobel(there, -1, *way, scale=focal / 8) for way, focal in (((1, 0), fx), ((0, 1), fy)))
        there, across, down = (cv2.remap(own, columns, rows, cv2.INTER_LINEAR) for own in (there, across, down))
        if step == len(_BLURS):
            break
        errors = _detail(there - here, seen)[seen]
        u, v, near = u[seen], v[seen], near[seen]
        by_u = np.stack([-u * v, 1 + u * u, -v, near, 0 * u, -u * near], -1)
        by_v = np.stack([-1 - v * v, u * v, u, 0 * u, near, -v * near], -1)
        slopes = (across[seen][..., None] * by_u[:, None] + down[seen][..., None] * by_v[:, None]).reshape(-1, 6)
        weighted = slopes.T / (_PIXELS_PER_VOTE * (_NOISE**2 + errors.ravel() ** 2))
        stiffness = _PRIOR**-2
        change -= np.linalg.solve(
            weighted @ slopes + np.diag(stiffness), weighted @ errors.ravel() + stiffness * change
        )
        motion = np.eye(4)
        motion[:3] = np.column_stack([Rotation.from_rotvec(change[:3]).as_matrix(), change[3:]]) @ guess
    here, there = _detail(here, seen), _detail(there, seen)
    detailed = seen & (np.abs(here).sum(-1) > 3 * _FAINT)
    pixels = [
        transformed(scaling(size_of(own.thumbnail), own.size), places)
        for own, places in ((a, np.argwhere(detailed)[:, ::-1]), (b, np.dstack([columns, rows])[detailed]))
    ]
    # Compressed, so that one bright window does not outvote all else.
    here, there = (np.tanh(own[seen] / (4 * _NOISE)) * (4 * _NOISE) for own in (here, there))
    likeness = 2 * (here * there).mean() / ((here**2 + there**2).mean() + 2 * _FAINT**2)
    return Overlap(motion, float(likeness), np.stack(pixels, 1))


def _detail(image: Array, seen: Array) -> Array:
    weights = seen.astype(np.float32)
    box = (2 * _SHADING + 1,) * 2
    return image - cv2.blur(image * weights[..., None], box) / (cv2.blur(weights, box)[..., None] + 1e-6)
