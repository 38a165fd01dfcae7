"""A parse as arrays, at any size, and as 3D points under given pixels."""

import cv2
import numpy as np
import shapely
from scipy.ndimage import binary_erosion, find_objects, map_coordinates

from sceneparse.core.geometry import (
    Array,
    Size,
    pixel_rays,
    rays_through,
    resized,
    scaling,
    size_of,
    transformed,
    unit,
)
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import nearest_filled, rasterized
from sceneparse.core.records import Surface


def label_map(parsed: Parsed, size: Size) -> Array:
    return rasterized([surface.polygon for surface in parsed.surfaces], parsed.size, size)


def normal_map(parsed: Parsed, labels: Array) -> Array:
    normals = np.array([surface.normal for surface in parsed.surfaces], np.float32)[labels]
    if (clutter := np.array([not surface.planar for surface in parsed.surfaces])[labels]).any():
        normals[clutter] = unit(resized(parsed.evidence.normals, labels.shape[::-1])[clutter])
    return normals


def depth_map(parsed: Parsed, labels: Array) -> Array:
    size = labels.shape[1], labels.shape[0]
    to_rays = np.linalg.inv(scaling(parsed.size, size) @ parsed.camera.K)
    ramps = (np.array([-s.normal / s.offset for s in parsed.surfaces]) @ to_rays).astype(np.float32)
    inverse = ramps[labels, 2]
    inverse += ramps[labels, 0] * np.arange(size[0], dtype=np.float32)
    inverse += ramps[labels, 1] * np.arange(size[1], dtype=np.float32)[:, None]
    for surface, window in zip(parsed.surfaces, find_objects(labels + 1), strict=False):
        if window and not surface.planar and parsed.evidence.depth is not None:
            own = labels[window] == surface.id
            to_map = scaling(size, parsed.evidence.size) @ [
                [1, 0, window[1].start],
                [0, 1, window[0].start],
                [0, 0, 1],
            ]
            inverse[window][own] = cv2.warpAffine(
                _clutter_inverse_depth(parsed, surface),
                to_map[:2],
                size_of(own),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )[own]
    return np.reciprocal(inverse, out=inverse)


def points_on(parsed: Parsed, surface: Surface, pixels: Array) -> Array:
    """(..., 3) in the camera frame: where the rays of `pixels` meet the surface."""
    rays = rays_through(parsed.camera.K, pixels)
    if surface.planar or parsed.evidence.depth is None:
        return rays * surface.depth_along(rays)[..., None]
    places = transformed(scaling(parsed.size, parsed.evidence.size), pixels).reshape(-1, 2)
    inverse = map_coordinates(_clutter_inverse_depth(parsed, surface), places.T[::-1], order=1, mode="nearest")
    return rays / inverse.reshape(*rays.shape[:-1], 1)


def surface_under(parsed: Parsed, column: float, row: float) -> Surface:
    distances = shapely.distance([surface.polygon for surface in parsed.surfaces], shapely.Point(column, row))
    return parsed.surfaces[distances.argmin()]


def _clutter_inverse_depth(parsed: Parsed, surface: Surface) -> Array:
    """The evidence's, less the rim that blurs into the neighbours. Predicted clutter stays above the floor."""
    evidence, floor = parsed.evidence, parsed.floor
    assert evidence.depth is not None
    own = label_map(parsed, evidence.size) == surface.id
    core = binary_erosion(own, border_value=1)
    depth = nearest_filled(evidence.depth, ~core) if core.sum() > own.sum() / 4 else evidence.depth
    if floor is not None and evidence.measured is None:
        rays = pixel_rays(scaling(parsed.size, evidence.size) @ parsed.camera.K, evidence.size)
        depth = np.minimum(depth, floor.depth_along(rays))
    return 1 / depth
