"""What lies between two neighbouring candidates: no border at all, a fold, or an occlusion."""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.core.folds import fold_stretches, is_concave
from sceneparse.core.geometry import Array, dot, largest, rays_through, sampled, sums_by_label
from sceneparse.core.outlines import Segments
from sceneparse.core.records import OCCLUDING
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.candidates import FREE, Candidates
from sceneparse.proposals.regions import between_unions

RELATIONS = 4
SAME, FOLD, FIRST_IN_FRONT, SECOND_IN_FRONT = range(RELATIONS)
ON_FOLD = 0.012  # radians
# In pixels of the maps.
_PIECE, PROBE = 8.0, 1.5


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Candidates that share a border and do not overlap. The one that seems nearer comes first."""

    pairs: Array
    lengths: Array  # in pixels of the maps
    concave: Array  # whether their fold would be
    features: Array
    pieces: Segments  # of all borders, between candidates
    pair_of: Array  # each piece's pair


def neighbours_of(candidates: Candidates, borders: Segments, maps: CompleteEvidence) -> Neighbours:
    """`borders` lie between the fragments, in pixels of the maps."""
    borders = borders.divided(_PIECE)
    piece, first, second = between_unions(candidates.members, borders.sides)
    keys, pair_of = np.unique(np.minimum(first, second) * 2**16 + np.maximum(first, second), return_inverse=True)
    pairs, lengths = np.column_stack(np.divmod(keys, 2**16)), borders.lengths[piece]
    total = np.bincount(pair_of, lengths, len(pairs))

    def mean(values: Array, weights: Array = lengths) -> Array:
        return sums_by_label(pair_of, values * weights[:, None], len(pairs)) / (
            np.bincount(pair_of, weights, len(pairs))[:, None] + 1e-6
        )

    # Each side's depth at the border: by the dense map, and by its plane.
    middles, across, has_depth = borders.middles, borders.toward_first, "depth" in maps.given
    rays, sides = rays_through(maps.K, borders.ends)[piece], np.column_stack([first, second])
    dense = np.column_stack([sampled(maps.depth, middles + way * PROBE * across) for way in (1, -1)])[piece]
    normals, middle = candidates.normals[sides], (rays[:, 0] + rays[:, 1]) / 2
    offsets = np.abs(dot(candidates.normals, candidates.profiles.centres)).clip(1e-3) / (1 / maps.depth).mean()
    planes = offsets[sides] / (-dot(normals, middle[:, None])).clip(1e-2)
    by_planes = np.where(candidates.planar[sides], planes, dense)
    steps = np.log([dense[:, 1] / dense[:, 0], by_planes[:, 1] / by_planes[:, 0]]).T.clip(-0.5, 0.5)

    nearer = mean(steps * np.where(first < second, 1, -1)[:, None]).sum(1) > 0
    pairs = np.where(nearer[:, None], pairs, pairs[:, ::-1])
    turned = first != pairs[pair_of, 0]
    sides, normals, way = pairs[pair_of], candidates.normals[pairs[pair_of]], np.where(turned, -1, 1)[:, None]
    steps, ends = (
        steps * way * has_depth,
        np.where(turned[:, None, None], borders.ends[piece, ::-1], borders.ends[piece]),
    )

    edges = sampled(cv2.dilate(maps.edges, np.ones((2, 2), np.uint8)), middles + 0.5)[piece]
    distances, ratios = fold_stretches(pair_of, normals, rays, lengths * touching(edges))
    on_fold = lengths * (distances < ON_FOLD)
    onward = np.pad(-way * across[piece], ((0, 0), (0, 1)))
    bends = is_concave(normals[:, 0], normals[:, 1], middle, onward)
    concave = mean(bends[:, None], on_fold + 1e-3 * lengths)[:, 0] > 0.5
    along = np.column_stack([edges, steps, np.abs(steps), sampled(maps.seams, middles)[piece]])
    fold_lengths, (a, b) = np.bincount(pair_of, on_fold, len(pairs)), pairs.T
    features = [
        candidates.profiles.differences(a, b),
        mean(along),
        mean(along, on_fold),
        np.log([total + 1, fold_lengths + 1]).T,
        fold_lengths / (total + 1e-6),
        concave,
        has_depth * np.abs(ratios - np.log(offsets[a] / offsets[b])).clip(max=1),
        dot(candidates.normals[a], candidates.normals[b]),
        *(own[pairs] for own in (candidates.quality, candidates.planar, candidates.axes == FREE)),
    ]
    return Neighbours(
        pairs, total, concave, np.column_stack(features).astype(np.float32), Segments(ends, sides), pair_of
    )


def touching(edges: Array) -> Array:
    """How much a piece of border with this edge evidence counts in placing a fold."""
    return (1.05 - edges[:, OCCLUDING] + largest(edges[:, :OCCLUDING])) ** 2
