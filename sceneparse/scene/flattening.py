"""Metric coordinates on a surface's plane, and the straight-on picture that they give."""

import cv2
import numpy as np
import shapely

from sceneparse.core.dense import label_map
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, fit_within, resized, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Role, Surface
from sceneparse.room.records import Face

LONGEST_SIDE = 4096


def plane_homography(surface: Surface | Face, camera: Camera) -> Array:
    """From metres (u, v) on the plane to straightened pixels. Seen from its front, u runs right and v up."""
    if surface.role == Role.MARGIN:
        raise InputError(f"surface {surface.id} is a margin around the picture, and lies on no plane")
    x, y, _ = camera.axes
    normal = surface.normal
    u = unit(x - normal * (normal @ x) if abs(normal @ y) > 0.9 else np.cross(y, normal))
    room_origin = -camera.height * y
    origin = room_origin - normal * (normal @ room_origin + surface.offset)
    return camera.K @ np.column_stack([u, np.cross(normal, u), origin])


def straight_on(parsed: Parsed, surface: Surface, photo: Array, pixels_per_metre: float | None) -> Array:
    """RGBA, transparent where the photo shows something else. `photo` may be a shrunken copy."""
    homography = plane_homography(surface, parsed.camera)
    camera, to_plane = parsed.camera, np.linalg.inv(homography)
    outline = shapely.segmentize(surface.polygon, max(parsed.size) / 50)  # a lens bends long edges
    outline = shapely.transform(outline, lambda xy: transformed(to_plane, camera.straightened(xy)))
    left, bottom, right, top = outline.bounds
    extent = np.array([right - left, top - bottom])
    if pixels_per_metre is None:
        pixels_per_metre = min(1.5 * np.sqrt(surface.polygon.area / outline.area), LONGEST_SIDE / extent.max())
    width, height = np.ceil(extent * pixels_per_metre - 1e-6).clip(1).astype(int).tolist()
    if max(width, height) > 4 * LONGEST_SIDE:
        raise InputError(
            f"at {pixels_per_metre:g} pixels a metre the picture would be {width}x{height}; ask for fewer"
        )
    step = 1 / pixels_per_metre
    to_metres = np.array([[step, 0, left + step / 2], [0, -step, top - step / 2], [0, 0, 1]])
    own = (label_map(parsed, size_of(photo)) == surface.id).astype(np.uint8) * 255
    layers, to_copy = np.dstack([photo, own]), scaling(parsed.size, size_of(photo))
    if camera.distortion is None:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(layers, to_copy @ homography @ to_metres, (width, height), flags=flags)
    coarse = fit_within((width, height), 1024)
    lattice = transformed(scaling(coarse, (width, height)), np.indices(coarse).T)
    places = transformed(to_copy, camera.bent(transformed(homography @ to_metres, lattice))).astype(np.float32)
    return cv2.remap(layers, resized(places, (width, height)), None, cv2.INTER_LINEAR)
