"""A parse as arrays, at any size, and as 3D points under given pixels."""

import cv2
import numpy as np
import shapely
from scipy.ndimage import find_objects, map_coordinates

from sceneparse.core.geometry import Array, Size, pixel_rays, resized, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.raster import nearest_filled, rasterized
from sceneparse.core.records import Role, Surface

_LATTICE = 257  # rays along a side of a bent photo; those between are interpolated


def label_map(parsed: Parsed, size: Size) -> Array:
    return rasterized([surface.polygon for surface in parsed.surfaces], parsed.size, size)


def ray_map(parsed: Parsed, size: Size) -> Array:
    """(height, width, 3) float32: the ray, with z = 1, of each pixel of the photo resized to `size`."""
    if parsed.camera.distortion is None:
        return pixel_rays(scaling(parsed.size, size) @ parsed.camera.K, size)
    x, y = _ray_components(parsed, size)
    return np.dstack([x, y, np.ones_like(x)])


def margin_map(parsed: Parsed, labels: Array) -> Array:
    """True on the plain bars around a picture, which have no geometry."""
    margins = [surface.id for surface in parsed.surfaces if surface.role == Role.MARGIN]
    return np.isin(labels, margins) if margins else np.zeros(labels.shape, bool)


def normal_map(parsed: Parsed, labels: Array) -> Array:
    normals = np.array([surface.normal for surface in parsed.surfaces], np.float32)[labels]
    if (clutter := np.array([not surface.planar for surface in parsed.surfaces])[labels]).any():
        normals[clutter] = unit(resized(parsed.evidence.normals, labels.shape[::-1])[clutter])
    if (margin := margin_map(parsed, labels)).any():
        normals[margin] = -unit(ray_map(parsed, size_of(labels))[margin])
    return normals


def depth_map(parsed: Parsed, labels: Array) -> Array:
    size = size_of(labels)
    slopes = np.array(
        [(0, 0, np.inf) if s.role == Role.MARGIN else -s.normal / s.offset for s in parsed.surfaces], np.float32
    )
    inverse = slopes[labels, 2]
    for axis, component in enumerate(_ray_components(parsed, size)):
        inverse += np.multiply(component, slopes[labels, axis], out=component)
    for surface, window in zip(parsed.surfaces, find_objects(labels + 1), strict=False):
        if window and not surface.planar and surface.role != Role.MARGIN and parsed.evidence.depth is not None:
            own = labels[window] == surface.id
            to_map = scaling(size, size_of(parsed.evidence.depth)) @ [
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
    rays = parsed.camera.rays(pixels)
    if surface.role == Role.MARGIN:
        return np.zeros_like(rays)
    if surface.planar or parsed.evidence.depth is None:
        return rays * surface.depth_along(rays)[..., None]
    places = transformed(scaling(parsed.size, size_of(parsed.evidence.depth)), pixels).reshape(-1, 2)
    inverse = map_coordinates(_clutter_inverse_depth(parsed, surface), places.T[::-1], order=1, mode="nearest")
    return rays / inverse.reshape(*rays.shape[:-1], 1)


def surface_under(parsed: Parsed, column: float, row: float) -> Surface:
    distances = shapely.distance([surface.polygon for surface in parsed.surfaces], shapely.Point(column, row))
    return parsed.surfaces[distances.argmin()]


def _ray_components(parsed: Parsed, size: Size) -> list[Array]:
    """The x and the y of every pixel's ray. A lens model is too slow to ask about each pixel of a large photo."""
    most = _LATTICE if parsed.camera.distortion else 2
    columns, rows = (np.linspace(0, side - 1, min(side, most)) for side in size)
    pixels = transformed(scaling(size, parsed.size), np.dstack(np.meshgrid(columns, rows)))
    lattice = parsed.camera.rays(pixels).astype(np.float32)
    return [_stretched(_stretched(lattice[..., axis].T, size[0]).T, size[1]) for axis in (0, 1)]


def _stretched(rows: Array, count: int) -> Array:
    """`count` rows, evenly spaced from the first of `rows` to the last."""
    rows = np.ascontiguousarray(rows)
    if len(rows) == count:
        return rows
    places = np.linspace(0, len(rows) - 1, count)
    before = places.astype(int).clip(0, len(rows) - 2)
    result = np.diff(rows, axis=0)[before]
    result *= (places - before).astype(np.float32)[:, None]
    result += rows[before]
    return result


def _clutter_inverse_depth(parsed: Parsed, surface: Surface) -> Array:
    """The evidence's, less the rim that blurs into the neighbours. Predicted clutter stays above the floor."""
    evidence, floor = parsed.evidence, parsed.floor
    assert evidence.depth is not None
    own = parsed.depth_labels == surface.id
    core = cv2.erode(own.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool)
    depth = nearest_filled(evidence.depth, ~core) if core.sum() > own.sum() / 4 else evidence.depth
    if floor is not None and evidence.measured is None:
        depth = np.minimum(depth, floor.depth_along(ray_map(parsed, size_of(depth))))
    return 1 / depth
