"""Evidence from a user's own callable, checked and brought to one resolution."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import (
    Array,
    Size,
    centred_intrinsics,
    dot,
    pixel_rays,
    scaling,
    size_of,
    size_with_area,
    unit,
)
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import Evidence, channels_of
from sceneparse.evidence.depth_edges import occlusions
from sceneparse.photo import Photo
from sceneparse.photo.depth import MAX_MEDIAN_METRES

EvidenceFunction = Callable[[Array, Array], Evidence]

FINEST_PIXELS = 320 * 240
_NEAR_ENOUGH = 0.04  # a guessed lens this close to the estimate gave the same evidence
_LARGEST = 1e4  # evidence is kept in half precision
_CONVENTION = "normals are in OpenCV's camera frame (x right, y down, z forward) and face the camera"


def typical_intrinsics(size: Size) -> Array:
    """A phone's main camera: about 28 mm in full-frame terms."""
    return centred_intrinsics(0.65 * float(np.hypot(*size)), size)


class CustomSource:
    def __init__(self, photo: Photo, function: EvidenceFunction) -> None:
        self._photo, self._function = photo, function
        self._guessed: tuple[Evidence, Array] | None = None

    def guess(self) -> tuple[Evidence, Array]:
        K = typical_intrinsics(self._photo.size)
        self._guessed = self(K), K
        return self._guessed

    def __call__(self, K: Array) -> Evidence:
        if self._guessed and np.abs(K - self._guessed[1]).max() < _NEAR_ENOUGH * K[0, 0]:
            return self._guessed[0]
        given = self._function(self._photo.pixels().copy(), K.copy())
        if not isinstance(given, Evidence) or given.normals is None:
            raise InputError(
                f"the evidence function must return an Evidence with normals, not {type(given).__name__}"
            )
        maps = {name: _checked(name, array) for name, array in given.maps().items()}
        size = size_with_area(self._photo.size, min(FINEST_PIXELS, max(1200, maps["normals"][..., 0].size)))
        evidence = Evidence(**maps).resized(size)
        K = scaling(self._photo.size, size) @ K
        if (dot(evidence.normals, pixel_rays(K, size)) > 0).mean() > 0.5:
            raise InputError(f"most of the evidence's normals face away from the camera: {_CONVENTION}")
        if evidence.edges is None and evidence.depth is not None:
            jumps = occlusions(evidence.depth, K)
            return replace(evidence, edges=np.dstack([0 * jumps, 0 * jumps, jumps]))
        return evidence


def _checked(name: str, values: Array) -> Array:
    """A float32 map whose gaps are filled from their nearest neighbours."""
    array = np.asarray(values, np.float32)
    channels = channels_of(name, array)
    if array.ndim != 2 + len(channels) or array.shape[2:] != channels or min(size_of(array)) < 1:
        wanted = ", ".join(["height", "width", *map(str, channels)])
        raise InputError(f"the evidence's {name} must have shape ({wanted}), not {array.shape}")
    missing = ~np.isfinite(array).reshape(*array.shape[:2], -1).all(-1)
    if name == "normals":
        missing |= ~array.any(-1)
    elif name == "depth":
        missing |= array <= 0
    if missing.all():
        raise InputError(f"the evidence's {name} has no usable value")
    array = nearest_filled(array, missing) if missing.any() else array
    if name == "depth" and np.median(array) > MAX_MEDIAN_METRES:
        raise InputError("the evidence's depth looks like millimetres; it must be in metres")
    if name not in ("normals", "depth", "embedding", "instances"):
        most = 180 if name == "uncertainty" else 1
        if array.min() < -0.01 or array.max() > most + 0.01:
            raise InputError(f"the evidence's {name} must lie between 0 and {most}")
    return unit(array) if name == "normals" else array.clip(1e-3 if name == "depth" else -_LARGEST, _LARGEST)
