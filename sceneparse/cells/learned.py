"""The program over candidate surfaces, whose potentials are learned. Areas are in percent of the photo."""

from collections.abc import Callable, Mapping

import numpy as np
import shapely
from scipy.special import softmax

from sceneparse.cells.fragments import Fragments
from sceneparse.cells.overlaps import overlapping_pairs
from sceneparse.cells.relations import FOLD, SAME, SECOND_IN_FRONT, Neighbours, neighbours_of
from sceneparse.cells.table import CellTable
from sceneparse.core.geometry import Array, rays_through, sums_by_label
from sceneparse.core.records import CONCAVE, CONVEX, OCCLUDING, SMOOTH, Kind
from sceneparse.evidence.maps import Maps
from sceneparse.proposals.candidates import Candidates

# A cell earns this share of its area for covering it, and as much again if it is a whole surface.
# So every fragment is covered, and a penalty of a cell's area switches it off.
_COVERING = 0.4
_SHORTEST_BORDER = 3.0  # pixels of the maps; a shorter one has a kind, but earns nothing
_SMALLEST_SPARE, _DEEPEST_SPARE = 0.5, 4  # percent of the photo; the ratio of a plane's depths within it


def region_cells(
    candidates: Candidates,
    fragments: Fragments,
    maps: Maps,
    orientations: Array,
    room: Array,
    judge: Callable[[Array], Array],
    weights: Mapping[str, float],
) -> CellTable:
    """`judge` gives the log odds of each relation. A kind of border whose weight is 0 is never chosen."""
    members, areas, count = candidates.members, candidates.profiles.areas, len(fragments.polygons)
    unions = [shapely.coverage_union_all(fragments.polygons[own]) for own in members[count:]]
    polygons = np.concatenate([fragments.polygons, np.array(unions, object)])
    neighbours = neighbours_of(candidates, fragments.borders, maps)
    odds = judge(neighbours.features)
    odds[fragments.regions.inside.combined(members).are_apart(*neighbours.pairs.T), SAME] = -np.inf
    pairs, kinds, sureness = _relations(neighbours, softmax(odds, -1), weights)
    per_pixel, (first, second) = 100 / np.sqrt(maps.depth.size), fragments.borders.sides.T
    earns = (neighbours.lengths > _SHORTEST_BORDER) & candidates.contends[pairs].all(1)
    outline = (members[:, first] ^ members[:, second]) @ fragments.borders.lengths

    by_axis, by_room = (
        sums_by_label(fragments.labels, a, count) * 100 / maps.depth.size for a in (orientations, room)
    )
    nearest = np.abs(candidates.normals @ maps.axes.T).argmax(1)
    spare, spare_axes = _spare_cells(fragments, candidates.axes[:count], areas[:count], maps)
    unaries = {
        "local": _COVERING
        * np.r_[areas * (1 + candidates.quality), (areas[spare] + by_axis[spare, spare_axes]) / 4],
        "room": np.r_[(members @ by_room)[np.arange(len(members)), nearest], by_room[spare, spare_axes]],
        # Each cell pays for half its outline, and a border that the evidence bears out earns that back.
        "smooth": -np.r_[outline, outline[spare]] * per_pixel / 2,
    }
    polygons = np.r_[polygons, polygons[spare]]
    return CellTable(
        polygons,
        np.r_[candidates.axes, spare_axes],
        np.r_[candidates.planar, np.ones(len(spare), bool)],
        unaries,
        overlapping_pairs(polygons, fragments.polygons),
        pairs,
        kinds,
        per_pixel * neighbours.lengths * sureness * earns,
    )


def _relations(neighbours: Neighbours, chances: Array, weights: Mapping[str, float]) -> tuple[Array, Array, Array]:
    """Each pair, front one first; its likeliest kind of border; and the probability of that."""
    kinds = np.tile([SMOOTH, CONVEX, OCCLUDING, OCCLUDING], (len(chances), 1))
    kinds[neighbours.concave, FOLD] = CONCAVE
    best = (chances * np.array([weights.get(kind, 1) != 0 for kind in Kind])[kinds]).argmax(1)
    rows = np.arange(len(best))
    pairs = np.where((best == SECOND_IN_FRONT)[:, None], neighbours.pairs[:, ::-1], neighbours.pairs)
    return pairs, kinds[rows, best], chances[rows, best]


def _spare_cells(fragments: Fragments, axes: Array, areas: Array, maps: Maps) -> tuple[Array, Array]:
    """The larger fragments again, on each other axis that they could face: for what nothing else may explain."""
    corners, owners = shapely.get_coordinates(fragments.polygons, return_index=True)
    slants, starts = rays_through(maps.K, corners) @ maps.axes.T, np.flatnonzero(np.diff(owners, prepend=-1))
    least, most = np.minimum.reduceat(slants, starts), np.maximum.reduceat(slants, starts)
    possible = (least * _DEEPEST_SPARE > most) | (most * _DEEPEST_SPARE < least)
    spare, axis = np.nonzero(possible & (areas > _SMALLEST_SPARE)[:, None] & (axes[:, None] != np.arange(3)))
    return spare, axis
