"""Felzenszwalb superpixels, and features of each neighbouring pair that ignore its order."""

import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from sceneparse.core.geometry import Array, means_by_label, resized, size_of, size_with_area
from sceneparse.core.raster import border_pixels, unique_pairs
from sceneparse.core.records import Evidence

ROWS = 11
PIXELS = 320 * 240
_GUIDES = {"normals": 0.8, "embedding": 0.25}  # beside colours from 0 to 1


@dataclass(frozen=True, eq=False)
class Superpixels:
    image: Array
    labels: Array
    pairs: Array
    sides: tuple[Array, Array]  # flat indices of the pixels on each side of every unit of border
    pair_of: Array  # which pair each unit of border parts

    def along_borders(self, values: Array) -> Array:
        """(pairs, channels): the mean of a map along each pair's border."""
        flat = values.reshape(self.labels.size, -1)
        return means_by_label(self.pair_of, flat[self.sides[0]] / 2 + flat[self.sides[1]] / 2, len(self.pairs))

    def drawn(self, values: Array) -> Array:
        """A map with each pair's value on its border."""
        edges = np.zeros(self.labels.size, np.float32)
        np.maximum.at(edges, self.sides[0], values[self.pair_of])
        return edges.reshape(self.labels.shape)


def find_superpixels(image: Array, maps: Evidence | None = None) -> Superpixels:
    """With the network's `maps` they also part where the colour does not, as in the corner of two white walls."""
    image = resized(image, size := size_with_area(size_of(image), PIXELS))
    guides = [resized(getattr(maps, name), size) * weight for name, weight in _GUIDES.items()] if maps else []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about a third axis of over three
        labels = felzenszwalb(np.dstack([image / 255, *guides]), scale=80 if maps else 60, sigma=0.7, min_size=80)
    sides = border_pixels(labels)
    pairs, pair_of = unique_pairs(labels.flat[sides[0]], labels.flat[sides[1]])
    return Superpixels(image, labels, pairs, sides, pair_of)


def filter_responses(image: Array) -> Array:
    """17 channels: nine Laws masks and six oriented edges on Y, and the local mean of Cb and Cr."""
    y, *chroma = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb).astype(np.float32) / 255)
    level, edge, spot = np.array([[1, 2, 1], [-1, 0, 1], [-1, 2, -1]], np.float32) / 4
    masks = [np.outer(a, b) for a in (level, edge, spot) for b in (level, edge, spot)]
    row, column = np.mgrid[-2:3, -2:3]
    for angle in np.radians(range(0, 180, 30)):
        masks.append((column * np.cos(angle) + row * np.sin(angle)).clip(-1, 1) / 20)
    return np.dstack([*(cv2.filter2D(y, -1, m) for m in masks), *(cv2.filter2D(c, -1, masks[0]) for c in chroma)])


def texture_features(superpixels: Superpixels) -> tuple[Array, Array]:
    """Each pair's features, and the band of the photo, of `ROWS`, that its border lies in.

    A linear model cannot ignore the order of two feature vectors unless it gets their sum and their
    absolute difference. So 34 features a superpixel still make 68 a pair, before shape and position.
    """
    image, labels = superpixels.image, superpixels.labels
    count = labels.max() + 1
    squares = filter_responses(image) ** 2
    energy, kurtosis = (np.log(means_by_label(labels, squares**n, count) + 1e-6**n) / n for n in (1, 2))
    y, x = np.indices(labels.shape) / np.reshape(labels.shape, (2, 1, 1))
    lab = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
    moments = np.dstack([x, y, x * x, y * y, x * y])
    inside = means_by_label(labels, np.dstack([moments, lab]), count)
    areas = np.bincount(labels.ravel())
    own = np.column_stack(
        [energy, kurtosis, np.log(areas), _shape(inside), inside[:, 5:], np.log(inside[:, 5] + 3)]
    )
    a, b = own[superpixels.pairs.T]

    steps = []  # an outline stays a step at coarse scales, where a pattern or a line averages out
    for sigma in (1, 3, 8):
        blurred = cv2.GaussianBlur(lab, (0, 0), sigma)
        slope = np.hypot(*(cv2.Sobel(blurred, -1, *d) for d in ((1, 0), (0, 1))))
        steps += [np.log(slope[..., 0] / (blurred[..., 0] + 8) + 0.01), np.log(slope[..., 1:].sum(-1) + 0.5)]
    steps += [step - cv2.blur(step, (41, 41)) for step in steps[:2]]
    border = superpixels.along_borders(np.dstack([moments, *steps]))
    lengths = np.log(np.bincount(superpixels.pair_of, minlength=len(border)))
    colour_step = np.log(np.abs(a - b)[:, -4:] + [1, 0.5, 0.5, 0.03])
    features = np.column_stack([a + b, np.abs(a - b), _shape(border), border[:, 5:], lengths, colour_step])
    return features.astype(np.float32), (border[:, 1] * ROWS).astype(int)


def _shape(moments: Array) -> Array:
    """Position, extent along and across, and uprightness, from the means of x, y, xx, yy and xy."""
    x, y = moments[:, 0], moments[:, 1]
    xx, yy, xy = moments[:, 2] - x * x, moments[:, 3] - y * y, moments[:, 4] - x * y
    half, spread = (xx + yy) / 2 + 1e-6, np.hypot((xx - yy) / 2, xy)
    return np.column_stack([np.abs(x - 0.5), y, np.log(half + spread), np.log(half - spread), (yy - xx) / half])
