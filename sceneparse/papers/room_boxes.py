"""Ranked boxes that could be the room's shell (after Hedau, Hoiem and Forsyth 2009).

A box is the distance to each of its six faces; its size is unknown and does not matter. A ray
leaves it through the face that it reaches first, so each box is a labelling of the photo by faces.
A linear ranker scores that labelling against line segments, normals and roles.
"""

from functools import cache

import numpy as np

from sceneparse.core.geometry import Array, Size, resized, resized_labels, scaling, size_with_area, transformed
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.lines import Lines

FEATURES = ("role", "floor under clutter", "wall behind clutter", "normal", "bare normal", "lines", "bare lines")
_CANDIDATES, _KEPT = 256, 10
_SAMPLED = 1 / 52  # of the pixels of the maps
_FACE_ROLES = [WALL, CEILING, WALL, WALL, FLOOR, WALL]  # the faces toward +x, +y, +z, -x, -y, -z


@cache
def _boxes() -> Array:
    """Distances in camera heights, spread evenly over plausible rooms."""
    # The Halton sequence, written out because scipy.stats takes half a second to import.
    counts, bases = np.arange(1, _CANDIDATES + 1)[:, None], np.array([2, 3, 5, 7, 11, 13])
    spread = sum(
        counts // bases**digit % bases / bases ** (digit + 1) for digit in range(_CANDIDATES.bit_length())
    )
    least, most = np.log([[0.4, 0.5, 1, 0.4, 1, 1], [5.0, 2, 6, 5, 1, 6]])
    return np.exp(least + spread * (most - least)).astype(np.float32)


def _faces(directions: Array, boxes: Array) -> Array:
    forward, distances = directions > 0, boxes[:, None, None]
    x, y, z = (
        np.abs(directions[..., i], dtype=np.float32)
        / np.where(forward[..., i], distances[..., i], distances[..., i + 3])
        for i in range(3)
    )
    faces = np.arange(3) + 3 * ~forward
    return np.where((x >= y) & (x >= z), faces[..., 0], np.where(y >= z, faces[..., 1], faces[..., 2]))


def box_features(maps: CompleteEvidence, lines: Lines, orientations: Array) -> tuple[Array, Array]:
    """Each box's face for every pixel of a small map, and its `FEATURES`."""
    size = size_with_area(maps.size, _SAMPLED * maps.depth.size)
    faces = _faces(resized(maps.directions, size), _boxes())
    roles = resized(maps.roles, size)
    clutter = roles[..., OBJECT, None]
    normal, crossing = (np.tile(a, 2) for a in (resized(orientations, size), _crossing_lines(lines, size)))
    floor, wall = (np.equal(_FACE_ROLES, role) * clutter for role in (FLOOR, WALL))
    agreement = [
        roles[..., _FACE_ROLES],
        floor,
        wall,
        normal,
        normal * (1 - clutter),
        crossing,
        crossing * (1 - clutter),
    ]
    chosen = np.eye(6, dtype=np.float32).take(faces, 0).reshape(len(faces), -1)
    return faces, chosen @ np.stack(agreement, -1, dtype=np.float32).reshape(-1, len(FEATURES)) / faces[0].size


def room_orientations(maps: CompleteEvidence, lines: Lines, orientations: Array, ranker: Array) -> Array:
    """(height, width, 3): how often each axis is the normal among the best boxes, by 1/rank, off clutter."""
    best = np.argsort(-(box_features(maps, lines, orientations)[1] @ ranker), kind="stable")[:_KEPT]
    votes = 1 / np.arange(1, _KEPT + 1, dtype=np.float32)
    axes = _faces(maps.directions[1::3, 1::3], _boxes()[best]) % 3
    shares = np.dstack([np.tensordot(votes / votes.sum(), axes == axis, 1) for axis in range(3)])
    return resized_labels(shares, maps.size) * (1 - maps.roles[..., OBJECT, None])


def _crossing_lines(lines: Lines, size: Size) -> Array:
    """Length of segments along each axis; such a segment cannot lie on a face with that normal."""
    axes, segments = lines.axes, lines.ends[lines.axes >= 0]
    steps = np.linspace(0.1, 0.9, 5)[:, None, None]
    points = transformed(scaling(lines.size, size), segments[:, 0] * steps + segments[:, 1] * (1 - steps))
    columns, rows = points.round().clip(0, np.subtract(size, 1)).astype(int).T
    lengths = np.zeros((size[1], size[0], 3))
    np.add.at(lengths, (rows, columns, axes[axes >= 0, None]), lines.lengths[axes >= 0, None])
    return lengths / max(lengths.mean(), 1e-6) / 3
