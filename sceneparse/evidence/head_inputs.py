"""What the head reads besides the encoder's features, the same in training and in use."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, Size, centred_intrinsics, pixel_rays, resized, scaling, size_of, unit
from sceneparse.evidence.encoder import PATCH

OUTPUTS_PER_PATCH = 4
SHARPENING = 3  # the decoder's maps are this many times as wide as the head's
TYPICAL_FOCAL = 270.0  # pixels, at the encoder's resolution


def output_size(size: Size) -> Size:
    return size[0] // PATCH * OUTPUTS_PER_PATCH, size[1] // PATCH * OUTPUTS_PER_PATCH


def standardized(image: Array, factor: int) -> Array:
    """The image at `factor` times the head's output size, with its exposure and colour cast taken out."""
    width, height = output_size(size_of(image))
    small = resized(image, (factor * width, factor * height)).astype(np.float32)
    return (small - np.array(cv2.mean(small)[:3], np.float32)) / (small.std() + 10)


def head_inputs(image: Array, K: Array | None) -> dict[str, Array]:
    """Channels-last inputs for one view. Without `K` the head is told to guess the focal length."""
    size = size_of(image)
    small = output_size(size)
    known = K is not None
    K = centred_intrinsics(TYPICAL_FOCAL, size) if K is None else K
    return {
        "detail": standardized(image, 2),
        "rays": unit(pixel_rays(scaling(size, small) @ K, small)),
        "lens": np.array([np.log(np.sqrt(K[0, 0] * K[1, 1]) / TYPICAL_FOCAL), known], np.float32),
    }
