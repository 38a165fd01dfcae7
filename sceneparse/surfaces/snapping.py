"""Moves the borders of a coarse label map onto the photo's own edges."""

from dataclasses import replace

import cv2
import numpy as np

from sceneparse.camera.segments import lengths_of
from sceneparse.core.geometry import Array, dot, means_by_label, resized_labels, sampled, size_of, unit
from sceneparse.core.raster import border_pixels
from sceneparse.core.records import Evidence
from sceneparse.evidence.regions import pixel_features
from sceneparse.surfaces.arcs import Arc

# Lengths are in pixels of the working image.
REACH = 3
_DEFAULT_EDGE = 8  # grey levels: a fainter edge in the photo does not move a border
_SHORTEST_LINE, _SHORTEST_RUN = 18, 10
SETTLING = 2


def settled_labels(labels: Array, evidence: Evidence) -> Array:
    """Each pixel on a border joins the side whose mean evidence is more like its own."""
    features = pixel_features(evidence).reshape(labels.size, -1)
    means, flat = means_by_label(labels, features, labels.max() + 1), labels.ravel().copy()
    for _ in range(SETTLING):
        first, second = border_pixels(flat.reshape(labels.shape))
        pixels, offers = np.r_[first, second], flat[np.r_[second, first]]
        now, offered = (dot(gap := features[pixels] - means[side], gap) for side in (flat[pixels], offers))
        flat[pixels[offered < now]] = offers[offered < now]
    return flat.reshape(labels.shape)


def snapped_labels(labels: Array, image: Array) -> Array:
    """`labels` at the image's size. Each region's core floods outward until colour edges stop it."""
    large = resized_labels(labels, size_of(image)).astype(np.uint16) + 1
    large = cv2.medianBlur(large, 5)
    near, far = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * r + 1,) * 2) for r in (1, REACH))
    core = cv2.erode(large, far) == cv2.dilate(large, far)
    ridge = (cv2.erode(large, near) != large).view(np.uint8) * np.uint8(_DEFAULT_EDGE)
    relief = cv2.add(cv2.GaussianBlur(image, (0, 0), 1.0), cv2.merge([ridge] * 3))
    # The flood leaves a one-pixel frame, and a seam between regions, unlabelled.
    markers = np.pad((large * core).astype(np.int32), 1, mode="edge")
    flooded = cv2.watershed(cv2.copyMakeBorder(relief, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    flooded = flooded[1:-1, 1:-1].clip(0).astype(np.uint16)
    for shape in ((1, 3), (3, 1), (3, 3)):
        flooded = np.where(flooded > 0, flooded, cv2.dilate(flooded, np.ones(shape, np.uint8)))
    return np.where(flooded > 0, flooded, large).astype(np.int32) - 1


def along_lines(arcs: list[Arc], segments: Array, size: tuple[int, int]) -> list[Arc]:
    """Stretches that run beside a detected line are moved onto it. Junctions stay."""
    segments = segments[lengths_of(segments) >= _SHORTEST_LINE]
    nearby = np.zeros(size[::-1], np.uint16)
    for width in (2 * REACH, 3):  # the longest line wins, unless a point is right on another
        for number in range(len(segments), 0, -1):
            cv2.line(nearby, *np.rint(segments[number - 1]).astype(int).tolist(), number, width)
    headings = unit(segments[:, 1] - segments[:, 0])

    def moved(points: Array) -> Array:
        lines, points = sampled(nearby, points[1:-1]), points.copy()
        counts = np.bincount(lines)
        for number in np.flatnonzero(counts[1:] >= _SHORTEST_RUN):
            own = 1 + np.flatnonzero(lines == number + 1)
            run, start, heading = points[own[0] : own[-1] + 1], segments[number, 0], headings[number]
            onto = start + np.outer((run - start) @ heading, heading)
            if abs(unit(run[-1] - run[0]) @ heading) > 0.9 and np.abs(onto - run).max() <= REACH + 2:
                run[:] = onto
        return points

    return [arc if arc.on_frame else replace(arc, points=moved(arc.points)) for arc in arcs]
