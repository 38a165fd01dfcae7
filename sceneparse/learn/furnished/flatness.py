"""The connected flat faces of a mesh."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.parts import area_vectors, unit

_CELL = 0.0125  # metres
_RELIEF = 0.013  # panels and drawer fronts that stand out less belong to the face behind them


def flat_faces(triangles: Array, seen: Array) -> Array:
    """The face of each triangle (n, 3, 3), from 0, or -1 where the mesh is curved, narrow or tiny.

    Only faces that include one of the triangles `seen` (indices) are looked for.
    """
    vectors = area_vectors(triangles)
    areas, normals, centres = np.linalg.norm(vectors, axis=1), unit(vectors), triangles.mean(1)
    faces, untried = np.full(len(triangles), -1), np.ones(len(triangles), bool)
    seeds = seen[areas[seen] > 5e-4]
    seeds = seeds[np.argsort(-areas[seeds], kind="stable")]
    for _ in range(24):
        if not len(seeds := seeds[untried[seeds]]):
            break
        normal = normals[seeds[0]]
        alignment, distance = np.abs(normals @ normal), np.abs((centres - centres[seeds[0]]) @ normal)
        parallel = alignment > np.cos(np.radians(4))
        members = np.flatnonzero(parallel & (distance < _RELIEF) & (faces < 0))
        untried[members] = False
        bending = ~parallel & (alignment > np.cos(np.radians(25))) & (distance < 0.04)
        if areas[members].sum() < max(0.015, 1.5 * areas[bending].sum()):
            continue
        patches = _wide_patches(triangles[members], normal)
        faces[members] = np.where(patches < 0, -1, patches + faces.max() + 1)
    return faces


def _wide_patches(triangles: Array, normal: Array) -> Array:
    """The connected patch of each coplanar triangle, or -1 if that is nowhere about 7 cm wide."""
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    flat = triangles @ np.stack([across, np.cross(normal, across)], 1) / _CELL
    cells = np.rint(flat - flat.min((0, 1)) + 2).astype(np.int32)
    covered = np.zeros(cells.max((0, 1))[::-1] + 3, np.uint8)
    for corners in cells:
        cv2.fillConvexPoly(covered, corners, 1)
    _, patches = cv2.connectedComponents(cv2.dilate(covered, np.ones((2, 2), np.uint8)))
    wide = np.unique(patches[cv2.erode(covered, np.ones((7, 7), np.uint8)) > 0])
    own = patches[cells[:, 0, 1], cells[:, 0, 0]]
    return np.where(np.isin(own, wide), np.searchsorted(wide, own), -1)
