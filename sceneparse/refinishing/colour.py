"""Between 8-bit sRGB and linear light, in which light adds and multiplies."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array

_CODES = np.arange(256) / 255
_LINEAR = np.where(_CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4).astype(np.float32)
_STEPS = 4095  # fine enough that every code comes back from linear light as it was
_ENCODED = np.rint(np.interp(np.arange(_STEPS + 1) / _STEPS, _LINEAR, np.arange(256))).astype(np.uint8)


def linear(pixels: Array) -> Array:
    """Float32 from 0 to 1."""
    return cv2.LUT(pixels, _LINEAR)


def encoded(light: Array) -> Array:
    """Uint8 for light that is not negative. What is brighter than white is clipped."""
    return _ENCODED.take(cv2.addWeighted(light, _STEPS, light, 0, 0, dtype=cv2.CV_16U), mode="clip")


def luminance(light: Array) -> Array:
    return cv2.transform(light, np.array([[0.2126, 0.7152, 0.0722]], np.float32))
