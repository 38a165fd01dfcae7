"""Small patches that no boundary in the evidence crosses, and their merging into regions."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import watershed
from skimage.util import view_as_blocks

from sceneparse.core.geometry import Array, degrees_between, dot, largest, sums_by_label, unit
from sceneparse.core.raster import border_pixels, renumbered, unique_pairs
from sceneparse.core.records import OCCLUDING, Evidence

SMALLEST_SHARE = 0.0035
_SEED_SPACING = 5
_THRESHOLDS = (0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 1, 1, 1)
# What each difference between two regions adds to the cost of merging them; they merge below 1.
COSTS = {"embedding": 0.33, "degrees": 0.008, "roles": 0.3, "occlusion": 0.6, "fold": 0.5, "seam": 0.5}
COSTS_WITHOUT_EMBEDDING = COSTS | {"degrees": 0.04, "occlusion": 1.5}
COSTS_WITH_ONLY_SEAMS = COSTS | {"degrees": 0.015, "occlusion": 0.2, "seam": 1.1}


@dataclass(frozen=True, eq=False)
class Patches:
    """An over-segmentation, with the evidence summed over each patch and along each border."""

    labels: Array
    sums: Array  # per patch: pixels, then `pixel_features`
    pairs: Array
    borders: Array  # per pair: length, occlusion, fold, seam
    costs: Mapping[str, float]

    @property
    def count(self) -> int:
        return len(self.sums)


def pixel_features(evidence: Evidence) -> Array:
    """The normal, doubled so that a right angle counts as much as another plane's embedding; roles; embedding."""
    zeros = np.zeros((*evidence.normals.shape[:2], 4), np.float32)
    roles = zeros if evidence.roles is None else evidence.roles
    return np.dstack(
        [2 * evidence.normals, roles, zeros[..., :0] if evidence.embedding is None else evidence.embedding]
    )


def find_patches(evidence: Evidence) -> Patches:
    shape = evidence.normals.shape[:2]
    zeros = np.zeros((*shape, 4), np.float32)
    edges = zeros if evidence.edges is None else evidence.edges
    seams = zeros[..., 0] if evidence.seams is None else evidence.seams
    lines = np.dstack([zeros[..., 0] + 1, edges[..., OCCLUDING], largest(edges[..., :OCCLUDING]), seams])
    features = np.dstack([lines[..., 0], pixel_features(evidence)])
    across, down = np.gradient(features, axis=(1, 0))
    relief = np.sqrt(dot(across, across) + dot(down, down)) + 0.5 * np.einsum("...i->...", lines[..., 1:])
    labels = watershed(relief, _seeds(cv2.GaussianBlur(relief, (0, 0), 0.7))) - 1
    first, second = border_pixels(labels)
    pairs, rows = unique_pairs(labels.flat[first], labels.flat[second])
    along = np.maximum(lines.reshape(-1, 4)[first], lines.reshape(-1, 4)[second])
    sums = sums_by_label(labels, features, labels.max() + 1)
    costs = COSTS_WITHOUT_EMBEDDING if evidence.seams is None else COSTS_WITH_ONLY_SEAMS
    borders = sums_by_label(rows, along, len(pairs))
    return Patches(labels, sums, pairs, borders, costs if evidence.embedding is None else COSTS)


def _seeds(relief: Array) -> Array:
    """The lowest pixel of each block of a coarse grid, numbered from 1."""
    height, width = relief.shape
    padded = np.pad(relief, ((0, -height % _SEED_SPACING), (0, -width % _SEED_SPACING)), constant_values=np.inf)
    blocks = view_as_blocks(padded, (_SEED_SPACING, _SEED_SPACING))
    lowest = np.divmod(blocks.reshape(*blocks.shape[:2], -1).argmin(-1), _SEED_SPACING)
    rows, columns = (np.indices(blocks.shape[:2]) * _SEED_SPACING + lowest).reshape(2, -1)
    seeds = np.zeros(relief.shape, np.int32)
    seeds[rows, columns] = np.arange(1, len(rows) + 1)
    return seeds


def merge_patches(patches: Patches, classes: Array) -> Array:
    """A region number for each patch. Only patches of one class merge, until too small to stand alone."""
    regions, sums, pairs, borders = np.arange(patches.count), patches.sums, patches.pairs, patches.borders
    smallest = SMALLEST_SHARE * patches.labels.size
    rounds = [(threshold, np.inf) for threshold in _THRESHOLDS]
    rounds += [(np.inf, smallest / 4), (np.inf, smallest / 2), (1, np.inf), *[(np.inf, smallest)] * 2, (1, np.inf)]
    for threshold, below in rounds:
        costs = _costs(sums, pairs, borders, patches.costs) + (classes[pairs[:, 0]] != classes[pairs[:, 1]])
        small, large = np.where((sums[pairs[:, 0], 0] < sums[pairs[:, 1], 0])[:, None], pairs, pairs[:, ::-1]).T
        # Each region joins its cheapest larger neighbour; a long shared border counts in its favour.
        order = np.argsort(costs - 0.1 * np.log(borders[:, 0]), kind="stable")
        order = order[(costs[order] < threshold) & (sums[small[order], 0] < below)]
        chosen = order[np.unique(small[order], return_index=True)[1]]
        if not len(chosen):
            continue
        hosts = np.arange(len(sums))
        hosts[small[chosen]] = large[chosen]
        while (hosts[hosts] != hosts).any():
            hosts = hosts[hosts]
        merged, classes = renumbered(hosts), classes[np.unique(hosts)]
        regions, sums = merged[regions], sums_by_label(merged, sums, len(classes))
        apart = merged[pairs[:, 0]] != merged[pairs[:, 1]]
        if not apart.any():
            break
        pairs, rows = unique_pairs(*merged[pairs[apart]].T)
        borders = sums_by_label(rows, borders[apart], len(pairs))
    return regions


def _costs(sums: Array, pairs: Array, borders: Array, costs: Mapping[str, float]) -> Array:
    a, b = (sums / sums[:, :1])[pairs.T]
    _, occlusion, fold, seam = (borders / borders[:, :1]).T
    differences = {
        "embedding": np.linalg.norm(a[:, 8:] - b[:, 8:], axis=-1),
        "degrees": degrees_between(unit(a[:, 1:4]), unit(b[:, 1:4])),
        "roles": np.abs(a[:, 4:8] - b[:, 4:8]).sum(-1) / 2,
        "occlusion": occlusion,
        "fold": fold,
        "seam": seam,
    }
    return np.sum([costs[name] * difference for name, difference in differences.items()], axis=0)
