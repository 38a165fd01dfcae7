"""Pieces of one plane, such as a wall on both sides of a lamp."""

import numpy as np

from sceneparse.core.geometry import Array, dot
from sceneparse.core.raster import border_pixels, renumbered
from sceneparse.core.records import FLOOR, OBJECT, SAME_PLANE_DISTANCE
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.planes import Planes

GAP, MEASURED_GAP, FLOOR_GAP = 0.06, 0.008, 0.2  # relative to depth


def coplanar_groups(planes: Planes, roles: Array, edited: Array, maps: CompleteEvidence) -> tuple[Array, Array]:
    """A group for each plane, and the largest plane of each group."""
    count, has_depth = len(planes), "depth" in maps.given
    rays = planes.means(maps.rays)
    centres = rays / dot(planes.p, rays)[:, None]
    gaps = np.abs(planes.p @ centres.T - 1) * planes.offsets[:, None] / centres[:, 2]
    gaps = np.maximum(gaps, gaps.T)
    measured = planes.measured & planes.measured[:, None]
    alike = (planes.normals @ planes.normals.T > np.where(measured, 0.997, 0.99)) & (roles == roles[:, None])
    alike &= planes.planar & planes.planar[:, None] & ~edited & ~edited[:, None]

    neighbours = np.zeros((count, count), bool)
    neighbours[tuple(planes.labels.flat[pixels] for pixels in border_pixels(planes.labels))] = True
    neighbours |= neighbours.T  # these were kept apart for a reason
    close = (gaps < np.where(measured, MEASURED_GAP, GAP)) & has_depth
    if "embedding" not in maps.given:
        close &= ~neighbours & (roles != OBJECT)
    else:
        codes = planes.means(maps.embedding)
        near = np.linalg.norm(codes - codes[:, None], axis=-1) < SAME_PLANE_DISTANCE
        close &= ~neighbours & (near | measured)
    level = (gaps < np.where(measured, 4 * MEASURED_GAP, FLOOR_GAP)) | (not has_depth)
    joined = alike & (close | (level & (roles == FLOOR)))

    leaders = np.full(count, -1)
    for plane in np.argsort(-planes.shares, kind="stable"):
        if leaders[plane] < 0:
            leaders[joined[plane] & (leaders < 0)] = leaders[plane] = plane
    return renumbered(leaders), np.unique(leaders)
