"""The program over candidate surfaces, whose potentials are learned. Areas are in percent of the photo."""

from functools import partial

import numpy as np
import shapely
from scipy.special import softmax

from sceneparse.cells.fragments import Fragments, find_fragments
from sceneparse.cells.overlaps import overlapping_pairs
from sceneparse.cells.relations import SAME, Neighbours, neighbours_of
from sceneparse.cells.table import CellSource, CellTable
from sceneparse.core.geometry import Array, means_by_label, rays_through
from sceneparse.core.perceptron import Perceptron
from sceneparse.core.records import OBJECT
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.candidates import Candidates, best_candidates, unlikeness
from sceneparse.proposals.judges import Judges
from sceneparse.proposals.merging import affinities, region_pool

REGION_WEIGHTS = "region-weights"  # a part of the model
# A cell earns this share of its area for covering it, and its IoU settles the rest.
# So every fragment is covered, and a penalty of a cell's area switches it off.
_COVERING, _PER_IOU = 0.4, 0.02
_SPECK = 0.3  # percent of the photo; a smaller cell pays for only part of a surface, since it seldom stays one
_FULL_BORDER = 8.0  # pixels of the maps; a shorter one earns less
_LIKELY, _SHELL = 0.4, 0.5  # probabilities: of finding a plane, and of being no object
_UNLIKE = 0.7
_SMALLEST_SPARE, _DEEPEST_SPARE = 0.5, 4  # percent of the photo; the ratio of a plane's depths within it


def region_cells(source: CellSource) -> CellTable:
    maps, judges, stride = source.maps, Judges.of(source.model), source.detail.merging_stride
    affinity = partial(affinities, maps=maps, judge=judges.affinity)
    fragments = find_fragments(maps, source.evidence, source.image, source.pencils, affinity, stride)
    pool = region_pool(fragments.regions, affinity, stride)
    candidates = best_candidates(pool, maps, judges.region, source.settings.free_cells is not False)
    areas, count = candidates.profiles.areas, len(fragments.polygons)
    unions = [shapely.coverage_union_all(fragments.polygons[own]) for own in candidates.members[count:]]
    spare, spare_axes = _spare_cells(fragments, candidates.axes[:count], areas[:count], maps)
    polygons = np.r_[fragments.polygons, np.array(unions, object), fragments.polygons[spare]]
    cosines = means_by_label(fragments.labels, maps.cosines, count)[spare, spare_axes].clip(0)
    none = np.full(len(spare), np.nan)
    unaries = {
        "local": np.r_[
            areas * (_COVERING + _PER_IOU * candidates.quality), areas[spare] * _COVERING * (1 + cosines) / 4
        ],
        "plane": np.r_[candidates.found, none],
        "surface": np.r_[-(areas / _SPECK).clip(max=1), none],
        "mixed": np.r_[-areas * candidates.mixed, none],
    }
    neighbours = neighbours_of(candidates, fragments.borders, maps)
    pairs, odds = _border_odds(candidates, neighbours, fragments, judges.relation)
    return CellTable(
        polygons,
        np.r_[candidates.axes, spare_axes],
        np.r_[candidates.planar, np.ones(len(spare), bool)],
        unaries,
        overlapping_pairs(polygons, fragments.polygons),
        pairs,
        _pairwise(candidates, neighbours, odds),
        source.model.arrays(REGION_WEIGHTS),
        odds,
    )


def _border_odds(
    candidates: Candidates, neighbours: Neighbours, fragments: Fragments, judge: Perceptron
) -> tuple[Array, dict[str, Array]]:
    """Each pair of neighbours, the likelier front one first; and the probability of each kind of border."""
    logits, pairs = judge(neighbours.features), neighbours.pairs
    inside = fragments.regions.inside.combined(candidates.members)
    # A chair against a wall may lie in its plane, but is no part of it.
    by_role, by_category = (gaps[tuple(pairs.T)] for gaps in unlikeness(inside, inside))
    logits[inside.are_apart(*pairs.T) | (by_category * (1 + by_role) > _UNLIKE), SAME] = -np.inf
    same, fold, first, second = softmax(logits, -1).T
    odds = {
        "smooth": same,
        "convex": fold * ~neighbours.concave,
        "concave": fold * neighbours.concave,
        "occluding": first + second,
    }
    return np.where((second > first)[:, None], pairs[:, ::-1], pairs), odds


def _pairwise(candidates: Candidates, neighbours: Neighbours, odds: dict[str, Array]) -> dict[str, Array]:
    """The relations that each pair is expected to find; and `room`, for two of the room's planes in a corner."""
    pairs, shell = neighbours.pairs, 1 - candidates.profiles.means["roles"][:, OBJECT]
    found = candidates.found * (candidates.found > _LIKELY) * candidates.contends
    worth = found[pairs].prod(1) * (neighbours.lengths / _FULL_BORDER).clip(max=1)
    corner = ((shell > _SHELL) & candidates.planar)[pairs].all(1) & neighbours.concave
    potentials = {kind: own * worth for kind, own in odds.items()}
    return potentials | {"room": np.where(corner, potentials["concave"], np.nan)}


def _spare_cells(fragments: Fragments, axes: Array, areas: Array, maps: CompleteEvidence) -> tuple[Array, Array]:
    """The larger fragments again, on each other axis that they could face: for what nothing else may explain."""
    corners, owners = shapely.get_coordinates(fragments.polygons, return_index=True)
    slants, starts = rays_through(maps.K, corners) @ maps.axes.T, np.flatnonzero(np.diff(owners, prepend=-1))
    least, most = np.minimum.reduceat(slants, starts), np.maximum.reduceat(slants, starts)
    possible = (least * _DEEPEST_SPARE > most) | (most * _DEEPEST_SPARE < least)
    spare, axis = np.nonzero(possible & (areas > _SMALLEST_SPARE)[:, None] & (axes[:, None] != np.arange(3)))
    return spare, axis
