"""Paths, bytes, files, PIL images and arrays, all read into one `Photo`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array, Size, fit_within, resized, size_of, size_with_area
from sceneparse.photo import jpeg
from sceneparse.photo.exif import exif_focals, heif_intrinsics
from sceneparse.photo.opening import exif_of, open_image, orientation_of, read_bytes, upright
from sceneparse.photo.panorama import is_panorama
from sceneparse.photo.pixel_limit import MAX_PIXELS, check_pixel_count
from sceneparse.photo.pixels import from_array, in_srgb, resizable

ImageInput = PathLike | bytes | IO[bytes] | Image.Image | Array

WORKING_PIXELS = 512 * 384
_DRAFTED_PIXELS = 5_000_000  # a smaller JPEG decodes quickly in full, and then equals its array exactly
MIN_SIDE, MAX_ASPECT = 16, 8


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright photo. A file stays compressed until its full size is asked for."""

    size: Size
    working: Array = field(repr=False)  # every stage sees this copy, so none depends on the photo's size
    source: bytes | Array = field(repr=False)
    exif_focals: tuple[float, ...] = ()  # pixels; what its tags may mean
    stated_K: Array | None = None  # a HEIC's own

    def pixels(self, longest: int | None = None) -> Array:
        """RGB, shrunk so that no side exceeds `longest`."""
        size = fit_within(self.size, longest or max(self.size))
        if isinstance(self.source, bytes):
            return _upright(open_image(self.source), size)
        return resized(self.source, size)

    def __getstate__(self) -> dict[str, Any]:
        """Without the file's metadata, which can say where the photo was taken."""
        source = self.source
        if isinstance(source, bytes):
            is_jpeg = source.startswith(jpeg.START)
            source = (
                jpeg.without_metadata(source, orientation_of(open_image(source))) if is_jpeg else self.pixels()
            )
        return vars(self) | {"source": source}


def read_photo(image: ImageInput) -> Photo:
    photo, xmp = read_picture(image)
    if is_panorama(photo.working, xmp):
        raise InputError(f"{name_of(image)}: this is a 360-degree panorama, which `parse_room` takes by itself")
    return photo


def read_picture(image: ImageInput) -> tuple[Photo, str]:
    """A photo or a panorama, and its XMP."""
    with naming(image):
        source: bytes | Array
        if isinstance(image, np.ndarray | Image.Image):
            opened = from_array(image) if isinstance(image, np.ndarray) else image
            _check_size(opened.size)
            opened.load()  # so that the caller's JPEG is not shrunk by a draft
            exif, size = exif_of(opened), _upright_size(opened)
            source = _upright(opened, size)
            working = working_copy(source, size)
        else:
            source = read_bytes(image)
            opened = open_image(source)
            _check_size(opened.size)
            exif, size = exif_of(opened), _upright_size(opened)
            working = _upright(opened, size_with_area(size, WORKING_PIXELS))
        xmp = opened.info.get("xmp") or ""
        photo = Photo(size, working, source, exif_focals(exif, size), heif_intrinsics(opened.info, size))
        return photo, xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)


def working_copy(pixels: Array, size: Size) -> Array:
    """RGB `pixels` of a photo of `size`, shrunk just as a file of them would be."""
    return _upright(Image.fromarray(pixels), size_with_area(size, WORKING_PIXELS))


def portable(source: Any) -> Any:
    """A copy that can be sent to another process. What cannot be read stays, and fails there."""
    with suppress(Exception):
        if isinstance(source, np.ndarray | list):
            return source.copy()
        if isinstance(source, str | os.PathLike):
            return str(Path(source).absolute())  # a worker has its own current folder
        if isinstance(source, Image.Image):
            return source.copy()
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
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name_of(image, otherwise)}: it has more pixels than Pillow's own limit allows in this format "
            f"(PIL.Image.MAX_IMAGE_PIXELS); a JPEG, HEIC or PNG may have {MAX_PIXELS:,}"
        ) from error
    except Exception as error:  # decoders raise all kinds on damaged files
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{name_of(image, otherwise)}: {cause}") from error


def _check_size(size: Size) -> None:
    shape = f"it is {size[0]}x{size[1]} pixels"
    if min(size) < MIN_SIDE:
        raise ValueError(f"{shape}; each side must be at least {MIN_SIDE}")
    check_pixel_count(size)
    if max(size) > MAX_ASPECT * min(size):
        raise ValueError(f"{shape}, a strip or panorama more than {MAX_ASPECT} times as long as it is wide")


def _upright_size(image: Image.Image) -> Size:
    return (image.height, image.width) if orientation_of(image) > 4 else image.size


def _upright(image: Image.Image, size: Size) -> Array:
    """A large JPEG that is not loaded yet is decoded no larger than it has to be."""
    orientation = orientation_of(image)
    if image.width * image.height > _DRAFTED_PIXELS:
        image.draft(None, (size[1], size[0]) if orientation > 4 else size)
    profile, image = image.info.get("icc_profile"), upright(resizable(image), orientation)
    # Other images are halved as often as a JPEG's draft is, so that the same pixels give the same result.
    if (excess := min(image.width // size[0], image.height // size[1])) >= 2:
        image = image.reduce(2 ** (excess.bit_length() - 1))
    pixels = in_srgb(image, profile)
    return pixels if size_of(pixels) == size else resized(pixels, size)
