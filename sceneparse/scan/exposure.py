"""The keyframes' pictures at one exposure, so that no seam shows where a mesh passes from one to another."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, size_of, size_with_area
from sceneparse.scan.keyframes import Keyframe, overlap_of, overlapping

_PIXELS = 12_000_000  # in all the pictures
_NEIGHBOURS = 6
_DARKEST, _BRIGHTEST = 15, 245  # outside these, a value says nothing of its exposure


def even_pictures(keyframes: list[Keyframe]) -> dict[Keyframe, Array]:
    """Each has a gain, by which it agrees best with the others on the points that they share."""
    pictures, greys = {}, {}
    for key in keyframes:
        if (picture := key.frame.picture()) is not None:
            size = min(size_of(picture), size_with_area(size_of(picture), _PIXELS / len(keyframes)))
            pictures[key], greys[key] = resized(picture, size), resized(picture, key.frame.size).max(-1).ravel()
    keys = list(pictures)
    normal, pull = np.eye(len(keys)), np.zeros(len(keys))  # a gain of 1 is worth one pixel
    for row, key in enumerate(keys):
        for other in overlapping(key, keys[:row], _NEIGHBOURS):
            overlap, ends = overlap_of(key, other, step=3), [row, keys.index(other)]
            values = np.array([greys[key][overlap.rows], greys[other][overlap.pixels]], float)
            usable = (np.abs(overlap.excess) < 0.25) & (values.min(0) > _DARKEST) & (values.max(0) < _BRIGHTEST)
            if count := usable.sum():
                normal[np.ix_(ends, ends)] += count * np.array([[1, -1], [-1, 1]])
                pull[ends] += count * np.median(np.log(values[1, usable] / values[0, usable])) * np.array([1, -1])
    gains = np.exp(np.linalg.solve(normal, pull)).clip(0.5, 2)
    return {key: cv2.convertScaleAbs(pictures[key], alpha=gain) for key, gain in zip(keys, gains, strict=True)}
