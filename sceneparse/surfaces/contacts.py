"""Where two planes touch: a straight stretch of their border that runs the way their fold must."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from sceneparse.core.folds import is_concave
from sceneparse.core.geometry import Array, rays_through, resized, sampled, unit
from sceneparse.core.records import OCCLUDING
from sceneparse.evidence.view import View
from sceneparse.surfaces.arcs import Arc
from sceneparse.surfaces.planes import Planes

# Lengths are in pixels of the working image.
TOLERANCE, SHORTEST = 5.0, 9.0
_PARALLEL = np.cos(np.radians(15))
_LOOSE = np.sin(np.radians(14))
BIAS, FOLD, OCCLUSION, GAP, MEASURED_GAP = 1.0, 4.0, 4.0, 0.06, 0.025


@dataclass(frozen=True, eq=False)
class Contact:
    arc: int
    start: int
    stop: int  # the last of the arc's points that lies on the fold
    ends: Array  # (2, 2) pixels
    confidence: float


def edge_evidence(view: View) -> Array:
    """Convex, concave and occluding evidence at the working size, widened so that borders find it."""
    if view.maps.edges is None:
        return np.zeros((view.working_size[1], view.working_size[0], 3), np.float32)
    return resized(cv2.dilate(view.maps.edges, np.ones((3, 3), np.uint8)), view.working_size)


def find_contacts(arcs: list[Arc], planes: Planes, edges: Array, view: View) -> list[Contact]:
    K = view.intrinsics(view.working_size)
    normals, planar, snapped = planes.normals, planes.planar, planes.snapped
    contacts = []
    for number, arc in enumerate(arcs):
        pair = [arc.left, arc.right]
        if arc.on_frame or len(arc.points) < SHORTEST or not planar[pair].all():
            continue
        if abs(normals[arc.left] @ normals[arc.right]) > _PARALLEL:
            continue
        evidence = sampled(edges, arc.points)
        joins = 1.1 - evidence[:, OCCLUDING] + evidence[:, :OCCLUDING].max(-1)
        vanishing_point = K @ np.cross(*normals[pair])
        if run := _straight_run(arc.points, joins, vanishing_point, exact=snapped[pair].all()):
            start, stop, ends = run
            confidence = _confidence(pair, rays_through(K, ends), evidence[start : stop + 1].mean(0), planes, view)
            contacts.append(Contact(number, start, stop, ends, confidence))
    return contacts


def _straight_run(points: Array, weights: Array, target: Array, exact: bool) -> tuple[int, int, Array] | None:
    """The best stretch that points at `target`, or only near it if the normals are not `exact`."""
    step = max(1, len(points) // 12)
    through = points[step // 2 :: step]
    headings = unit(target[:2] - target[2] * through)
    if not exact:
        chords = unit(through[len(through) // 3 :] - through[: len(through) - len(through) // 3])
        near = np.abs(_cross(chords, headings[: len(chords)])) < _LOOSE
        near &= chords.any(-1)
        through, headings = np.vstack([through, through[: len(chords)][near]]), np.vstack([headings, chords[near]])
    distances = _cross(headings[:, None], points - through[:, None])
    closeness = (1 - (distances / TOLERANCE) ** 2).clip(0)
    best = (closeness @ weights).argmax()
    # The stretch with the most points on the line, less those off it.
    totals = np.r_[0, np.where(closeness[best] > 0, 1, -1.5).cumsum()]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start, stop = int(totals[: stop + 1].argmin()), stop - 1
    heading, run = headings[best], points[start : stop + 1]
    if len(run) < 2 or abs((run[-1] - run[0]) @ heading) < SHORTEST:
        return None
    across = np.array([-heading[1], heading[0]])
    centre = run.mean(0)
    centre += across * np.median((run - centre) @ across)
    if exact:
        heading = unit(target[:2] - target[2] * centre)
    else:
        heading = cv2.fitLine(run.astype(np.float32), cv2.DIST_HUBER, 0, 0.01, 0.01)[:2, 0].astype(float)
    if np.abs(_cross(unit(run[-1] - run[0]), heading)) > 0.45:
        return None
    return start, stop, centre + np.outer((run[[0, -1]] - centre) @ heading, heading)


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _confidence(pair: list[int], rays: Array, evidence: Array, planes: Planes, view: View) -> float:
    dx, dy, _ = rays[1] - rays[0]
    middle = rays.mean(0)
    concave = is_concave(*planes.p[pair], middle, np.array([dy, -dx, 0]))
    odds = BIAS + FOLD * (evidence[int(concave)] - evidence[1 - int(concave)]) - OCCLUSION * evidence[OCCLUDING]
    if view.maps.depth is not None:
        inverse = planes.p[pair] @ middle
        gap = np.ptp(inverse) / np.abs(inverse).max()
        if planes.measured[pair].all():
            return float(expit(4 - (gap / MEASURED_GAP) ** 2))
        odds += 2 - gap / GAP
    return float(expit(odds))
