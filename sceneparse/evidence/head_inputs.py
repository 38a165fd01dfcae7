"""What the head and the decoder read besides the encoder's features, the same in training and in use."""

import numpy as np

from sceneparse.core.geometry import Array, Size, centred_intrinsics, pixel_rays, scaling, unit
from sceneparse.evidence.encoder import PATCH

# Pixels on the side of a patch: in the head's maps, in the image that it reads, and in the decoder's maps.
COARSE_PER_PATCH, DETAIL_PER_PATCH, FINE_PER_PATCH = 4, 8, 12
TYPICAL_FOCAL = 270.0  # pixels, at the encoder's resolution


def size_at(size: Size, per_patch: int) -> Size:
    """The size of a map with so many pixels on the side of each patch of the encoder's image."""
    return size[0] // PATCH * per_patch, size[1] // PATCH * per_patch


def standardized(images: Array) -> Array:
    """Float (..., height, width, 3) arrays or tensors, from 0 to 255, without their exposure and colour cast."""
    means = images.mean(-3).mean(-2)[..., None, None, :]
    variances = (images**2).mean((-3, -2, -1))[..., None, None, None] - means.mean(-1)[..., None] ** 2
    return (images - means) / (abs(variances) ** 0.5 + 10)


def camera_inputs(size: Size, K: Array | None) -> dict[str, Array]:
    """The head's `rays` and `lens` for an image of `size`. Without `K` it is told to guess the focal length."""
    small, known = size_at(size, COARSE_PER_PATCH), K is not None
    K = centred_intrinsics(TYPICAL_FOCAL, size) if K is None else K
    return {
        "rays": unit(pixel_rays(scaling(size, small) @ K, small)),
        "lens": np.array([np.log(np.sqrt(K[0, 0] * K[1, 1]) / TYPICAL_FOCAL), known], np.float32),
    }
