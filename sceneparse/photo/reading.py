"""Paths, bytes, files, PIL images and arrays, all read into one `Photo`."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size, fit_within, resized, size_of, size_with_area
from sceneparse.photo.exif import exif_focal
from sceneparse.photo.panorama import is_panorama
from sceneparse.photo.pixels import from_array, in_srgb, resizable

register_heif_opener()

ImageInput = PathLike | bytes | IO[bytes] | Image.Image | Array

WORKING_PIXELS = 512 * 384
MAX_PIXELS = 178_956_970  # Pillow's own limit
MIN_SIDE, MAX_ASPECT = 16, 8
_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")


@cache
def photo_extensions() -> frozenset[str]:
    formats = (*_FORMATS, "MPO")  # which the JPEG reader opens
    return frozenset(suffix for suffix, name in Image.registered_extensions().items() if name in formats)


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright photo. A file stays compressed until its full size is asked for."""

    size: Size
    working: Array = field(repr=False)  # every stage sees this copy, so none depends on the photo's size
    exif_focal: float | None
    source: bytes | Array = field(repr=False)

    def pixels(self, longest: int | None = None) -> Array:
        """RGB, shrunk so that no side exceeds `longest`."""
        size = fit_within(self.size, longest or max(self.size))
        if isinstance(self.source, bytes):
            return _upright(open_image(self.source), size)
        return resized(self.source, size)


def read_photo(image: ImageInput) -> Photo:
    with naming(image):
        source: bytes | Array
        if isinstance(image, np.ndarray | Image.Image):
            opened = from_array(image) if isinstance(image, np.ndarray) else image
            _check_size(opened.size)
            opened = opened.copy() if opened is image else opened
            exif, size = opened.getexif(), _upright_size(opened)
            source = _upright(opened, size)
            working = resized(source, size_with_area(size, WORKING_PIXELS))
        else:
            source = read_bytes(image)
            opened = open_image(source)
            _check_size(opened.size)
            exif, size = opened.getexif(), _upright_size(opened)
            working = _upright(opened, size_with_area(size, WORKING_PIXELS))
        if is_panorama(working, opened.info.get("xmp", b"")):
            raise ValueError("this is a 360-degree panorama; cut a perspective view from it and parse that")
        return Photo(size, working, exif_focal(exif, size), source)


def portable(source: Any) -> Any:
    """A copy that can be sent to another process. What cannot be read stays, and fails there."""
    with suppress(Exception):
        if isinstance(source, np.ndarray):
            return source.copy()
        if isinstance(source, Image.Image):
            return ImageOps.exif_transpose(source)
        if hasattr(source, "read"):
            return source.read()
    return source


def name_of(image: object, otherwise: str = "the image") -> str:
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    return str(getattr(image, "filename", None) or getattr(image, "name", None) or otherwise)


@contextmanager
def naming(image: object, otherwise: str = "the image") -> Iterator[None]:
    """Turns any failure to read into one line that names the file and the cause."""
    try:
        yield
    except Exception as error:  # decoders raise all kinds on damaged files
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, UnidentifiedImageError):
            cause = "not an image, or its header is damaged"
        elif isinstance(error, Image.DecompressionBombError):
            cause = f"it has more than {MAX_PIXELS:,} pixels"
        raise InputError(f"{name_of(image, otherwise)}: {cause}") from error


def read_bytes(source: object) -> bytes:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            if file.seekable() and file.read(1):
                Image.open(file, formats=_FORMATS)  # the header alone refuses a huge or foreign file
                file.seek(0)
            return file.read()
    data = source.read() if hasattr(source, "read") else source
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected a path, bytes, a binary file, a PIL image or an array, not {type(data).__name__}"
        )
    return bytes(data)


def open_image(data: bytes) -> Image.Image:
    if not data:
        raise ValueError("the file is empty")
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _check_size(size: Size) -> None:
    shape = f"it is {size[0]}x{size[1]} pixels"
    if min(size) < MIN_SIDE:
        raise ValueError(f"{shape}; each side must be at least {MIN_SIDE}")
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"{shape}, more than {MAX_PIXELS:,}")
    if max(size) > MAX_ASPECT * min(size):
        raise ValueError(f"{shape}, a strip or panorama more than {MAX_ASPECT} times as long as it is wide")


def _turned(image: Image.Image) -> bool:
    """Whether turning it upright swaps its sides. Pillow reports a TIFF's upright size already."""
    return image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def _upright_size(image: Image.Image) -> Size:
    return (image.height, image.width) if _turned(image) else image.size


def _upright(image: Image.Image, size: Size) -> Array:
    """Consumes `image`. A JPEG is decoded no larger than it has to be."""
    image.draft(None, (size[1], size[0]) if _turned(image) else size)
    ImageOps.exif_transpose(image, in_place=True)
    profile, image = image.info.get("icc_profile"), resizable(image)
    if image.width >= 4 * size[0]:
        image = image.resize((2 * size[0], 2 * size[1]), Image.Resampling.BOX)
    pixels = in_srgb(image, profile)
    return pixels if size_of(pixels) == size else resized(pixels, size)
