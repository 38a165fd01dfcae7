"""Where two planes touch: a straight stretch of their border that runs the way their fold must."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from sceneparse.core.folds import is_concave
from sceneparse.core.geometry import Array, rays_through, resized, sampled, unit
from sceneparse.core.records import FLOOR, OBJECT, OCCLUDING
from sceneparse.evidence.view import View
from sceneparse.surfaces.arcs import Arc
from sceneparse.surfaces.planes import Planes

# Lengths are in pixels of the working image.
TOLERANCE, STRAY, SHORTEST = 5.0, 14.0, 9.0
JOINED = 0.95
_PARALLEL = np.cos(np.radians(15))
_LOOSE = np.sin(np.radians(14))
MEASURED_GAP = 0.025
# What each cue adds to the log odds that two planes touch.
ODDS = {
    "always": 1.7,
    "this fold": 5.0,
    "other fold": -0.5,
    "occlusion": -3.5,
    "gap": -7.0,
    "convex": 0.4,
    "corner of the room": 1.2,
}
ODDS_WITHOUT_DEPTH = {
    "always": 0.8,
    "this fold": 2.0,
    "occlusion": -1.5,
    "corner of the room": 1.5,
    "on the floor": 1.5,
    "object against the shell": -1.5,
    "log length": 0.5,
}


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


def find_contacts(arcs: list[Arc], planes: Planes, roles: Array, edges: Array, view: View) -> list[Contact]:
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
        if run := _straight_run(arc.points, joins, vanishing_point, exact=all(snapped[pair])):
            start, stop, ends = run
            seen = evidence[start : stop + 1].mean(0)
            confidence = _confidence(_cues(pair, ends, seen, planes, roles, K), all(planes.measured[pair]), view)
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
    # The stretch with the most points on the line, less those off it. Where the evidence sees a join,
    # a border that strays a little has only followed a skirting board or a shadow.
    strays = (np.abs(distances[best]) < STRAY) & (weights > JOINED)
    totals = np.r_[0, np.where(closeness[best] > 0, 1, np.where(strays, 0.3, -1.5)).cumsum()]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start, stop = int(totals[: stop + 1].argmin()), stop - 1
    heading, run = headings[best], points[start : stop + 1]
    if len(run) < 2 or abs((run[-1] - run[0]) @ heading) < SHORTEST:
        return None
    across = np.array([-heading[1], heading[0]])
    on_line = run[closeness[best, start : stop + 1] > 0]
    if len(on_line) < SHORTEST:
        return None
    centre = on_line.mean(0)
    centre += across * np.median((on_line - centre) @ across)
    if exact:
        heading = unit(target[:2] - target[2] * centre)
    else:
        heading = cv2.fitLine(on_line.astype(np.float32), cv2.DIST_HUBER, 0, 0.01, 0.01)[:2, 0].astype(float)
    if np.abs(_cross(unit(run[-1] - run[0]), heading)) > 0.45:
        return None
    return start, stop, centre + np.outer((run[[0, -1]] - centre) @ heading, heading)


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _cues(pair: list[int], ends: Array, seen: Array, planes: Planes, roles: Array, K: Array) -> dict[str, float]:
    rays = rays_through(K, ends)
    (dx, dy, _), middle = rays[1] - rays[0], rays.mean(0)
    concave = bool(is_concave(planes.p[pair[0]], planes.p[pair[1]], middle, np.array([dy, -dx, 0])))
    inverse, shell = planes.p[pair] @ middle, roles[pair] != OBJECT
    return {
        "always": 1,
        "this fold": seen[int(concave)],
        "other fold": seen[1 - concave],
        "occlusion": seen[OCCLUDING],
        "gap": np.ptp(inverse) / np.abs(inverse).max(),
        "convex": not concave,
        "corner of the room": concave and shell.all(),
        "on the floor": concave and FLOOR in roles[pair],
        "object against the shell": shell.sum() == 1 and not (concave and FLOOR in roles[pair]),
        "log length": np.log(np.hypot(*(ends[1] - ends[0])) / 40),
    }


def _confidence(cues: dict[str, float], measured: bool, view: View) -> float:
    if measured:
        return float(expit(4 - (cues["gap"] / MEASURED_GAP) ** 2))
    odds = ODDS_WITHOUT_DEPTH if view.maps.depth is None else ODDS
    return float(expit(sum(weight * cues[name] for name, weight in odds.items())))
