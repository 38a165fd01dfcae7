"""Rules the outlines that a builder made straight: cornices, the tops of skirting boards and the sides of frames.

A stretch of outline gives way to its chord if the chord has as good an edge under it, or if neither has one. So a
band that was found at both its ends goes on at one height between them, and a vase keeps its curves.
"""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, dot, sampled, unit
from sceneparse.core.records import CEILING, WALL
from sceneparse.masks.superpixels import Superpixels

# Lengths are in the superpixels' pixels. Costs are in such lengths of an outline across plain colour.
_SHORTEST, _MOST_CORNERS, _SAMPLES = 16, 28, 24
_HALF_COST = 1.5  # the slope of colour that halves an outline's cost
_STRAIGHT, _PER_LINE = 0.6, 1.5  # what a ruled outline costs of that, and more for each line
_PER_CORNICE, _MOULDING = 10, 12
_CROOKED, _CROOKED_CORNICE = 0.08, 1.0  # for each pixel that is left unruled, even along an edge
_SWEPT, _SWEPT_CORNICE = 0.12, 0.04  # for each pixel that changes sides
_REACH, _CORNICE_REACH = 2, 7  # how far a line's ends may move onto an edge
_NOISE = 0.15  # an edge no steadier than this does not move them
_KINK = 3  # two lines along a cornice are one if they meet this near to their common chord
_NEIGHBOURS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])


def ruled(materials: Array, specks: Superpixels) -> tuple[Array, list[Array]]:
    """From a map of materials: each one's share of each pixel, and the two ends of each line round the walls."""
    shares, lines = np.eye(4, dtype=np.float32).take(materials, 0), []
    # A cornice may have a moulding, which is neither wall nor ceiling.
    is_high = cv2.dilate((materials == CEILING).view(np.uint8), np.ones((2 * _MOULDING + 1,) * 2, np.uint8)) > 0
    for own in (CEILING, WALL):
        contours, _ = cv2.findContours((materials == own).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        for points in (run for contour in contours for run in _runs(contour[:, 0], specks)):
            around = sampled(materials, points[:, None] + _NEIGHBOURS)
            beside = np.where(around == own, -1, around).max(1)
            moulding = sampled(is_high, points) * _cost(sampled(specks.slope, points) / 3) / 2
            cornice = (own == WALL) * np.where(beside == CEILING, 1, moulding)
            for first, last in _joined(_straight_stretches(points, cornice, specks), points, cornice):
                other = int(np.bincount(beside[first:last].clip(0)).argmax())
                if other not in (own, WALL):  # the wall rules its own outline
                    stretch, reach = points[first : last + 1], _CORNICE_REACH if other == CEILING else _REACH
                    _rule(shares, stretch, ends := _fitted(stretch, reach, specks), own, other)
                    lines += [ends] * (own == WALL)
    return shares, lines


def _runs(contour: Array, specks: Superpixels) -> list[Array]:
    """Its parts that are not along the photo's rim. A closed one is opened at its farthest point, a corner."""
    if len(contour) < 2 * _SHORTEST:
        return []
    on_rim = ((contour == 0) | (contour == np.subtract(specks.size, 1))).any(1)
    start = on_rim.argmax() if on_rim.any() else np.linalg.norm(contour - contour.mean(0), axis=1).argmax()
    contour, on_rim = np.roll(contour, -start, 0), np.roll(on_rim, -start)
    ends = np.flatnonzero(np.diff(np.r_[True, on_rim, True])).reshape(-1, 2)
    return [contour[first:last] for first, last in ends if last - first > _SHORTEST]


def _straight_stretches(points: Array, cornice: Array, specks: Superpixels) -> list[tuple[int, int]]:
    """The first and last point of each, on the cheapest path from corner to corner along the outline."""
    simple = cv2.approxPolyDP(points, 1.3, False)[:, 0].tolist()
    places, listed = [0], points.tolist()
    for corner in simple[1:]:
        places.append(listed.index(corner, places[-1]))
    corners, count = points[places].astype(np.float32), len(places)
    steps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
    slopes = sampled(specks.slope, points)
    crooked = np.cumsum(steps * (_cost(slopes) + _CROOKED + _CROOKED_CORNICE * cornice))[places]
    overhead, travelled = np.cumsum(steps * cornice)[places], np.cumsum(steps)[places]

    ahead = (np.arange(count)[:, None] + np.arange(_MOST_CORNERS)).clip(max=count - 1)
    chords = corners[ahead] - corners[:, None]
    lengths, normals = np.linalg.norm(chords, axis=-1), unit(chords)[..., ::-1] * [1, -1]
    # For each start, each end and each corner between them: how far that corner is from the chord.
    gaps = np.abs(normals @ chords.transpose(0, 2, 1)) * np.tri(_MOST_CORNERS, dtype=np.float32)
    swept = dot(gaps, np.gradient(travelled[ahead], axis=1)[:, None])
    share = (overhead[ahead] - overhead[:, None]) / (travelled[ahead] - travelled[:, None]).clip(1)
    costs = _PER_LINE + share * _PER_CORNICE + swept * (_SWEPT + share * (_SWEPT_CORNICE - _SWEPT))
    hopeful = (lengths >= _SHORTEST) & (gaps.max(-1) < 1.5 + 0.12 * lengths)
    hopeful &= costs < crooked[ahead] - crooked[:, None]
    along = corners[ahead[:, :1] + 0 * ahead][hopeful][:, None] + spaced()[:, None] * chords[hopeful][:, None]
    across = np.abs(slopes_across(along, normals[hopeful][:, None], specks))
    costs[hopeful] += _STRAIGHT * lengths[hopeful] * _cost(np.linalg.norm(across, axis=-1)).mean(1)
    costs[~hopeful] = np.inf

    best, before, is_ruled = np.full(count, np.inf), np.arange(count) - 1, np.zeros(count, bool)
    best[0] = 0
    for start in range(count - 1):
        if (kept := best[start] + crooked[start + 1] - crooked[start]) < best[start + 1]:
            best[start + 1], before[start + 1], is_ruled[start + 1] = kept, start, False
        totals = best[start] + costs[start, : count - start]
        better = start + np.flatnonzero(totals < best[start : start + len(totals)])
        best[better], before[better], is_ruled[better] = totals[better - start], start, True
    stretches, end = [], count - 1
    while end > 0:
        stretches += [(places[before[end]], places[end])] * int(is_ruled[end])
        end = before[end]
    return stretches


def _joined(stretches: list[tuple[int, int]], points: Array, cornice: Array) -> list[tuple[int, int]]:
    """A long, faint cornice has more corners than one chord may pass. The last stretch comes first."""
    joined = stretches[:1]
    for first, last in stretches[1:]:
        after, end = joined[-1]
        kinks = np.abs((points[[last, after]] - points[first]) @ outward(points[[first, end]]))
        if after - last < _SHORTEST and kinks.max() < _KINK * cornice[first:end].mean():
            joined[-1] = first, end
        else:
            joined.append((first, last))
    return joined


def _fitted(stretch: Array, reach: int, specks: Superpixels) -> Array:
    """The two ends of the line near the stretch's chord that has the steadiest edge under it."""
    ends = stretch[[0, -1]].astype(float)
    normal = outward(ends)
    if reach > _REACH:  # a crooked cornice's ends are no truer than the rest of it
        offsets = (stretch - ends[0]) @ normal
        ends += np.polyval(np.polyfit(np.linspace(0, 1, len(offsets)), offsets, 1), [[0], [1]]) * normal
    shifts, along = np.arange(-reach, reach + 1.01, 0.5), spaced(2 * _SAMPLES)
    places = ends[0] + along[:, None] * (ends[1] - ends[0]) + shifts[:, None, None] * normal
    slopes = slopes_across(places, normal, specks)
    slopes /= np.sqrt(np.linalg.norm(slopes, axis=-1, keepdims=True) + 0.5)  # a passing strong edge counts less
    first, last = np.indices((len(shifts),) * 2).reshape(2, -1, 1)
    under = slopes[np.rint(first + along * (last - first)).astype(int), np.arange(len(along))]
    strengths = np.linalg.norm(np.einsum("lpsc->lpc", under.reshape(len(first), 4, -1, 3)), axis=-1).sum(1)
    moves = shifts[np.hstack([first, last])]
    # A contour runs through the inner pixels, half a pixel from the outline.
    scores = np.maximum(strengths / len(along), _NOISE) * (1 - 0.15 * (((moves - 0.5) / reach) ** 2).sum(1))
    return ends + moves[scores.argmax(), :, None] * normal


def _rule(shares: Array, stretch: Array, ends: Array, own: int, other: int) -> None:
    """Redraws what lies between the stretch and the line, with `own` on the line's inner side."""
    outline = np.vstack([stretch, np.rint(ends[::-1]).astype(np.int32)])
    corner = (outline.min(0) - 2).clip(0)
    window = shares[corner[1] : outline[:, 1].max() + 3, corner[0] : outline[:, 0].max() + 3]
    zone = np.zeros(window.shape[:2], np.uint8)
    cv2.fillPoly(zone, [outline - corner], 1)
    rows, columns = np.nonzero(cv2.dilate(zone, np.ones((3, 3), np.uint8)))
    normal = outward(ends)
    outside = (0.5 + (np.column_stack([columns, rows]) + corner - ends[0]) @ normal).clip(0, 1)
    rest = window[rows, columns]
    rest[:, own], rest[:, other] = 0, rest[:, other] + rest[:, own]
    rest *= outside[:, None]
    rest[:, own] = 1 - outside
    window[rows, columns] = rest


def slopes_across(places: Array, normals: Array, specks: Superpixels) -> Array:
    """(rows, columns, 3): how fast the colour changes along `normals` at (rows, columns, 2) places."""
    if not places.size:
        return np.zeros((*places.shape[:2], 3))
    ahead, behind = (
        cv2.remap(
            specks.lab, (places + s * normals).astype("f"), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        for s in (1, -1)
    )
    return (ahead - behind) / 2


def outward(ends: Array) -> Array:
    """The unit normal of a stretch of contour, away from what the contour goes round."""
    return unit(ends[1] - ends[0])[::-1] * [-1, 1]


def spaced(count: int = _SAMPLES) -> Array:
    """Shares of a line's length."""
    return (np.arange(count) + 0.5) / count


def _cost(slopes: Array) -> Array:
    return 1 / (1 + (slopes / _HALF_COST) ** 2)
