"""A sensor's depth map, checked against its photo."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size
from sceneparse.core.settings import positive
from sceneparse.photo.opening import open_image, orientation_of, read_bytes, upright
from sceneparse.photo.reading import naming

MAX_MEDIAN_METRES = 100
MISSING = 65535  # many sensors write the largest 16-bit value, and not 0, where they measured nothing


def read_depth(path: PathLike, scale: float | None = None) -> Array:
    """(height, width) metres, from a `.npy` file or a one-channel image.

    The integer 65535 marks a missing pixel, and becomes 0.

    Args:
        path: a 16-bit or float PNG, TIFF or PGM, or a `.npy` file.
        scale: the stored units in one metre: by default 1000 for integers and 1 for floats.

    Example:
        >>> depth = sceneparse.read_depth("docs/room.depth.png")
        >>> bool(1 < np.median(depth) < 10)
        True
    """
    with naming(path):
        if Path(path).suffix.lower() == ".npy":
            stored = np.load(path, allow_pickle=False)
        else:
            image = open_image(read_bytes(path))
            stored = np.asarray(upright(image, orientation_of(image)))
            if stored.ndim != 2 or stored.dtype.itemsize == 1:
                raise ValueError("a depth image has one 16-bit or float channel; this is only a picture of one")
        if stored.dtype.kind in "ui":
            stored = np.where(stored == MISSING, 0, stored)
        if scale is None:
            scale = 1 if stored.dtype.kind == "f" else 1000
        return stored / np.float32(positive("the depth scale", scale))


def checked_depth(depth: ArrayLike | PathLike, photo: Size) -> Array:
    """A float32 copy in metres, with 0 wherever a value is missing."""
    stored = read_depth(depth) if isinstance(depth, str | os.PathLike) else depth
    with naming(depth, "depth"):
        metres = np.ma.masked_invalid(np.ma.asarray(stored, np.float32)).filled(0).squeeze()
        if metres.ndim != 2:
            raise InputError(f"expected shape (height, width), not {metres.shape}")
        height, width = metres.shape
        if abs(np.log(width / height * photo[1] / photo[0])) > 0.03 + 1 / min(width, height):
            turned = abs(np.log(height / width * photo[1] / photo[0])) < 0.03
            advice = "; it seems to be a quarter turn off, which np.rot90 mends" * bool(turned)
            raise InputError(
                f"{width}x{height} is not the shape of the upright {photo[0]}x{photo[1]} photo{advice}"
            )
        # The mark of a missing pixel survives a caller's own division by 1000, 4000 or the like.
        farthest = float(metres.max())
        if any(abs(farthest * scale - MISSING) < 0.02 for scale in (1000, 4000, 5000, 8000, 10000)):
            metres = np.where(metres == farthest, 0, metres)
        if (metres < 0).mean() > 0.5:
            raise InputError("it is negative; depth is z in front of the camera, as in OpenCV")
        if not (metres > 0).any():
            raise InputError("it has no measured pixel")
        if (median := np.median(metres[metres > 0])) > MAX_MEDIAN_METRES:
            raise InputError(f"its median is {median:g}, which looks like millimetres; it must be in metres")
        return metres.clip(0, 1e4)
