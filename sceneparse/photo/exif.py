"""The focal length that EXIF states, where editing has not made it stale."""

import math

from PIL import ExifTags, Image

from sceneparse.core.geometry import Size

_Tag = ExifTags.Base
_FULL_FRAME_DIAGONAL = math.hypot(36, 24)
_CAMERA_SHAPES = (4 / 3, 3 / 2, 16 / 9)
_MILLIMETRES_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_EDITORS = ("photoshop", "lightroom", "gimp", "photos", "iphoto", "capture one", "darktable", "affinity")


def exif_focal(exif: Image.Exif, size: Size) -> float | None:
    """Pixels at `size`, or None if the tags are missing or describe another crop."""
    tags = exif.get_ifd(ExifTags.IFD.Exif)

    def number(tag: int) -> float:
        try:
            value = float(tags.get(tag, 0))
        except (TypeError, ValueError):
            return 0
        return value if math.isfinite(value) and value > 0 else 0

    shape = max(size) / min(size)
    shorter, longer = sorted((number(_Tag.ExifImageWidth), number(_Tag.ExifImageHeight)))
    if not any(math.isclose(shape, native, rel_tol=0.012) for native in _CAMERA_SHAPES):
        return None
    if shorter and not math.isclose(shape, longer / shorter, rel_tol=0.012):
        return None
    focal = number(_Tag.FocalLengthIn35mmFilm) * math.hypot(*size) / _FULL_FRAME_DIAGONAL
    # Editors rewrite the pixel dimensions but keep the sensor's resolution, which then means nothing.
    edited = any(name in str(exif.get(_Tag.Software, "")).lower() for name in _EDITORS)
    if not focal and longer and not edited:
        unit = _MILLIMETRES_PER_UNIT.get(int(number(_Tag.FocalPlaneResolutionUnit)) or 2, math.inf)
        focal = number(_Tag.FocalLength) * number(_Tag.FocalPlaneXResolution) / unit * max(size) / longer
    return focal if 0.25 < focal / max(size) < 10 else None
