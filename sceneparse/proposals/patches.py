"""Small patches that no boundary in the evidence crosses, and the sharpening of borders between their unions."""

import cv2
import numpy as np
from skimage.segmentation import watershed

from sceneparse.core.geometry import Array, dot, resized, resized_labels, sums_by_label
from sceneparse.core.raster import border_pixels, renumbered
from sceneparse.core.records import Evidence
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.regions import FACET_CODES, Sums

_SEED_SPACING = 5
_RIM, _BLANK = 4, 245  # pixels and grey level: the white rim that many scans and sensors leave is no surface
_STEPS = 2  # the most that sharpening moves a border, in pixels
# How much each map counts in placing a border. Colour only breaks ties.
_RELIEF = {"embedding": 1.0, "instances": 0.3, "normals": 1.0, "roles": 1.0, "depth": 0.5, "colours": 0.1}
_LIKENESS = {"embedding": 1.0, "normals": 2.0, "roles": 4.0}
_COLOUR_LIKENESS, _SURE_LIKENESS = 0.015, 10


def find_patches(steps: Sums, maps: CompleteEvidence) -> Array:
    """A watershed of how fast the evidence changes, from the lowest pixel of each block of a coarse grid.

    No patch straddles two facets, or two elevations.
    """
    weights = np.full(steps.values.shape[1], 0.5, np.float32)
    for name, weight in _RELIEF.items():
        weights[steps.columns[name]] = weight
    relief = (steps.values @ weights).reshape(maps.depth.shape)
    padding = [(0, -side % _SEED_SPACING) for side in maps.depth.shape]
    padded = np.pad(cv2.GaussianBlur(relief, (0, 0), 0.6), padding, constant_values=np.inf)
    blocks = padded.reshape(len(padded) // _SEED_SPACING, _SEED_SPACING, -1, _SEED_SPACING).swapaxes(1, 2)
    lowest = np.divmod(blocks.reshape(*blocks.shape[:2], -1).argmin(-1), _SEED_SPACING)
    rows, columns = (np.indices(blocks.shape[:2]) * _SEED_SPACING + lowest).reshape(2, -1)
    seeds = np.zeros(relief.shape, np.int32)
    seeds[rows, columns] = np.arange(1, len(rows) + 1)
    return renumbered(
        renumbered(watershed(relief, seeds) * (maps.facets.max() + 2) + maps.facets + 1) * 3 + maps.elevation + 1
    )


def sharpened(labels: Array, groups: Array, evidence: Evidence, image: Array, maps: CompleteEvidence) -> Array:
    """`groups[labels]` at twice the size. Each pixel on a border joins the likest patch beside it."""
    size, given = (2 * labels.shape[1], 2 * labels.shape[0]), evidence.maps()
    parts = [(resized(given[name], size), weight) for name, weight in _LIKENESS.items() if name in given]
    if maps.facets.max() >= 0 or maps.elevation.any():
        parts.append((np.dstack([FACET_CODES[maps.fine_facets + 1], maps.fine_elevation]), _SURE_LIKENESS))
    parts.append((resized(image, size), _COLOUR_LIKENESS))

    def features_at(pixels: Array) -> Array:
        return np.hstack([part.reshape(-1, part.shape[2]).take(pixels, 0) * np.float32(w) for part, w in parts])

    sample = features_at(np.arange(4 * labels.size).reshape(size[::-1])[::2, ::2].ravel())
    sums, counts = sums_by_label(labels, sample, len(groups)), np.bincount(labels.ravel())[:, None]
    # A region's evidence is steady, but its colours are not.
    steady = sums_by_label(groups, sums[:, :-3], groups.max() + 1) / np.bincount(groups, counts[:, 0])[:, None]
    means = np.hstack([steady[groups], sums[:, -3:] / counts], dtype=np.float32)
    flat = resized_labels(labels, size).ravel()
    for _ in range(_STEPS):
        first, second = border_pixels(groups[flat].reshape(size[::-1]))
        pixels, offers = np.r_[first, second], flat[np.r_[second, first]]
        own = features_at(pixels)
        now, offered = (dot(gap := own - means.take(side, 0), gap) for side in (flat[pixels], offers))
        flat[pixels[offered < now]] = offers[offered < now]
    fine = cv2.medianBlur(groups[flat].reshape(size[::-1]).astype(np.uint16), 3).astype(np.int32)
    blank_rim = np.median(np.vstack([image[0], image[-1], image[:, 0], image[:, -1]])) > _BLANK
    return np.pad(fine[_RIM:-_RIM, _RIM:-_RIM], _RIM, mode="edge") if blank_rim else fine
