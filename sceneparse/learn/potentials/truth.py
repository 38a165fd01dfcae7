"""The right answers to what the learned functions are asked."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import label

from sceneparse.cells.relations import FIRST_IN_FRONT, FOLD, PROBE, SAME, SECOND_IN_FRONT, Neighbours
from sceneparse.core.classes import CLASS_ROLES
from sceneparse.core.geometry import Array, degrees_between, dot, rays_through, sampled, sums_by_label, unit
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import OBJECT
from sceneparse.evidence.maps import Maps
from sceneparse.learn.network.lessons import CREDIT

_SIZEABLE = 0.6  # planarity; smaller planes count as part of their object's clutter
_CLUTTER_WEIGHT = 0.4
_TOUCHING, _SHORTEST_FOLD, _FLAT = 0.05, 3.0, np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class Truth:
    """The true surfaces of a view, at the size of its maps."""

    labels: Array
    weights: Array  # of each pixel; 0 where nothing is known
    planar: Array  # of each pixel
    depth: Array
    p: Array  # of each surface
    flat: Array  # whether each surface is a plane

    @classmethod
    def of(cls, targets: dict[str, Array], maps: Maps) -> "Truth":
        on_plane, labels = targets["planarity"] >= _SIZEABLE, targets["labels"].astype(int)
        shell = (np.array(CLASS_ROLES)[CREDIT.argmax(1)][labels] != OBJECT) & (labels >= 0)
        known = (targets["valid"] > 0) & (on_plane | ~shell)
        groups = np.where(on_plane, targets["surfaces"] + 1, -2 - targets["instances"]).astype(int)
        surfaces = label(nearest_filled(groups, ~known) if known.any() else groups, background=0, connectivity=2)
        offsets = -dot(targets["normals"], maps.rays) * targets["depth"]
        values = np.dstack([targets["normals"], offsets, on_plane, np.ones_like(offsets)]) * known[..., None]
        sums = sums_by_label(surfaces, values, surfaces.max() + 1)
        p = -unit(sums[:, :3]) / (sums[:, 3:4] / sums[:, 5:].clip(1)).clip(1e-2)
        weights = known * np.where(on_plane, 1, _CLUTTER_WEIGHT)
        return cls(surfaces, weights, on_plane | shell, targets["depth"], p, sums[:, 4] > 0)

    def overlaps(self, labels: Array, count: int) -> Array:
        """(regions, surfaces): the weight of the pixels that they share."""
        cells = labels.ravel() * len(self.p) + self.labels.ravel()
        return np.bincount(cells, self.weights.ravel(), count * len(self.p)).reshape(count, -1)


def affinity_targets(overlaps: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Whether two regions lie mostly on one surface, and how much that matters."""
    surface, sizes = overlaps.argmax(1), overlaps.sum(1)
    return (surface[a] == surface[b])[:, None], np.minimum(sizes[a], sizes[b])[:, None] ** 0.6


def region_targets(
    overlaps: Array, planar: Array, free: Array, on_axis: Array, truth: Truth
) -> tuple[Array, Array]:
    """Each region's best IoU, its `planar` share, and whether its normal `on_axis` beats its `free` one."""
    sizes, totals = overlaps.sum(1), np.bincount(truth.labels.ravel(), truth.weights.ravel())
    iou = (overlaps / (sizes[:, None] + totals - overlaps).clip(1e-6)).max(1)
    errors = [degrees_between(normals[:, None], -unit(truth.p)) for normals in (free, on_axis)]
    gain = ((errors[0] - errors[1]).clip(-15, 15) * overlaps * truth.flat).sum(1) / sizes.clip(1e-6)
    weights = np.sqrt(sizes)[:, None] * np.column_stack([np.ones_like(iou), 0.3 + 0 * iou, np.abs(gain) / 15])
    return np.column_stack([iou, planar, gain > 0]), weights


def relation_targets(overlaps: Array, neighbours: Neighbours, truth: Truth, K: Array) -> tuple[Array, Array]:
    """The relation of the surfaces that two candidates mostly lie on."""
    pieces, pair_of, surface = neighbours.pieces, neighbours.pair_of, overlaps.argmax(1)
    sides, middles = surface[pieces.sides], pieces.middles
    dense = np.column_stack(
        [1 / sampled(truth.depth, middles + way * pieces.toward_first) for way in (PROBE, -PROBE)]
    )
    inverse = np.where(truth.flat[sides], dot(truth.p[sides], rays_through(K, middles)[:, None]), dense).clip(1e-3)
    steps = (inverse[:, 0] - inverse[:, 1]) / inverse.max(1)
    touching, ahead = (np.bincount(pair_of, pieces.lengths * a) for a in (np.abs(steps) < _TOUCHING, steps))
    a, b = surface[neighbours.pairs.T]
    planes, bent = truth.flat[a] & truth.flat[b], dot(unit(truth.p[a]), unit(truth.p[b])) < _FLAT
    folded = bent & (
        touching > np.where(planes, np.minimum(_SHORTEST_FOLD, neighbours.lengths / 2), 0.6 * neighbours.lengths)
    )
    relations = np.select([a == b, folded, ahead > 0], [SAME, FOLD, FIRST_IN_FRONT], SECOND_IN_FRONT)
    purity = overlaps.max(1) / (overlaps.sum(1) + 2)
    return relations, np.sqrt(neighbours.lengths) * purity[neighbours.pairs].prod(1) * np.where(planes, 1, 0.5)
