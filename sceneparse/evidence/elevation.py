"""Which pixels are the floor (-1) and which lie above it (1), where that is sure. The two never join."""

import cv2
import numpy as np
from skimage.segmentation import watershed

from sceneparse.core.geometry import Array, means_by_label
from sceneparse.evidence.depth_planes import fit_plane, tolerance

_LOWEST_OBSTACLE = 0.04  # metres
_OTHER_COLOUR = 12  # grey levels
_PROBE = 3  # pixels


def measured_elevation(points: Array, facets: Array, floor: Array, measured: Array) -> Array:
    """By the height of `measured` points over the largest of the facets that seem to be `floor`."""
    if not (floor := floor & (facets >= 0) & measured).any():
        return np.zeros(facets.shape, np.int8)
    plane = fit_plane(points[facets == np.bincount(facets[floor]).argmax()])
    heights = (1 - points @ plane) / np.linalg.norm(plane)
    above = heights > np.maximum(_LOWEST_OBSTACLE, tolerance(points[..., 2]))
    return (measured * np.select([above, heights < _LOWEST_OBSTACLE / 2], [1, -1])).astype(np.int8)


def apparent_elevation(upward: Array, image: Array) -> Array:
    """With normals alone, a table top is like the floor behind it; `upward` is the cosine to the vertical.

    But a top lies just above an upright face, and the floor just below one. From those two places they
    flood the level pixels, until they meet at an edge of the photo.
    """
    level, upright = upward > 0.9, np.abs(upward) < 0.5
    square = np.ones((3, 3), np.uint8)
    core = cv2.erode(level.view(np.uint8), square).view(bool)
    markers = np.zeros(level.shape, np.int32)
    markers[-2][level[-2]] = 1
    markers[_PROBE:][core[_PROBE:] & upright[:-_PROBE]] = 1
    markers[:-_PROBE][core[:-_PROBE] & upright[_PROBE:]] = 2
    flooded = watershed(
        cv2.morphologyEx(cv2.GaussianBlur(image, (0, 0), 1), cv2.MORPH_GRADIENT, square).sum(-1),
        markers,
        mask=level,
    )
    floor = level & (flooded == 1)
    count, tops = cv2.connectedComponents((level & (flooded == 2)).view(np.uint8))
    elevation, colours = np.zeros(level.shape, np.int8), means_by_label(tops, image, count)
    for top in range(1, count):
        beside = floor & cv2.dilate((tops == top).view(np.uint8), np.ones((4 * _PROBE + 1,) * 2, np.uint8)).view(
            bool
        )
        if beside.any() and np.linalg.norm(colours[top] - image[beside].mean(0)) > _OTHER_COLOUR:
            elevation[floor], elevation[tops == top] = -1, 1
    return elevation
