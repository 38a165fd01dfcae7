"""The evidence as the later stages read it: every map present, and all of one small size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import (
    Array,
    Size,
    pixel_rays,
    resized,
    resized_labels,
    scaling,
    size_with_area,
    unit,
)
from sceneparse.core.records import FLOOR, Camera, Evidence
from sceneparse.evidence.depth_edges import occlusions
from sceneparse.evidence.depth_planes import planes_from_depth
from sceneparse.evidence.elevation import apparent_elevation, measured_elevation

# What a map holds everywhere when no source gave it.
_NEUTRAL: dict[str, Any] = {
    "edges": (0, 0, 0),
    "roles": (0.25,) * 4,
    "uncertainty": 15,
    "planarity": 0.5,
    "embedding": (0,),
    "instances": (0,),
    "measured": 0,
    "seams": 0,
    "classes": (0,) * len(CLASSES),
}
_CEILING_METRES, _TYPICAL_RANGE = 2.6, 3.5


@dataclass(frozen=True, eq=False, kw_only=True)
class CompleteEvidence(Evidence):
    """Evidence whose maps are all there, at one small size, with `K` to match."""

    K: Array
    axes: Array  # the room's, in the camera frame
    given: frozenset[str]  # the maps that are more than a default
    colours: Array  # CIELAB
    fine_facets: Array  # at twice the size: a number for each planar patch of the depth, or -1
    fine_elevation: Array  # at twice the size: -1 on what is surely the floor, 1 on what is surely above it
    normals: Array
    depth: Array
    edges: Array
    roles: Array
    uncertainty: Array
    planarity: Array
    embedding: Array
    instances: Array
    measured: Array
    seams: Array
    classes: Array

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def facets(self) -> Array:
        return self.fine_facets[::2, ::2]

    @property
    def elevation(self) -> Array:
        return self.fine_elevation[::2, ::2]

    def intrinsics(self, size: Size) -> Array:
        """`K` for the same picture at another size."""
        return scaling(self.size, size) @ self.K

    @cached_property
    def rays(self) -> Array:
        """(height, width, 3): each pixel's ray in the camera frame, with z = 1."""
        return pixel_rays(self.K, self.size)

    @cached_property
    def directions(self) -> Array:
        """(height, width, 3): each pixel's unit ray in the room frame."""
        return unit(self.rays) @ self.axes.T.astype(np.float32)

    @cached_property
    def cosines(self) -> Array:
        """Between each normal and each axis. Of an axis's two directions, only one faces the camera."""
        return -np.tanh(self.directions * 30) * (self.normals @ self.axes.T.astype(np.float32))


def completed(evidence: Evidence, image: Array, camera: Camera, photo: Size, pixels: int) -> CompleteEvidence:
    """The one place where missing maps get their defaults. `image` is the photo at any size."""
    size, given = size_with_area(photo, pixels), evidence.maps()
    K, shape = scaling(photo, size) @ camera.K, size[::-1]
    maps = {name: resized(given[name], size) for name in (*_NEUTRAL, "normals", "depth") if name in given}
    maps["normals"] = unit(maps["normals"])
    fine = 2 * size[0], 2 * size[1]
    facets, elevation = np.full(fine[::-1], -1), np.zeros(fine[::-1], np.int8)
    if "depth" not in given:
        maps["depth"] = _typical_room(pixel_rays(K, size) @ camera.axes.T, camera.height)
        if not {"roles", "embedding"} & given.keys():
            elevation = apparent_elevation(resized(given["normals"], fine) @ camera.axes[1], resized(image, fine))
    elif "measured" in given or "embedding" not in given:  # the network's embedding says more than its depth
        valid = resized_labels(given.get("measured", np.ones((1, 1))), fine) > 0
        depth, normals = (resized_labels(given[name], fine) for name in ("depth", "normals"))
        facets = planes_from_depth(depth, normals, valid, scaling(size, fine) @ K)[0]
        if "measured" in given and "roles" in given:
            floor = (normals @ camera.axes[1] > 0.9) & (resized_labels(given["roles"][..., FLOOR], fine) > 0.5)
            points = pixel_rays(scaling(size, fine) @ K, fine) * depth[..., None]
            elevation = measured_elevation(points, facets, floor, valid)
        maps.setdefault("edges", (occlusions(maps["depth"], K)[..., None] * [0, 0, 1]).astype(np.float32))
    for name, value in _NEUTRAL.items():
        if name not in maps:
            maps[name] = np.full((*shape, *np.shape(value)), value, np.float32)
    colours = cv2.cvtColor(resized(image, size), cv2.COLOR_RGB2LAB) * np.array([100 / 255, 1, 1], np.float32)
    return CompleteEvidence(
        K=K,
        axes=camera.axes,
        given=frozenset(given),
        colours=colours,
        fine_facets=facets,
        fine_elevation=elevation,
        **maps,
    )


def _typical_room(rays: Array, camera_height: float) -> Array:
    """The depth along rays of the room frame, in an empty round room."""
    up, ceiling = rays[..., 1], max(_CEILING_METRES - camera_height, 0.5)
    walls = np.linalg.norm(rays, axis=-1) / _TYPICAL_RANGE
    return (1 / np.maximum(np.maximum(-up / camera_height, up / ceiling), walls)).astype(np.float32)
