"""Edits to a JPEG's segments that leave its pixels alone."""

import io
import re

from PIL import ExifTags, Image, JpegImagePlugin

START, END, _SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_FOR_DECODING = (b"\xe0JFIF\0", b"\xe2ICC_PROFILE\0", b"\xeeAdobe")


def with_end_marker(data: bytes) -> bytes:
    """`data`, completed if it is a JPEG that lacks nothing but its end marker.

    A decoder fills in whatever is missing before that marker. So the pixels are all there only if
    it makes no difference what comes between the data and the marker.
    """
    if not data.startswith(START) or data.rfind(END) > data.rfind(_SCAN):
        return data
    whole = data.removesuffix(b"\xff")
    try:
        plain, padded = (
            JpegImagePlugin.JpegImageFile(io.BytesIO(whole + filler + END)).tobytes()
            for filler in (b"", bytes(range(37, 237)))
        )
    except OSError:
        return data
    return whole + END if plain == padded else data


def without_metadata(data: bytes, orientation: int) -> bytes:
    """The first picture of a JPEG, with only its colour profile and `orientation`."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    tags = exif.tobytes()
    parts, position = [START, b"\xff\xe1", (len(tags) + 2).to_bytes(2), tags], 2
    while (marker := _MARKER.search(data, position)) and marker[0] != END:
        start, kind = marker.start(), marker[0][1]
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        parts.append(data[position:start])  # a scan's coded pixels
        if kind < 0xE0 or (marker[0][1:] + data[start + 4 : start + 16]).startswith(_FOR_DECODING):
            parts.append(data[start:end])
        position = end
    return b"".join([*parts, data[position : marker.start() if marker else None], END])
