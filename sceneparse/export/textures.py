"""Straight-on pictures of the room's faces, with what furniture hides filled in."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, size_of

_SMALLEST_PATCH = 24  # texels


def filled_in(picture: Array, known: Array, plain: Array) -> Array:
    """`picture` where it is `known`; elsewhere the colours of its `plain` part, under that part's own grain.

    Spreading only plain paint or flooring keeps a picture or a window from smearing down its wall.
    """
    plain = plain if plain.sum() > 0.1 * known.sum() else known
    colours = picture.astype(np.float32)
    fill = _spread(colours, plain.astype(np.float32)) + _grain(colours, plain)
    weight = (cv2.distanceTransform(known.view(np.uint8), cv2.DIST_L2, 3) / 3).clip(0, 1)[..., None]
    return (fill + weight * (colours - fill)).clip(0, 255).astype(np.uint8)


def _spread(colours: Array, weights: Array) -> Array:
    """Push and pull: each gap takes its colour from the first level of a pyramid that covers it."""
    if max(weights.shape) <= 2:
        return np.broadcast_to(np.average(colours, (0, 1), weights + 1e-9), colours.shape).astype(np.float32)
    coarse = cv2.pyrDown(weights)
    means = cv2.pyrDown(colours * weights[..., None]) / coarse.clip(1e-9)[..., None]
    below = resized(_spread(means, (2 * coarse).clip(0, 1)), size_of(colours))
    return below + weights[..., None] * (colours - below)


def _grain(colours: Array, plain: Array) -> Array:
    """The fine detail of the largest plain square, mirrored over the whole picture."""
    room = cv2.distanceTransform(np.pad(plain, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, column = np.unravel_index(room.argmax(), room.shape)
    if 2 * (half := int(0.85 * room.max())) < _SMALLEST_PATCH:
        return np.zeros(3, np.float32)
    patch = colours[row - half : row + half, column - half : column + half]
    detail = patch - cv2.blur(patch, (half // 2, half // 2))
    limit = 3 * np.median(np.abs(detail))  # a socket or a stain is not grain
    before = row - half, column - half
    after = plain.shape[0] - row - half, plain.shape[1] - column - half
    return cv2.copyMakeBorder(
        detail.clip(-limit, limit), before[0], after[0], before[1], after[1], cv2.BORDER_REFLECT
    )
