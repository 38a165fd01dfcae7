"""Moves the borders of a coarse label map onto the photo's own edges."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized_labels, size_of

REACH = 3  # pixels of the working image


def snapped_labels(labels: Array, image: Array) -> Array:
    """`labels` at the image's size. Each region's core floods outward until colour edges stop it."""
    large = resized_labels(labels, size_of(image)).astype(np.uint16) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * REACH + 1,) * 2)
    core = cv2.erode(large, disc) == cv2.dilate(large, disc)
    # The flood leaves a one-pixel frame, and a seam between regions, unlabelled.
    markers = np.pad((large * core).astype(np.int32), 1, mode="edge")
    padded = cv2.copyMakeBorder(cv2.GaussianBlur(image, (0, 0), 0.8), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    flooded = cv2.watershed(padded, markers)[1:-1, 1:-1].clip(0).astype(np.uint16)
    for shape in ((1, 3), (3, 1), (3, 3)):
        flooded = np.where(flooded > 0, flooded, cv2.dilate(flooded, np.ones(shape, np.uint8)))
    return np.where(flooded > 0, flooded, large).astype(np.int32) - 1
