"""The `Border` records between surfaces. Their kinds are those of the cell graph's edges."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from sceneparse.core.folds import is_concave
from sceneparse.core.geometry import Array, Size, dot, rays_through, sampled, scaling, transformed, unit
from sceneparse.core.outlines import Segments, shared_borders
from sceneparse.core.records import CONCAVE, CONVEX, OCCLUDING, SMOOTH, Border, Surface
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.dissolving import KINDS, NO_EDGE, Relations

TOUCHING = 0.05  # the greatest relative step in depth across a border that joins two planes
_BY_PLANES = 0.5
_PARALLEL = np.cos(np.radians(15))


def typed_borders(
    surfaces: Sequence[Surface], regions: Array, relations: Relations, maps: CompleteEvidence, photo: Size
) -> dict[tuple[int, int], tuple[Border, ...]]:
    """For each pair of neighbours, smaller id first, their borders from longest to shortest.

    Two planes meet along one line only, so off its fold a pair's border is an occlusion, and the planes
    say which is in front. Where no edge joins two cells, the planes say all. A border's confidence is its
    edge's odds of that kind, so under a half wherever the planes overruled the edge.
    """
    shared = shared_borders(np.array([surface.polygon for surface in surfaces]))
    if not len(shared.ends):
        return {}
    small = Segments(transformed(scaling(photo, maps.size), shared.ends), shared.sides)
    kinds, fronts = relations.along(regions[shared.sides])
    p = np.array([-surface.normal / surface.offset for surface in surfaces])[shared.sides]
    planar, plane = (np.array([getattr(s, name) for s in surfaces])[shared.sides] for name in ("planar", "plane"))
    rays, flat = rays_through(maps.K, small.ends), planar.all(1)
    dense = np.stack([1 / sampled(maps.depth, small.middles + way * small.toward_first) for way in (1.5, -1.5)], 1)
    inverse = np.where(planar[..., None], np.einsum("nsi,nei->nse", p, rays), dense[..., None])
    steps = np.abs(inverse[:, 0] - inverse[:, 1]).max(1) / inverse.max(1).min(1).clip(1e-9)

    onward = np.pad(-small.toward_first, ((0, 0), (0, 1)))
    by_planes = np.where(is_concave(p[:, 0], p[:, 1], rays.mean(1), onward), CONCAVE, CONVEX)
    by_planes[dot(unit(p[:, 0]), unit(p[:, 1])) > _PARALLEL] = SMOOTH
    unsaid = (kinds == NO_EDGE) | (plane[:, 0] == plane[:, 1])
    kinds = np.where(unsaid, by_planes, kinds)
    kinds[(flat | unsaid) & (steps > TOUCHING)] = OCCLUDING
    fronts = np.where(flat | (fronts < 0), inverse.sum(-1).argmax(1), fronts) * (kinds == OCCLUDING)

    odds = relations.odds[(*regions[shared.sides].T, kinds)]
    return _records(shared, kinds, fronts, np.where(unsaid, _BY_PLANES, odds))


def _records(shared: Segments, kinds: Array, fronts: Array, confidences: Array) -> dict:
    keys, group = np.unique(np.column_stack([shared.sides, kinds, fronts]), axis=0, return_inverse=True)
    order, lengths = np.argsort(group, kind="stable"), shared.lengths
    pieces = shapely.multilinestrings(shapely.linestrings(shared.ends[order]), indices=group[order])
    lines, owners = shapely.get_parts(shapely.line_merge(pieces), return_index=True)
    sureness = (np.bincount(group, confidences * lengths) / np.bincount(group, lengths)).tolist()
    borders = defaultdict(list)
    for index in np.argsort(-shapely.length(lines), kind="stable"):
        *pair, kind, side = keys[owners[index]].tolist()
        front = pair[side] if kind == OCCLUDING else None
        borders[tuple(pair)].append(Border(KINDS[kind], front, lines[index], sureness[owners[index]]))
    return {pair: tuple(found) for pair, found in sorted(borders.items())}
