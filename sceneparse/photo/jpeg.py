"""JPEGs of any size, and edits to their segments that leave their pixels alone."""

import io
import math
import re
import struct
from collections.abc import Iterator

from PIL import ExifTags, Image, JpegImagePlugin

START, END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_FRAME = re.compile(rb"\xff[\xc0-\xc3\xc5-\xc7\xc9-\xcb\xcd-\xcf]")
_FOR_DECODING = (b"\xe0JFIF\0", b"\xe2ICC_PROFILE\0", b"\xeeAdobe")
_LONGEST_HEADER = 2**26  # bytes; some phones keep a depth map or a second picture there


class AnySizeJpeg(JpegImagePlugin.JpegImageFile):
    """The first picture of a JPEG, whatever Pillow's limit on pixels is.

    That limit is below a phone's 200 megapixels, and to raise it would lower the whole program's guard. So for a
    larger picture, Pillow's reader is shown a header that says 1x1. `_open`, `_size` and `tile` are its
    interface for plugins.
    """

    def _open(self) -> None:
        file = self.fp
        assert file is not None
        header = bytearray(file.read(_LONGEST_HEADER))
        frame = next((start for start, _ in _segments(header) if _FRAME.match(header, start)), 0)
        height, width = struct.unpack_from(">HH", header, frame + 5)
        if not frame or width * height <= (Image.MAX_IMAGE_PIXELS or math.inf):
            file.seek(0)
            return super()._open()
        struct.pack_into(">HH", header, frame + 5, 1, 1)
        self.fp = io.BytesIO(header)
        super()._open()
        self.fp, self._size = file, (width, height)
        self.tile = [tile._replace(extents=tile.extents and (0, 0, width, height)) for tile in self.tile]


def _segments(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """Where each of the first picture's segments starts and ends. Coded pixels lie after a scan's."""
    end = len(START)
    while marker := _MARKER.search(data, end):
        start = marker.start()
        end = start + 2 + (0 if marker[0] == END else int.from_bytes(data[start + 2 : start + 4]))
        yield start, end
        if marker[0] == END:
            return


def with_end_marker(data: bytes) -> bytes:
    """`data`, completed if it is a JPEG that lacks nothing but its end marker.

    A decoder fills in whatever is missing before that marker. So the pixels are all there only if
    it makes no difference what comes between the data and the marker.
    """
    if not data.startswith(START) or any(data.startswith(END, start) for start, _ in _segments(data)):
        return data
    whole = data.removesuffix(b"\xff")
    try:
        plain, padded = (
            AnySizeJpeg(io.BytesIO(whole + filler + END)).tobytes() for filler in (b"", bytes(range(37, 237)))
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
    for start, end in _segments(data):
        parts.append(data[position:start])  # a scan's coded pixels
        kind = data[start + 1 : start + 2]
        if kind < b"\xe0" or (kind + data[start + 4 : start + 16]).startswith(_FOR_DECODING):
            parts.append(data[start:end])
        position = end
    return b"".join(parts if parts[-1] == END else [*parts, data[position:], END])
