"""Image files opened as a viewer opens them."""

import io
import os
import struct
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageFile

from sceneparse.photo.jpeg import AnySizeJpeg, with_end_marker
from sceneparse.photo.pixel_limit import check_pixel_count
from sceneparse.photo.video import is_video

if "HEIF" not in Image.OPEN:  # a program may have chosen pillow-heif's reader
    register_heif_opener()

_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")


@cache
def photo_extensions() -> frozenset[str]:
    formats = (*_FORMATS, "MPO")  # which the JPEG reader opens
    return frozenset(suffix for suffix, name in Image.registered_extensions().items() if name in formats)


def read_bytes(source: object) -> bytes:
    """The content of a path, a binary file or bytes."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            if file.seekable():
                open_header(file)  # the header alone refuses a huge or foreign file
                file.seek(0)
            return with_end_marker(file.read())
    data = source.read() if hasattr(source, "read") else source
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected a path, bytes, a binary file, a PIL image or an array, not {type(data).__name__}"
        )
    open_header(io.BytesIO(data))
    return with_end_marker(bytes(data))


def open_header(file: IO[bytes]) -> ImageFile.ImageFile:
    """An image whose pixels are not read yet. Only the readers of photos' formats are tried."""
    if not (prefix := file.read(16)):
        raise ValueError("the file is empty")
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.preinit() if name in _FORMATS[:2] else Image.init()
        reader, accepts = Image.OPEN[name]
        if accepts and accepts(prefix) is True:
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # a reader's ways to decline
                file.seek(0)
                check_pixel_count((image := (AnySizeJpeg if name == "JPEG" else reader)(file, "")).size)
                return image
    if is_video(prefix):
        raise ValueError("this is a video, whose path `parse_room` takes by itself")
    raise ValueError("not an image, or its header is damaged")


def open_image(data: bytes) -> Image.Image:
    return open_header(io.BytesIO(data))


def exif_of(image: Image.Image) -> Image.Exif:
    """Its tags, or none if they are damaged."""
    if image.format == "PNG":
        image.load()  # its tags may follow its pixels, and damage to those is an error
    try:
        exif = image.getexif()
        exif.get_ifd(ExifTags.IFD.Exif)
    except Exception:  # the parser raises all kinds
        return Image.Exif()
    return exif


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied, 1 to 8. Pillow turns a TIFF by itself."""
    stated = 1 if image.format == "TIFF" else exif_of(image).get(ExifTags.Base.Orientation)
    return next((valid for valid in range(1, 9) if valid == stated), 1)


def upright(image: Image.Image, orientation: int) -> Image.Image:
    turns = (
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_270",
        "TRANSVERSE",
        "ROTATE_90",
    )
    return image if orientation == 1 else image.transpose(Image.Transpose[turns[orientation - 2]])
