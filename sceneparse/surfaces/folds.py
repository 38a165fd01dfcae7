"""Which stretches of a border carry its fold, and their redrawing on the line where the planes meet."""

from dataclasses import replace

import numpy as np

from sceneparse.cells.relations import ON_FOLD, touching
from sceneparse.core.folds import fold_stretches
from sceneparse.core.geometry import Array, Size, dot, homogeneous, rays_through, sampled
from sceneparse.core.outlines import Segments
from sceneparse.core.raster import unique_pairs
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.planes import Planes

# How far a border may be from its fold and still be moved onto it, in longer sides of the photo.
# At a corner of the room, or where the step in depth is slight, it has only followed trim or a shadow.
_MEASURED_REACH, _REACH, _FAR_REACH, _CORNER_REACH, _SLIGHT_STEP = 0.005, 0.012, 0.035, 0.06, 0.07
_OFF_LINE = 0.5  # pixels


def contacts(borders: Segments, folded: Array, corners: Array, planes: Planes, maps: CompleteEvidence) -> Array:
    """Whether each piece of border lies where its planes meet. They are in pixels of the maps."""
    own, found = borders[folded], folded.copy()
    normals = planes.normals[np.sort(own.sides, 1)]
    weights = own.lengths * touching(sampled(maps.edges, own.middles))
    misses = fold_stretches(unique_pairs(*own.sides.T)[1], normals, rays_through(maps.K, own.ends), weights)[0]
    found[folded] = misses < ON_FOLD * (1 + corners[folded])
    return found


def closed_folds(
    borders: Segments, sides: Array, planes: Planes, folded: Array, corners: Array, K: Array, size: Size
) -> Segments:
    """`sides` are the planes beside each border. `corners` are the folds of the room itself."""
    p = planes.p[sides]
    lines = (p[:, 0] - p[:, 1]) @ np.linalg.inv(K)
    lines /= np.hypot(*lines[:, :2].T)[:, None] + 1e-12
    distances = np.abs(dot(homogeneous(borders.ends), lines[:, None])).max(1) / max(size)
    inverse = np.einsum("nsi,nei->sne", p, rays_through(K, borders.ends))
    slight = (np.abs(inverse[0] - inverse[1]) < _SLIGHT_STEP * inverse.max(0)).all(1)
    measured = planes.measured[sides].all(1)
    near = distances < np.select([corners, measured, slight], [_CORNER_REACH, _MEASURED_REACH, _FAR_REACH], _REACH)
    lines *= (folded & near)[:, None]
    moved = borders.moved_onto(lines, size, _REACH * max(size))
    # Two folds that never cross may share a junction, as beside a chimney breast whose side is hidden.
    stepped = moved.stepped_onto(lines * (corners & (moved.lengths > _REACH * max(size)))[:, None], _OFF_LINE)
    return replace(stepped, ends=stepped.ends.clip(-0.5, np.subtract(size, 0.5)))
