"""Specks of the photo that cross none of its edges, and what it costs to part two of them."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.sparse.linalg import splu

from sceneparse.core.geometry import Array, resized, size_of, size_with_area, sums_by_label
from sceneparse.core.raster import border_pixels, unique_pairs

WORKING_PIXELS = 640 * 480
_SPACING = 5  # pixels between seeds, at the least
_CHROMA_GAIN = 1.5  # shadows change lightness, and other materials change hue too
_FLOW_STEPS = 8  # SciPy's flows are whole numbers


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The areas of superpixels; and for each two that border, the border's length and the contrast across it."""

    areas: Array
    pairs: Array
    lengths: Array
    contrasts: Array

    @property
    def arcs(self) -> tuple[Array, Array]:
        return self.pairs.T.ravel(), self.pairs.T[::-1].ravel()

    def cut(self, gains: Array, costs: Array) -> Array:
        """The choice of superpixels that earns the most `gains`, less the `costs` of the borders round it."""
        count = len(self.areas)
        source, sink, nodes = count, count + 1, np.arange(count)
        tails = np.r_[self.arcs[0], np.where(gains > 0, source, nodes)].astype(np.int32)
        heads = np.r_[self.arcs[1], np.where(gains > 0, nodes, sink)].astype(np.int32)
        capacities = np.rint(np.r_[costs, costs, np.abs(gains)] * _FLOW_STEPS).astype(np.int32)
        network = sparse.csr_array((capacities, (tails, heads)), (sink + 1, sink + 1))
        residual = network - maximum_flow(network, source, sink).flow
        chosen = np.zeros(sink + 1, bool)
        chosen[breadth_first_order(residual > 0, source, return_predecessors=False)] = True
        return chosen[:count]


class Superpixels:
    """Basins of a watershed.

    Attributes:
        lab: the image in float32 Lab, at the scale of 8 bits.
        labels: each pixel's superpixel.
        areas, centres, colours, roughness: one for each superpixel.
        slope: how fast the colour changes at each pixel.
    """

    def __init__(self, photo: Array) -> None:
        image = resized(photo, size_with_area(size_of(photo), WORKING_PIXELS))
        smooth = cv2.GaussianBlur(image, (0, 0), 0.7)
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab).astype(np.float32)
        self.lab = cv2.GaussianBlur(cv2.transform(lab, np.diag([1, _CHROMA_GAIN, _CHROMA_GAIN])), (0, 0), 0.7)
        slopes = [cv2.Sobel(self.lab, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))]
        self.slope = np.sqrt(cv2.transform(slopes[0] ** 2 + slopes[1] ** 2, np.ones((1, 3))))
        self.labels, self.size = _basins(smooth, self.lab, self.slope), size_of(image)
        self.count = int(self.labels.max()) + 1
        self.areas = np.bincount(self.labels.ravel()).astype(np.float32)
        rows, columns = np.indices(self.labels.shape, np.float32)
        means = self.means(cv2.merge([columns, rows, self.slope, self.lab]))
        self.centres, self.roughness, self.colours = means[:, :2], means[:, 2], means[:, 3:]
        first, second = border_pixels(self.labels)
        pairs, pair = unique_pairs(self.labels.ravel()[first], self.labels.ravel()[second])
        lengths = np.bincount(pair)
        steepness = np.bincount(pair, self.slope.ravel()[first] + self.slope.ravel()[second]) / lengths
        gaps = np.linalg.norm(self.colours[pairs[:, 0]] - self.colours[pairs[:, 1]], axis=1)
        self.adjacency = Adjacency(self.areas, pairs, lengths, np.sqrt(steepness * gaps))

    def means(self, values: Array) -> Array:
        """(count, channels) for a map at the image's size."""
        return sums_by_label(self.labels, values, self.count) / self.areas[:, None]

    def diffused(self, values: Array, reach: float, contrast: float) -> Array:
        """(count, channels), averaged over about `reach` pixels but hardly across edges."""
        weights = self.adjacency.lengths * np.exp(-self.adjacency.contrasts / contrast) * reach**2 / _SPACING
        graph = sparse.csc_array((np.tile(weights, 2), self.adjacency.arcs), (self.count,) * 2)
        system = (sparse.diags_array(graph.sum(0) + self.areas) - graph).tocsc()
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return factors.solve((values * self.areas[:, None]).astype(float))


def _basins(image: Array, lab: Array, slope: Array) -> Array:
    rows, columns = np.ogrid[: slope.shape[0], : slope.shape[1]]
    # Without ties, so that a plain wall is not one basin that leaks into its neighbours.
    relief = slope + ((rows % 8 * 8 + columns % 8) / 1000).astype(np.float32)
    lowest = relief == cv2.erode(relief, np.ones((_SPACING, _SPACING), np.uint8))
    seeds = cv2.connectedComponents(lowest.view(np.uint8))[1]
    # OpenCV spends the outermost pixels, and a line between the basins, on borders.
    padded, colours = (cv2.copyMakeBorder(a, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for a in (image, lab))
    basins = cv2.watershed(padded, np.pad(seeds, 1))
    flat, colours, width = basins.ravel(), colours.reshape(-1, 3), basins.shape[1]
    left = np.flatnonzero(np.pad(basins[1:-1, 1:-1] <= 0, 1))
    while len(left):
        around = left + np.array([[-1], [1], [-width], [width]])
        differences = colours.take(around, 0) - colours.take(left, 0)
        gaps = np.where(flat[around] > 0, np.einsum("...i,...i->...", differences, differences), np.inf)
        flat[left] = flat[around[gaps.argmin(0), np.arange(len(left))]]
        left = left[flat[left] <= 0]
    return basins[1:-1, 1:-1] - 1
