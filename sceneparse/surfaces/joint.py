"""All planes solved together, after Make3D (Saxena, Sun and Ng 2009).

With `1 / depth = p . ray`, every cue is linear in the planes' `p`: the evidence for each plane,
connection along folds, the order at occlusions, and the floor below all. Residuals are relative
depths. Terms are reweighted, so that one the rest contradict lets go, and inequalities count only
while they are broken.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sceneparse.core.geometry import Array, dot, rays_through, sampled, unit
from sceneparse.core.outlines import Segments
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.planes import Planes

# Deviations. Those of the evidence are for a plane that fills 2 % of the photo, and the others for a
# border of `_UNIT_LENGTH` pixels.
_PREDICTED, _MEASURED, _ASSUMED, _TILT = 0.035, 0.003, 0.5, 0.04
_JOINED, _ORDERED, _BOUNDED = 0.004, 0.03, 0.02
_UNIT_LENGTH = 28
_SUNKEN = 1.08
_OCCLUSION_STEP = 0.03
_FARTHEST = 1.6  # times the depth of the evidence
_FIRM, _LIMIT = 0.4, 0.1
_OUTLIER_SCALES = (0.4, 0.3, 0.2, 0.12, 0.08, 0.06)


class _Terms(NamedTuple):
    """Rows of `matrix @ p` should equal their `constants` where `equal`, and elsewhere be no less."""

    matrix: Array
    constants: Array
    weights: Array
    patience: Array  # the least error at which a row starts to let go
    equal: Array


def _terms(
    matrix: Array, constant: float, weights: Array | float, patience: Array | float, equal: bool = False
) -> _Terms:
    return _Terms(matrix, *(np.broadcast_to(own, len(matrix)) for own in (constant, weights, patience, equal)))


def solve_jointly(
    planes: Planes,
    floor: int | None,
    borders: Segments,
    joins: Array,
    firm: Array,
    fronts: Array,
    maps: CompleteEvidence,
) -> Planes:
    """`borders` part planes, in pixels of the maps. Each `joins` them, or has a side (0 or 1) in front, or -1.

    Joins that are `firm` are the last to let go.
    """
    count, has_depth = len(planes), "depth" in maps.given

    def points_at(pixels: Array) -> Array:
        return rays_through(maps.K, pixels) * sampled(maps.depth, pixels)[..., None]

    def rows(first: Array, second: Array | int, points: Array, ratio: float) -> Array:
        """Of `(p[first] - ratio * p[second]) . point`."""
        matrix, row = np.zeros((len(points), count, 3)), np.arange(len(points))
        matrix[row, first] = points
        matrix[row, second] -= ratio * points
        return matrix.reshape(len(points), 3 * count)

    ends, lengths = points_at(borders.ends), borders.lengths / _UNIT_LENGTH
    first, second = borders.sides[joins].repeat(2, 0).T
    links = rows(first, second, ends[joins].reshape(-1, 3), 1)
    terms = [_terms(links, 0, lengths[joins].repeat(2) / _JOINED**2, _FIRM * firm[joins].repeat(2), True)]
    ordered = (
        (fronts >= 0) & planes.planar[borders.sides].all(1) & ~planes.measured[borders.sides].all(1) & has_depth
    )
    front, back = (borders.sides[ordered, side] for side in (fronts[ordered], 1 - fronts[ordered]))
    steps = rows(front, back, ends[ordered].mean(1), 1 + _OCCLUSION_STEP)
    terms.append(_terms(steps, 0, lengths[ordered] / _ORDERED**2, _LIMIT))

    inward = borders.middles[:, None] + borders.toward_first[:, None] * [[1.5], [-1.5]]
    frame = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * np.subtract(maps.size, 1)
    rim = points_at(np.vstack([inward.reshape(-1, 2), frame]))
    owners, spans = np.r_[borders.sides.ravel(), sampled(planes.labels, frame)], np.r_[lengths.repeat(2), [1] * 4]
    loose = planes.planar & ~planes.measured
    far = (loose & (has_depth | ~planes.snapped))[owners]
    least = 1 / _FARTHEST / (2 - has_depth)
    terms.append(_terms(rows(owners[far], 0, rim[far], 0), least, spans[far] / _ORDERED**2, _LIMIT))
    if floor is not None:
        loose[floor] = False
        above = loose[owners] & (rim @ planes.p[floor] > 0.3)
        terms.append(_terms(rows(owners[above], floor, rim[above], 0.98), 0, spans[above] / _BOUNDED**2, _LIMIT))
        # If `within_bounds` had to lift a wall alone, it would tear it from its corners.
        owners, tips = (
            np.r_[borders.sides.repeat(2), owners[-4:]],
            np.r_[ends.repeat(2, 0).reshape(-1, 3), rim[-4:]],
        )
        low = loose[owners] & np.isin(owners, borders.sides[firm & joins]) & (tips @ planes.p[floor] > 0.3)
        terms.append(_terms(rows(owners[low], floor, tips[low], 1 / _SUNKEN), 0, _JOINED**-2, _FIRM))
    joined = _Terms(*map(np.concatenate, zip(*terms, strict=True)))
    return replace(planes, p=_solve(planes, _stiffness(planes, floor, maps), joined))


def _stiffness(planes: Planes, floor: int | None, maps: CompleteEvidence) -> Array:
    """(planes, 3, 3): how firmly the evidence holds each plane where it is."""
    points = maps.rays * maps.depth[..., None]
    moments = planes.means(points[..., :, None] * points[..., None, :]).reshape(-1, 3, 3)
    deviations = np.where(planes.measured, _MEASURED, _PREDICTED if "depth" in maps.given else _ASSUMED)
    if "depth" not in maps.given and floor is not None:
        deviations[floor] = _MEASURED
    across = np.eye(3) - planes.normals[:, :, None] * planes.normals[:, None]
    tilt = (planes.offsets / np.where(planes.measured, _MEASURED, _TILT)) ** 2
    return moments * (np.sqrt(planes.shares / 0.02) / deviations**2)[:, None, None] + across * tilt[:, None, None]


def _solve(planes: Planes, stiffness: Array, terms: _Terms) -> Array:
    matrix, constants, weights, patience, equal = terms
    count, start = len(planes), planes.p.ravel()
    freedom = np.where(
        planes.snapped[:, None, None], planes.normals[:, :, None] * planes.normals[:, None], np.eye(3)
    )
    held, movable = (
        np.einsum("ij,iab->iajb", np.eye(count), a).reshape(3 * count, -1) for a in (stiffness, freedom)
    )
    # Links and limits are all met at infinity, so the overall scale must not be theirs to choose.
    trust = np.einsum("ia,iab,ib->i", planes.p, stiffness, planes.p) * np.sqrt(planes.shares)
    overall = (planes.p * (trust / trust.sum() * planes.offsets**2)[:, None]).ravel()
    held = held + np.outer(overall, overall) / 1e-4**2
    p = start
    for scale in _OUTLIER_SCALES:
        errors = matrix @ p - constants
        counted = equal | (errors < 0)
        rows = matrix[counted]
        weighted = rows.T * (weights / (1 + (errors / patience.clip(scale)) ** 2) ** 2)[counted]
        system = movable @ (held + weighted @ rows) @ movable + np.eye(3 * count) - movable
        p = start + np.linalg.solve(system, movable @ (weighted @ (constants[counted] - rows @ start)))
    solved = p.reshape(-1, 3)
    return np.where((dot(unit(solved), unit(planes.p)) > 0.8)[:, None], solved, planes.p)
