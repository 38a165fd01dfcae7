"""Surface normals of a depth map, sharp at folds and jumps."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, pixel_rays, size_of, unit

WINDOW_RADIANS = 0.0165  # half the fitting window: wide enough to average out a sensor's depth steps
_NOISE = 0.004  # relative misfit below which all windows count alike


def normals_from_depth(depth: Array, K: Array) -> Array:
    """(height, width, 3) unit normals facing the camera. `depth` has no holes.

    Inverse depth is linear in the ray on a plane, so every window gets a linear fit. A pixel then
    listens to the windows around it that fit best, which are those on its own side of an edge.
    """
    radius = max(2, round(K[0, 0] * WINDOW_RADIANS))
    rays = pixel_rays(K, size_of(depth)).astype(float)
    samples = np.dstack([rays[..., :2], 1 / depth])
    window = (2 * radius + 1,) * 2
    mean = cv2.blur(samples, window)
    variance = cv2.blur(samples**2, window) - mean**2
    covariance = cv2.blur(samples[..., :2] * samples[..., 2:], window) - mean[..., :2] * mean[..., 2:]
    slope = covariance / variance[..., :2]
    intercept = mean[..., 2] - (slope * mean[..., :2]).sum(-1)
    misfit = (variance[..., 2] - (slope * covariance).sum(-1)).clip(0) / mean[..., 2] ** 2
    votes = unit(-np.dstack([slope, intercept])) / (1 + misfit / _NOISE**2)[..., None] ** 2
    neighbours = np.zeros(window)
    neighbours[::radius, ::radius] = 1
    neighbours[radius, radius] = 4
    normals = cv2.filter2D(votes, -1, neighbours)
    return (normals / np.linalg.norm(normals, axis=-1, keepdims=True)).astype(np.float32)
