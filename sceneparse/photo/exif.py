"""What a photo's metadata says about its lens, where editing has not plainly made that stale."""

import math

import numpy as np
from PIL import ExifTags, Image

from sceneparse.core.geometry import Array, Size

_Tag = ExifTags.Base
_FULL_FRAME_DIAGONAL = math.hypot(36, 24)
_SENSOR_SHAPES = (4 / 3, 3 / 2, 16 / 9)
# Phones cut these from a 4:3 sensor.
_SCREEN_SHAPES = (1, *(long / 9 for long in (18, 18.5, 19, 19.3, 19.5, 20, 20.5)))
_MILLIMETRES_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_EDITORS = ("photoshop", "lightroom", "gimp", "photos", "iphoto", "capture one", "darktable", "affinity")


def exif_focals(exif: Image.Exif, size: Size) -> tuple[float, ...]:
    """The focal lengths, in pixels at `size`, that the tags may mean: the likeliest first.

    Makers differ on whether a tag includes digital zoom, and on whether it describes the sensor or the part kept.
    """
    tags = exif.get_ifd(ExifTags.IFD.Exif)

    def number(tag: int) -> float:
        try:
            value = float(tags.get(tag, 0))
        except (TypeError, ValueError):
            return 0
        return value if math.isfinite(value) and value > 0 else 0

    shape = max(size) / min(size)
    shorter, longer = sorted((number(_Tag.ExifImageWidth), number(_Tag.ExifImageHeight)))
    if shorter and not math.isclose(shape, longer / shorter, rel_tol=0.012):
        return ()
    if any(math.isclose(shape, native, rel_tol=0.012) for native in _SENSOR_SHAPES):
        diagonals = [math.hypot(*size)]
    elif any(math.isclose(shape, native, rel_tol=0.012) for native in _SCREEN_SHAPES):
        diagonals = [max(max(size) * 5 / 4, min(size) * 5 / 3), math.hypot(*size)]
    else:
        return ()
    focals = [number(_Tag.FocalLengthIn35mmFilm) * diagonal / _FULL_FRAME_DIAGONAL for diagonal in diagonals]
    # Editors rewrite the pixel dimensions but keep the sensor's resolution, which then means nothing.
    edited = any(name in str(exif.get(_Tag.Software, "")).lower() for name in _EDITORS)
    if not focals[0] and longer and not edited:
        unit = _MILLIMETRES_PER_UNIT.get(int(number(_Tag.FocalPlaneResolutionUnit)) or 2, math.inf)
        focals = [number(_Tag.FocalLength) * number(_Tag.FocalPlaneXResolution) / unit * max(size) / longer]
    if (zoom := number(_Tag.DigitalZoomRatio)) > 1.01:
        focals += [focal * zoom for focal in focals]
    return tuple(focal for focal in focals if 0.25 < focal / max(size) < 10)


def heif_intrinsics(info: dict, size: Size) -> Array | None:
    """The 3x3 K that a HEIC states, for the upright photo of `size`; None if it states none, or another crop's."""
    if not (stated := (info.get("heif") or {}).get("camera_intrinsic_matrix")):
        return None
    focals = np.array([stated["focal_length_x"], stated["focal_length_y"]], float)
    offset = np.array([stated["principal_point_x"], stated["principal_point_y"]], float)
    # The matrix is of the picture as stored, before the file's own rotation.
    turns = {3: 2, 6: 3, 8: 1}.get(info.get("original_orientation") or 1, 0)
    if np.abs(offset / size[::-1] - 0.5).max() < np.abs(offset / size - 0.5).max():
        offset -= np.subtract(size[::-1], 1) / 2
        focals, offset = focals[::-1], offset[::-1] * {1: [1, -1], 3: [-1, 1]}.get(turns, 0)
    else:
        offset = (offset - np.subtract(size, 1) / 2) * (-1 if turns == 2 else 1)
    shares = focals / max(size)
    if not (
        np.abs(offset / size).max() < 0.1 and 0.2 < shares.min() <= shares.max() < min(10, 1.2 * shares.min())
    ):
        return None
    cx, cy = offset + np.subtract(size, 1) / 2
    return np.array([[focals[0], 0, cx], [0, focals[1], cy], [0, 0, 1]])
