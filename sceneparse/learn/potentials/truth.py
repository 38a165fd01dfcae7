"""The right answers to what the judges are asked."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from skimage.measure import label

from sceneparse.cells.relations import FIRST_IN_FRONT, FOLD, PROBE, SAME, SECOND_IN_FRONT, Neighbours
from sceneparse.core.classes import CLASS_ROLES
from sceneparse.core.geometry import (
    Array,
    Size,
    degrees_between,
    dot,
    pixel_rays,
    rays_through,
    resized_labels,
    sampled,
    size_of,
    sums_by_label,
    unit,
)
from sceneparse.core.raster import border_pixels, nearest_filled, renumbered
from sceneparse.core.records import OBJECT
from sceneparse.learn.metrics import FOUND, sizeable_planes
from sceneparse.learn.network.lessons import CREDIT, Lesson
from sceneparse.learn.reference import measured_geometry
from sceneparse.proposals.candidates import Verdicts

_SMALLEST_PLANE = 0.006  # of the photo; smaller ones count as part of their object's clutter
_CLUTTER_WEIGHT = 0.4
_NEARLY = 0.04  # of IoU: about what another look at the same depth would change
_TOUCHING, _SHORTEST_FOLD, _FLAT = 0.05, 3.0, np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class Truth:
    """The true surfaces of a view, at the size of its maps: its planes, and what is left of each object."""

    labels: Array
    weights: Array  # of each pixel; 0 where nothing is known
    planes: Array  # those that a scene is judged by, or -1
    planar: Array  # of each pixel
    depth: Array
    p: Array  # of each surface
    flat: Array  # whether each surface is a plane

    @classmethod
    def of(cls, lesson: Lesson, size: Size) -> "Truth":
        K, valid, depth, normals, planes = measured_geometry(lesson.depth, lesson.K)
        offsets = -dot(normals, pixel_rays(K, size_of(depth))) * depth
        judged, patches = sizeable_planes(planes), sizeable_planes(planes, _SMALLEST_PLANE)
        valid, depth, normals, offsets, judged, patches, classes, instances = (
            resized_labels(a, size)
            for a in (valid, depth, normals, offsets, judged, patches, lesson.labels, lesson.instances)
        )
        on_plane = patches >= 0
        shell = (np.array(CLASS_ROLES)[CREDIT.argmax(1)][classes] != OBJECT) & (classes >= 0)
        known = valid & (on_plane | ~shell)
        heaps = label(np.where(on_plane, 0, instances.astype(int) + 2), connectivity=2)
        groups = np.where(on_plane, patches, patches.max() + 1 + heaps)
        surfaces = renumbered(nearest_filled(groups, ~known) if known.any() else groups)
        values = np.dstack([normals, offsets, on_plane, np.ones_like(offsets)]) * known[..., None]
        sums = sums_by_label(surfaces, values, surfaces.max() + 1)
        p = -unit(sums[:, :3]) / (sums[:, 3:4] / sums[:, 5:].clip(1)).clip(1e-2)
        weights = known * np.where(on_plane, 1, _CLUTTER_WEIGHT)
        return cls(surfaces, weights, judged, on_plane | shell, depth, p, sums[:, 4] > 0)

    def overlaps(self, labels: Array, count: int) -> Array:
        """(regions, surfaces): the weight of the pixels that they share."""
        cells = labels.ravel() * len(self.p) + self.labels.ravel()
        return np.bincount(cells, self.weights.ravel(), count * len(self.p)).reshape(count, -1)

    @property
    def judged(self) -> Array:
        """Whether each surface is one of `planes`."""
        return np.bincount(self.labels[self.planes >= 0], minlength=len(self.p)) > 0

    def best_iou(self, overlaps: Array, among: Array | bool = True) -> Array:
        """Of each region with the surfaces `among`. Pixels of the others count for nothing."""
        overlaps, totals = overlaps * among, np.bincount(self.labels.ravel(), self.weights.ravel())
        return (overlaps / (overlaps.sum(1, keepdims=True) + totals - overlaps).clip(1e-6)).max(1)


def affinity_targets(overlaps: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Whether two regions lie mostly on one surface, and how much that matters."""
    surface, sizes = overlaps.argmax(1), overlaps.sum(1)
    return (surface[a] == surface[b])[:, None], np.minimum(sizes[a], sizes[b])[:, None] ** 0.6


def region_targets(
    overlaps: Array, planar: Array, free: Array, on_axis: Array, truth: Truth
) -> tuple[Array, Array]:
    """The true `Verdicts` of regions with these `planar` shares and two choices of normal, and their weights."""
    sizes, plane_iou = overlaps.sum(1), truth.best_iou(overlaps, truth.judged)
    errors = [degrees_between(normals[:, None], -unit(truth.p)) for normals in (free, on_axis)]
    gain = ((errors[0] - errors[1]).clip(-15, 15) * overlaps * truth.flat).sum(1) / sizes.clip(1e-6)
    targets = Verdicts(truth.best_iou(overlaps), planar, gain > 0, plane_iou, expit((plane_iou - FOUND) / _NEARLY))
    size, on_planes = np.sqrt(sizes), np.sqrt(overlaps @ truth.judged)
    # A small plane is as much a plane found as a large one.
    weights = Verdicts(size, 0.3 * size, size * np.abs(gain) / 15, on_planes, 6 * np.sqrt(size) + 2)
    return np.column_stack(targets), np.column_stack(weights)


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
    # What counts in a scene is the border between two planes that truly meet, however long it is.
    meeting = np.zeros((len(truth.p),) * 2)
    np.add.at(meeting, tuple(truth.labels.flat[pixels] for pixels in border_pixels(truth.labels)), 1)
    counted = np.where(planes & (((meeting + meeting.T)[a, b] > _SHORTEST_FOLD) | (a == b)), 1, _CLUTTER_WEIGHT)
    return relations, neighbours.lengths**0.25 * purity[neighbours.pairs].prod(1) * counted
