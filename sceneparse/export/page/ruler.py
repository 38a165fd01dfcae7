"""What the page's script needs to find the point under a pixel of the photo."""

from typing import Any

import cv2
import numpy as np
import shapely

from sceneparse.core.dense import points_on
from sceneparse.core.geometry import Array, scaling, size_of, transformed
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Surface
from sceneparse.export.page.model import for_script
from sceneparse.room.photo import PhotoInterior

_RAYS = 129  # samples along a side of a bent photo


def ruler_data(room: PhotoInterior) -> dict[str, Any]:
    """Rays and inverse depths on lattices. Interpolating them spares the script every lens model."""
    parsed = room.parsed
    low, high = shapely.total_bounds([surface.polygon for surface in parsed.solid_surfaces]).reshape(2, 2)
    pixels = np.dstack(np.meshgrid(*np.linspace(low, high, 2 if parsed.camera.distortion is None else _RAYS).T))
    return {
        "rays": [_samples(pixels, parsed.camera.rays(pixels)[..., axis]) for axis in (0, 1)],
        "surfaces": {f"s{surface.id}": _inverse_depth(parsed, surface) for surface in parsed.solid_surfaces},
        "known": None if parsed.confidence.all() else _known_rays(parsed),
        "axes": for_script(room.frame.axes.T).tolist(),
        "eye": for_script(room.frame.eye).tolist(),
    }


def _inverse_depth(parsed: Parsed, surface: Surface) -> dict[str, Any]:
    """Clutter is sampled at the depth map's own pixels, between which `points_on` interpolates too."""
    if surface.planar or parsed.evidence.depth is None:
        return {"slopes": (-surface.normal / surface.offset).tolist()}
    size = size_of(parsed.evidence.depth)
    low, high = transformed(scaling(parsed.size, size), np.reshape(surface.polygon.bounds, (2, 2)))
    cells = np.dstack(np.meshgrid(*map(np.arange, np.floor(low), np.floor(high) + 2)))
    pixels = transformed(scaling(size, parsed.size), cells)
    return _samples(pixels, 1 / points_on(parsed, surface, pixels)[..., 2])


def _known_rays(parsed: Parsed) -> list[list[list[float]]]:
    """Rings, on the plane z = 1, round all that has any confidence once the map is interpolated."""
    known = cv2.dilate(np.pad(parsed.confidence > 0, 1).view(np.uint8), np.ones((3, 3), np.uint8))
    to_photo = scaling(size_of(parsed.confidence), parsed.size)
    contours = cv2.findContours(known, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return [
        parsed.camera.rays(transformed(to_photo, ring[:, 0] - 1))[:, :2].round(3).tolist() for ring in contours
    ]


def _samples(pixels: Array, values: Array) -> dict[str, Any]:
    return {"bounds": pixels[[0, -1], [0, -1]].ravel().tolist(), "values": values.astype(float).round(4).tolist()}
