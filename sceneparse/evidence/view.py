"""All that is known of a photo before any cell is made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from sceneparse.core.geometry import Array, Size, pixel_rays, scaling, size_of, size_with_area, unit
from sceneparse.core.records import Camera, Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.regions import Patches, find_patches
from sceneparse.photo import Photo

MAP_PIXELS = 160 * 120
SHARPNESS = 8.0


@dataclass(frozen=True, eq=False)
class View:
    """`segments` are in pixels of `photo.working`. Everything derived is at the smaller `size`."""

    photo: Photo
    camera: Camera
    segments: Array
    evidence: Evidence
    settings: Settings
    assignment: Array | None = None  # a source's own `orientations`

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def size(self) -> Size:
        return size_with_area(self.photo.size, MAP_PIXELS)

    @property
    def working_size(self) -> Size:
        return size_of(self.photo.working)

    @property
    def vanishing_points(self) -> Array:
        """In the pixels of `segments`."""
        return self.camera.axes @ self.intrinsics(self.working_size).T

    def intrinsics(self, size: Size) -> Array:
        return scaling(self.photo.size, size) @ self.camera.K

    @cached_property
    def maps(self) -> Evidence:
        return self.evidence.resized(self.size)

    @cached_property
    def rays(self) -> Array:
        """(height, width, 3): each pixel's ray in the camera frame, with z = 1."""
        return pixel_rays(self.intrinsics(self.size), self.size)

    @cached_property
    def directions(self) -> Array:
        """(height, width, 3): each pixel's unit ray in the room frame."""
        return unit(self.rays) @ self.camera.axes.T

    @cached_property
    def cosines(self) -> Array:
        """Between each normal and each axis. Of an axis's two directions, only one faces the camera."""
        return -np.tanh(self.directions * 30) * (self.maps.normals @ self.camera.axes.T)

    @cached_property
    def orientations(self) -> Array:
        """(height, width, 3): the probability that each pixel's normal lies along each room axis."""
        return softmax(SHARPNESS * self.cosines, -1) if self.assignment is None else self.assignment

    @cached_property
    def patches(self) -> Patches:
        return find_patches(self.maps)
