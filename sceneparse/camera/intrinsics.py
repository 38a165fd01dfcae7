"""The limits that intrinsics must keep to."""

import numpy as np
from numpy.typing import ArrayLike

from sceneparse.core.distortion import Distortion
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, focal_for_fov
from sceneparse.core.settings import positive

NARROWEST, WIDEST = 2, 160  # degrees


def checked_fov(fov: float) -> float:
    if not NARROWEST <= positive("fov", fov) <= WIDEST:
        raise InputError(f"fov is in degrees, from {NARROWEST} to {WIDEST}, not {fov:g}")
    return float(fov)


def checked_intrinsics(intrinsics: ArrayLike, size: Size) -> Array:
    """3x3, from a matrix or its nine values row by row."""
    layout = "intrinsics must be a finite 3x3 matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], or its nine values"
    try:
        K = np.array(intrinsics, float).reshape(3, 3)
    except (TypeError, ValueError) as error:
        raise InputError(layout) from error
    if not np.isfinite(K).all() or not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1]):
        raise InputError(layout)
    (fx, skew, cx), (_, fy, cy), _ = K
    photo = f"the {size[0]}x{size[1]} photo"
    if not focal_for_fov(WIDEST, size[0]) <= fx <= focal_for_fov(NARROWEST, size[0]):
        raise InputError(f"intrinsics: fx = {fx:g} is no focal length in pixels for {photo}")
    if not 0.25 < fy / fx < 4 or abs(skew) > 0.1 * fx:
        raise InputError(f"intrinsics: fy = {fy:g} and skew = {skew:g} do not go with fx = {fx:g}")
    if not (-0.5 < cx / size[0] < 1.5 and -0.5 < cy / size[1] < 1.5):
        raise InputError(
            f"intrinsics: the principal point ({cx:g}, {cy:g}) is far outside {photo}; "
            "if they were calibrated at another resolution, scale fx, fy, cx and cy with it"
        )
    return K


def focal_through(distortion: Distortion, fov: float, width: float) -> float:
    """The focal length at which a picture so many pixels wide, bent by `distortion`, spans `fov` degrees."""
    rim = distortion.bent(np.array([np.tan(np.radians(fov) / 2), 0]))[0]
    return float(width / 2 / max(rim, 1e-3))


def acceptable(K: Array, size: Size) -> Array:
    """An estimate, moved well inside the limits of `checked_intrinsics` whichever way the photo is turned."""
    focal = np.clip(K[0, 0], focal_for_fov(WIDEST - 20, max(size)), focal_for_fov(2 * NARROWEST, min(size)))
    moved = K * [[focal / K[0, 0]] * 2 + [1], [1, focal / K[0, 0], 1], [1, 1, 1]]
    moved[:2, 2] = K[:2, 2].clip(np.multiply(size, -0.4), np.multiply(size, 1.4))
    return moved
