"""The `Surface` record of each polygon."""

from functools import partial

import numpy as np
from scipy import ndimage

from sceneparse.core.geometry import Array, Size, dot, means_by_label, rays_through, sums_by_label
from sceneparse.core.outlines import lifted_areas
from sceneparse.core.records import Facing, Role, Surface
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.planes import Planes

_ALIGNED = np.cos(np.radians(10))


def describe(
    polygons: Array,
    owners: Array,
    pieces: Array,
    planes: Planes,
    roles: Array,
    confidence: Array,
    maps: CompleteEvidence,
    photo: Size,
) -> tuple[Surface, ...]:
    """`owners` is each polygon's plane, and `pieces` is the polygons drawn at the size of the maps."""
    count, K, rays, photo_K = len(polygons), maps.K, maps.rays, maps.intrinsics(photo)
    normals, offsets, planar = planes.normals[owners], planes.offsets[owners], planes.planar[owners]
    areas = lifted_areas(polygons, planes.p[owners], partial(rays_through, photo_K))
    shares, residuals = np.zeros(count), np.zeros(count)
    if "depth" in maps.given:
        slant = np.abs(dot(maps.normals, rays)).clip(0.2)
        dense = sums_by_label(pieces, maps.depth**2 / slant / (K[0, 0] * K[1, 1]), count)[:, 0]
        areas = np.where(planar | (dense == 0), areas, dense)
        if "measured" in maps.given:
            distances = dot(normals[pieces], rays) * maps.depth + offsets[pieces]
            inside = maps.measured * _interior(pieces)
            shares = means_by_label(pieces, maps.measured, count)[:, 0]
            squares, weights = sums_by_label(pieces, np.dstack([distances**2 * inside, inside]), count).T
            residuals = np.sqrt(squares / weights.clip(1e-9))
    confidences = means_by_label(pieces, confidence, count)[:, 0]
    plane_ids = {owner: number for number, owner in enumerate(dict.fromkeys(owners.tolist()))}
    return tuple(
        Surface(
            id=i,
            polygon=polygons[i],
            normal=normals[i],
            offset=float(offsets[i]),
            planar=bool(planar[i]),
            plane=plane_ids[owners[i]],
            area=float(areas[i]),
            confidence=float(confidences[i]),
            role=list(Role)[roles[owners[i]]],
            facing=facing_of(maps.axes @ normals[i]),
            measured=float(shares[i]),
            residual=float(residuals[i]) if shares[i] > 0 else None,
        )
        for i in range(count)
    )


def facing_of(normal: Array) -> Facing:
    """`normal` is in the room frame."""
    cosines = np.r_[normal, -normal]
    return list(Facing)[cosines.argmax()] if cosines.max() >= _ALIGNED else Facing.OBLIQUE


def _interior(labels: Array) -> Array:
    """Away from borders, where a sensor's depth and the photo's edges disagree by a pixel or two."""
    return ndimage.minimum_filter(labels, 5) == ndimage.maximum_filter(labels, 5)
