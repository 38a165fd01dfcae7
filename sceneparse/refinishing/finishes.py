"""A colour, or a texture with its size in metres, read from what users give."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageColor

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, fit_within, resized, size_of
from sceneparse.photo import ImageInput
from sceneparse.photo.opening import open_image, orientation_of, read_bytes, upright
from sceneparse.photo.pixels import from_array, in_srgb, resizable
from sceneparse.photo.reading import naming
from sceneparse.refinishing.colour import linear

Metres = float | tuple[float, float]
FinishInput = str | Sequence[float] | Array | tuple[ImageInput, Metres] | tuple[ImageInput, Metres, float]

_MOST_TEXELS, _FEWEST_TEXELS = 2048, 128  # along the longer side
_METRES = 0.001, 100
_FORMS = 'a finish is a colour, such as "#467d96" or (70, 125, 150), or a texture and its size: (image, metres)'


@dataclass(frozen=True, eq=False)
class Finish:
    """Attributes:
    levels: its colours in linear light, then copies that are each half as fine. A plain colour is one texel.
    to_repeats: 3x3, from metres on a plane (u right, v up) to whole repeats (x right, y down).
    """

    levels: tuple[Array, ...]
    to_repeats: Array

    @property
    def is_plain(self) -> bool:
        return len(self.levels) == 1

    @property
    def mean(self) -> Array:
        return self.levels[-1][0, 0]


def read_finish(given: Any) -> Finish:
    if isinstance(given, Finish):
        return given
    if not isinstance(given, str | tuple | list | np.ndarray):
        raise InputError(f"{_FORMS}; a {type(given).__name__} alone is neither")
    if isinstance(given, tuple | list) and len(given) in (2, 3) and not isinstance(given[0], Real):
        return _texture(*given)
    return Finish((linear(_colour(given).reshape(1, 1, 3)),), np.eye(3))


def _colour(given: Any) -> Array:
    try:
        values = np.array(ImageColor.getrgb(given.strip()) if isinstance(given, str) else given)
        if values.shape == (3,) and values.min() >= 0 and values.max() <= 255:
            return np.rint(values * (255 if values.dtype.kind == "f" and values.max() <= 1 else 1)).astype("u1")
    except (ValueError, TypeError):
        pass
    raise InputError(f"{_FORMS}; {' '.join(repr(given).split()):.60} is neither")


def _texture(image: ImageInput, metres: Any, degrees: Any = 0) -> Finish:
    pixels = _pixels(image)
    sides = list(metres) if isinstance(metres, tuple | list) or np.ndim(metres) == 1 else [metres]
    possible = (isinstance(side, Real) and _METRES[0] <= float(side) <= _METRES[1] for side in sides)
    if len(sides) not in (1, 2) or not all(possible):
        raise InputError(
            "a texture's size is its width, or its width and height, in metres from {} to {}; not {!r:.40}".format(
                *_METRES, metres
            )
        )
    if not (isinstance(degrees, Real) and np.isfinite(float(degrees))):
        raise InputError(f"a texture is turned by a number of degrees, not {degrees!r:.40}")
    width, height = (*sides, sides[0] * pixels.shape[0] / pixels.shape[1])[:2]
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), float(degrees), 1), [0, 0, 1]])
    # A few pixels are a drawn pattern, whose edges would smear if they were interpolated.
    zoom = max(1, _FEWEST_TEXELS // max(size_of(pixels)))
    level = linear(pixels.repeat(zoom, 0).repeat(zoom, 1))
    levels = [resized(level, fit_within(size_of(level), _MOST_TEXELS))]
    while max(size := size_of(levels[-1])) > 1:
        levels.append(cv2.resize(levels[-1], [(side + 1) // 2 for side in size], interpolation=cv2.INTER_AREA))
    return Finish(tuple(levels), np.diag([1 / width, -1 / height, 1]) @ turn)


def _pixels(image: ImageInput) -> Array:
    """Unlike a photo, a texture may be as small as a pixel or as long as a plank."""
    with naming(image, "the texture"):
        if isinstance(image, np.ndarray):
            image = from_array(image)
        opened = image if isinstance(image, Image.Image) else open_image(read_bytes(image))
        orientation, profile = orientation_of(opened), opened.info.get("icc_profile")
        return in_srgb(upright(resizable(opened), orientation), profile)
