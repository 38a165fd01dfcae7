"""All planes solved together, after Make3D (Saxena, Sun and Ng 2009).

With `1 / depth = p . ray`, every cue is linear in the planes' `p`: the evidence for each plane,
connection along folds, co-planarity, co-linearity, the order at occlusions, and the floor below all.
Residuals are relative depths. Terms are reweighted, so that one the rest contradict lets go, and
inequalities count only while they are broken.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sceneparse.camera.segments import axis_of, lengths_of
from sceneparse.core.geometry import Array, dot, homogeneous, sampled, scaling, transformed, unit
from sceneparse.core.records import FLOOR, OCCLUDING
from sceneparse.evidence.view import View
from sceneparse.surfaces.arcs import OUTSIDE, Arc
from sceneparse.surfaces.contacts import Contact
from sceneparse.surfaces.planes import Planes, assumed_depth

PREDICTED, MEASURED, ASSUMED = 0.035, 0.003, 0.5  # deviations of a plane that fills 2 % of the photo
TILT = 0.04
CONTACT, COPLANAR, COLLINEAR, ORDER, SOLID = 0.003, 0.05, 0.1, 0.03, 0.02
OCCLUSION_STEP = 0.06
_LETTING_GO = (0.4, 0.2, 0.1, 0.05, 0.03, 0.02, 0.02, 0.02, 0.02)
_FARTHEST = 2.5  # times the depth of the evidence


@dataclass
class _Terms:
    """Rows `(p[first] - ratio * p[second]) . point - constant`, in one list for each column."""

    rows: list[tuple[Array, ...]] = field(default_factory=list)

    def add(
        self, first: Array | int, second: Array | int, points: Array, weight: Array | float,
        ratio: float = 1, constant: float = 0,
    ) -> None:  # fmt: skip
        columns = np.broadcast_arrays(first, second, weight, ratio, constant, points[:, 0])[:-1]
        self.rows.append((*columns, points))

    def arrays(self, count: int) -> tuple[Array, Array, Array]:
        """The matrix, constants and weights."""
        if not self.rows:
            return np.zeros((0, 3 * count)), np.zeros(0), np.zeros(0)
        first, second, weights, ratios, constants, points = map(np.concatenate, zip(*self.rows, strict=True))
        matrix, row = np.zeros((len(points), count, 3)), np.arange(len(points))
        matrix[row, first] = points
        matrix[row, second] -= ratios[:, None] * points
        return matrix.reshape(len(points), 3 * count), constants, weights


def solve_jointly(
    planes: Planes, floor: int | None, arcs: list[Arc], contacts: list[Contact], edges: Array, view: View
) -> Planes:
    K = view.intrinsics(view.working_size)
    depth = assumed_depth(view) if view.maps.depth is None else view.maps.depth
    to_rays, to_map = np.linalg.inv(K), scaling(view.working_size, view.size)

    def points_at(pixels: Array) -> Array:
        pixels = homogeneous(pixels)
        return pixels @ to_rays.T * sampled(depth, pixels @ to_map.T)[:, None]

    links, limits = _Terms(), _Terms()
    touching = {contact.arc: contact for contact in contacts if contact.confidence > 0.5}
    for contact in touching.values():
        arc, length = arcs[contact.arc], np.linalg.norm(contact.ends[1] - contact.ends[0])
        weight = (2 * contact.confidence - 1) ** 2 * length / 100 / CONTACT**2
        links.add(arc.left, arc.right, points_at(contact.ends), weight)
    for number, arc in enumerate(arcs):
        if not arc.on_frame and len(arc.points) > 12 and number not in touching:
            _add_border(links, limits, arc, points_at(arc.points[3:-3:8]), planes, edges, view)
    _add_straight_lines(links, planes, view, points_at(view.segments.reshape(-1, 2)).reshape(-1, 2, 3))

    rims = [(label, arc.points[:: len(arc.points) // 4 + 1]) for arc in arcs for label in (arc.left, arc.right)]
    owners = np.concatenate([np.full(len(pixels), label) for label, pixels in rims])
    rim = points_at(np.concatenate([pixels for _, pixels in rims]))[owners != OUTSIDE]
    owners = owners[owners != OUTSIDE]
    tilts = ~planes.snapped[owners]  # only tilting takes part of a plane far past its evidence
    limits.add(owners[tilts], owners[tilts], rim[tilts], 0.1 / ORDER**2, ratio=0, constant=1 / _FARTHEST)
    if floor is not None:
        above = ~planes.measured[owners] & (owners != floor) & (rim @ planes.p[floor] > 0.3)
        limits.add(owners[above], floor, rim[above], 1 / SOLID**2, ratio=0.98)
    stiffness, freedom = _evidence_terms(planes, floor, depth, view)
    return replace(planes, p=_solve(planes, stiffness, freedom, links, limits))


def floor_of(planes: Planes, roles: Array) -> int | None:
    return int((planes.shares * (roles == FLOOR)).argmax()) if (roles == FLOOR).any() else None


def _evidence_terms(planes: Planes, floor: int | None, depth: Array, view: View) -> tuple[Array, Array]:
    """A 3x3 stiffness that holds each plane where it is, and the directions in which it may move."""
    points = view.rays * depth[..., None]
    moments = planes.means(points[..., :, None] * points[..., None, :]).reshape(-1, 3, 3)
    deviations = np.where(planes.measured, MEASURED, ASSUMED if view.maps.depth is None else PREDICTED)
    if view.maps.depth is None and floor is not None:
        deviations[floor] = MEASURED
    along = planes.normals[:, :, None] * planes.normals[:, None]
    stiffness = moments * (np.sqrt(planes.shares / 0.02) / deviations**2)[:, None, None]
    stiffness += (np.eye(3) - along) * (planes.offsets / np.where(planes.measured, MEASURED, TILT))[
        :, None, None
    ] ** 2
    return stiffness, np.where(planes.snapped[:, None, None], along, np.eye(3))


def _add_border(
    links: _Terms, limits: _Terms, arc: Arc, points: Array, planes: Planes, edges: Array, view: View
) -> None:
    """Parallel neighbours with no edge between them are coplanar; at an occlusion, the nearer stays nearer."""
    pair = [arc.left, arc.right]
    occlusion = sampled(edges, arc.points)[:, OCCLUDING].mean()
    inverse = planes.p[pair] @ points.T
    if occlusion > 0.5 and view.maps.depth is not None and not planes.measured[pair].all():
        front, back = pair if np.median(inverse[0] - inverse[1]) > 0 else pair[::-1]
        limits.add(front, back, points, occlusion / 10 / ORDER**2, ratio=1 + OCCLUSION_STEP)
    elif planes.normals[arc.left] @ planes.normals[arc.right] > 0.98:
        seam = occlusion
        if view.maps.seams is not None:
            seam = sampled(view.maps.seams, transformed(scaling(view.working_size, view.size), arc.points)).mean()
        links.add(arc.left, arc.right, points, (1 - seam) ** 2 / 10 / COPLANAR**2)


def _add_straight_lines(links: _Terms, planes: Planes, view: View, ends: Array) -> None:
    """A long line that runs from one plane into another, along both, is probably one line in 3D."""
    axes = axis_of(view.segments, view.vanishing_points)
    inner = view.segments * 0.85 + view.segments[:, ::-1] * 0.15
    owners = sampled(planes.labels, transformed(scaling(view.working_size, view.size), inner))
    along_both = (np.abs(dot(planes.normals[owners], view.camera.axes[axes][:, None])) < 0.1).all(1)
    usable = (axes >= 0) & (lengths_of(view.segments) > 50) & along_both & planes.planar[owners].all(1)
    usable &= (owners[:, 0] != owners[:, 1]) & (dot(*planes.normals[owners.T]) > 0.98)
    links.add(owners[usable, 0], owners[usable, 1], ends[usable].mean(1), 1 / COLLINEAR**2)


def _solve(planes: Planes, stiffness: Array, freedom: Array, links: _Terms, limits: _Terms) -> Array:
    count, start = len(planes), planes.p.ravel()
    (link_rows, _, link_weights), (limit_rows, floors, limit_weights) = links.arrays(count), limits.arrays(count)
    held, movable = (
        np.einsum("ij,iab->iajb", np.eye(count), a).reshape(3 * count, -1) for a in (stiffness, freedom)
    )
    # Links and limits are all met at infinity, so the overall scale must not be theirs to choose.
    trust = np.einsum("ia,iab,ib->i", planes.p, stiffness, planes.p) * np.sqrt(planes.shares)
    overall = (planes.p * (trust / trust.sum() * planes.offsets**2)[:, None]).ravel()
    held = held + np.outer(overall, overall) / 1e-4**2
    p, broken = start, np.zeros(len(floors), bool)
    for scale in _LETTING_GO:
        broken |= limit_rows @ p < floors
        rows = np.vstack([link_rows, limit_rows[broken]])
        misses = np.r_[np.zeros(len(link_rows)), floors[broken]] - rows @ start
        errors = np.r_[link_rows @ p / scale, (limit_rows[broken] @ p - floors[broken]) / max(scale, 0.1)]
        weights = np.r_[link_weights, limit_weights[broken]] / (1 + errors**2) ** 2
        weighted = rows.T * weights
        system = movable @ (held + weighted @ rows) @ movable + np.eye(3 * count) - movable
        p = start + np.linalg.solve(system, movable @ (weighted @ misses))
        broken &= limit_rows @ p < floors
    solved = p.reshape(-1, 3)
    return np.where((dot(unit(solved), unit(planes.p)) > 0.8)[:, None], solved, planes.p)
