"""Straight line segments of a photo."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, scaling, size_of, size_with_area, transformed, unit

_SHORTEST = 12  # pixels of the working image
_MOST = 400
_RIM = 0.02


def detect_segments(image: Array, scale: float = 1.0) -> Array:
    """(n, 2, 2) end points, longest first. They are found in a copy of the image that is `scale` times as wide."""
    size = size_with_area(size_of(image), scale**2 * image[..., 0].size)
    grey = resized(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size)
    # The detector ignores faint gradients, which is all that a dim room has.
    gain = float(np.clip(70 / (cv2.meanStdDev(grey)[1].item() + 1e-3), 1, 3))
    grey = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
    grey = (grey * gain - (gain - 1) * cv2.blur(grey, (41, 41))).clip(0, 255).astype(np.uint8)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, scale=1).detect(grey)[0]
    segments = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    segments = transformed(scaling(size, size_of(image)), segments)
    place = (segments + 0.5) / size_of(image)
    frame = ((place < _RIM).all(1) | (place > 1 - _RIM).all(1)).any(-1)  # a border is not part of the room
    segments = segments[~frame & (lengths_of(segments) >= _SHORTEST)]
    return segments[np.argsort(-lengths_of(segments), kind="stable")[:_MOST]]


def lengths_of(segments: Array) -> Array:
    return np.linalg.norm(segments[:, 1] - segments[:, 0], axis=-1)


def misalignment(segments: Array, points: Array) -> Array:
    """(..., n): the signed sine between each segment and the way to each homogeneous point (..., 3)."""
    return sines_toward(middles_and_headings(segments).astype(points.dtype), points)[0]


def middles_and_headings(segments: Array) -> Array:
    """(4, n): column, row, and the unit step along each segment."""
    return np.vstack([segments.mean(1).T, unit(segments[:, 1] - segments[:, 0]).T])


def sines_toward(lines: Array, points: Array) -> tuple[Array, Array, Array]:
    """`misalignment` of `middles_and_headings`, and the x and y of the way from each middle to each point."""
    x, y = (points[..., i, None] - points[..., 2, None] * lines[i] for i in (0, 1))
    return (x * lines[3] - y * lines[2]) / np.sqrt(x * x + y * y + 1e-12), x, y


def axis_of(segments: Array, vanishing_points: Array) -> Array:
    """The vanishing point that each segment runs to, or -1."""
    sines = np.abs(misalignment(segments, vanishing_points))
    return np.where(sines.min(0) < 0.035, sines.argmin(0), -1)
