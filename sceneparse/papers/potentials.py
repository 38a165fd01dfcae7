"""The five potentials of "Unfolding an Indoor Origami World", weighted by area.

Areas are in percent of the photo. A pair's reward is weighted by its smaller cell.
"""

import numpy as np

from sceneparse.core.folds import is_concave
from sceneparse.core.geometry import Array, dot, largest, means_by_label
from sceneparse.core.raster import border_pixels, renumbered, unique_pairs
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.depth_edges import ORIENTATIONS
from sceneparse.papers.grids import Grids

_GRAZING = 0.05  # sine of the angle between a ray and a plane, under which a cell is implausible
_BINS = 10
_BETA, _FAINTEST = 3.0, 0.1


def areas_of(grids: Grids) -> Array:
    return grids.pixels * 100 / grids.index[0].size


def plausibility(maps: CompleteEvidence) -> Array:
    """(height, width, 3): near its vanishing line a small cell would be an enormous surface."""
    return 1 - np.exp(-np.abs(maps.directions) / _GRAZING)


def unary(grids: Grids, maps: CompleteEvidence, orientations: Array) -> Array:
    """Local evidence or room fitting: the probability of each cell's axis, summed over the cell.

    What all three axes have in common says nothing, and would only make the relaxation keep half of each.
    """
    return (
        grids.sums((orientations + largest(-orientations)[..., None]) * plausibility(maps))
        * 100
        / grids.index[0].size
    )


def smoothness(grids: Grids, maps: CompleteEvidence) -> tuple[Array, Array]:
    """Neighbours in one grid, and the likeness of their LAB histograms, unless an edge parts them.

    By colour alone, it would smooth over the corner of two walls with one paint.
    """
    edges = largest(maps.edges)
    sides = [np.stack(border_pixels(cells)) for cells in grids.index]
    pairs, rows = unique_pairs(
        *np.hstack([cells.flat[both] for cells, both in zip(grids.index, sides, strict=True)])
    )
    joined = np.exp(-_BETA * means_by_label(rows, edges.flat[np.hstack(sides)].max(0), len(pairs))[:, 0])
    lab = (maps.colours * (_BINS / np.array([101, 256, 256]))).astype(int)
    bins = np.tile(renumbered(lab @ _BINS ** np.arange(3)).ravel(), 3)
    cells = grids.index.ravel()
    used = bins.max() + 1
    counts = np.bincount(cells * used + bins, minlength=len(grids) * used).reshape(-1, used).astype(np.float32)
    a, b = (counts / counts.sum(1, keepdims=True))[pairs.T]
    chi_squared = 1 - 2 * dot(a, b / (a + b + 1e-9))
    return pairs, joined * np.exp(-(chi_squared**2)) * areas_of(grids)[pairs].min(1)


def smoothness_toll(count: int, pairs: Array, rewards: Array) -> Array:
    """Each cell pays half of every reward that it could share, which makes smoothness a Potts cost for parting.

    Otherwise merely being active would pay, and the relaxation would keep half of all three grids.
    """
    return -np.bincount(pairs.ravel(), rewards.repeat(2), count) / 2


def line_labelling(grids: Grids, maps: CompleteEvidence, folds: Array) -> tuple[Array, Array, Array]:
    """Cells of two grids on either side of a shared ray, whether their fold is concave, and its reward.

    The two planes can meet there in only one way; the reward grows with the evidence for that way.
    """
    directions, normals = maps.directions.reshape(-1, 3), np.eye(3)
    ends, seen = [], []
    for shared in range(3):
        here, there = border_pixels(grids.wedges[shared])
        evidence = np.maximum(*(_fold_evidence(maps, folds, pixels, shared) for pixels in (here, there)))
        across = np.cross(normals[shared], directions[here])  # square to the ray, unlike a pixel step
        across *= np.sign(dot(directions[there] - directions[here], across))[:, None]
        for a, b in (((shared + 1) % 3, (shared + 2) % 3), ((shared + 2) % 3, (shared + 1) % 3)):
            concave = is_concave(normals[a], normals[b], directions[here], across)
            ends.append([grids.index[a].flat[here], grids.index[b].flat[there]])
            seen.append(np.column_stack([concave, np.where(concave, evidence[:, 1], evidence[:, 0])]))
    pairs, rows = unique_pairs(*np.concatenate(ends, axis=1))
    concave, means = means_by_label(rows, np.concatenate(seen), len(pairs)).T
    return pairs, concave > 0.5, (1 - np.exp(-_BETA * means)) * (means > _FAINTEST) * areas_of(grids)[pairs].min(1)


def _fold_evidence(maps: CompleteEvidence, folds: Array, pixels: Array, axis: int) -> Array:
    """(n, 2): convex and concave evidence for an edge that runs toward the axis's vanishing point."""
    across = np.cross(maps.axes[axis], maps.directions.reshape(-1, 3)[pixels] @ maps.axes)
    nearest = np.rint(np.arctan2(across[:, 1], across[:, 0]) / np.pi * ORIENTATIONS).astype(int)
    folds = folds.reshape(-1, 2, ORIENTATIONS)
    return np.sum([folds[pixels, :, (nearest + turn) % ORIENTATIONS] for turn in (-1, 0, 1)], 0).clip(max=1)
