"""The intrinsics that a caller states."""

import numpy as np
from numpy.typing import ArrayLike

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, Size, centred_intrinsics, focal_for_fov
from sceneparse.core.settings import positive

NARROWEST, WIDEST = 2, 160  # degrees


def given_intrinsics(intrinsics: ArrayLike | None, fov: float | None, size: Size) -> Array | None:
    if intrinsics is not None and fov is not None:
        raise InputError("give intrinsics or fov, not both")
    if fov is not None:
        if not NARROWEST <= positive("fov", fov) <= WIDEST:
            raise InputError(f"fov is in degrees, from {NARROWEST} to {WIDEST}, not {fov:g}")
        return centred_intrinsics(focal_for_fov(fov, size[0]), size)
    if intrinsics is None:
        return None
    layout = "intrinsics must be a finite 3x3 matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
    try:
        K = np.array(intrinsics, float)
    except (TypeError, ValueError) as error:
        raise InputError(layout) from error
    if K.shape != (3, 3) or not np.isfinite(K).all() or not np.allclose([K[1, 0], *K[2]], [0, 0, 0, 1]):
        raise InputError(layout)
    (fx, skew, cx), (_, fy, cy), _ = K
    photo = f"the upright {size[0]}x{size[1]} photo"
    if not focal_for_fov(WIDEST, size[0]) <= fx <= focal_for_fov(NARROWEST, size[0]):
        raise InputError(f"intrinsics: fx = {fx:g} is no focal length in pixels for {photo}")
    if not 0.25 < fy / fx < 4 or abs(skew) > 0.1 * fx:
        raise InputError(f"intrinsics: fy = {fy:g} and skew = {skew:g} do not go with fx = {fx:g}")
    if not (-0.5 < cx / size[0] < 1.5 and -0.5 < cy / size[1] < 1.5):
        raise InputError(f"intrinsics: the principal point ({cx:g}, {cy:g}) is far outside {photo}")
    return K
