"""What the caller knows about a photo besides its pixels, checked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sceneparse.camera.files import Calibration
from sceneparse.camera.intrinsics import checked_fov, checked_intrinsics, focal_through
from sceneparse.core.distortion import Distortion, check_field
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size, centred_intrinsics, unit
from sceneparse.core.settings import positive
from sceneparse.photo.depth import checked_depth


@dataclass(frozen=True)
class SharedLens:
    """A lens as several photos showed it. Both numbers hold at any resolution, and turned any way."""

    focal: float  # in half diagonals
    bending: float


@dataclass(frozen=True, eq=False)
class Known:
    """All in the pixels and the camera frame of the photo as given; None where unknown."""

    K: Array | None = None
    fov: float | None = None
    distortion: Distortion | None = None
    up: Array | None = None
    camera_height: float | None = None
    depth: Array | None = None  # metres, 0 where missing
    lens: SharedLens | None = None
    calibrated_size: Size | None = None  # of the photos that `K` is for, if a calibration says


def checked_known(
    size: Size,
    intrinsics: ArrayLike | None = None,
    fov: float | None = None,
    distortion: ArrayLike | Distortion | None = None,
    up: ArrayLike | None = None,
    camera_height: float | None = None,
    depth: ArrayLike | PathLike | None = None,
    lens: SharedLens | None = None,
) -> Known:
    """`parse`'s arguments for a photo of `size`. Raises `InputError` for any that cannot be right."""
    if intrinsics is not None and fov is not None:
        raise InputError("give intrinsics or fov, not both")
    if distortion is not None and not isinstance(distortion, Distortion):
        distortion = Distortion(distortion)  # type: ignore[arg-type]
    K = None if intrinsics is None else checked_intrinsics(intrinsics, size)
    fov = None if fov is None else checked_fov(fov)
    if distortion and not distortion.is_none:
        if K is None and fov is None:
            raise InputError("distortion coefficients mean nothing alone; give the intrinsics that go with them")
        bent = centred_intrinsics(focal_through(distortion, fov or 0, size[0]), size) if K is None else K
        check_field(distortion, bent, size)
    return Known(
        K,
        fov,
        distortion,
        None if up is None else _direction(up),
        None if camera_height is None else positive("camera_height", camera_height),
        None if depth is None else checked_depth(depth, size),
        lens if intrinsics is None and fov is None else None,
        intrinsics.size if isinstance(intrinsics, Calibration) else None,
    )


def _direction(up: ArrayLike) -> Array:
    layout = "up must be three finite numbers, not all zero: x right, y down and z forward"
    try:
        direction = np.array(up, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(layout) from error
    if direction.shape != (3,) or not np.isfinite(direction).all() or not direction.any():
        raise InputError(layout)
    return unit(direction / np.abs(direction).max())
