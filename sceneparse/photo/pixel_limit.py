"""This package's limit on a picture's pixels, in place of Pillow's.

Pillow has one limit for the whole program, which is below a phone's 200 megapixels, and its readers check it
as they read a header. To raise it, even briefly, would lower the guard of other threads. So its check is
diverted, for the calling thread alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from PIL import Image

from sceneparse.core.geometry import Size

MAX_PIXELS = 250_000_000
_OURS = ContextVar("ours", default=False)
_pillows_check = Image._decompression_bomb_check


def check_pixel_count(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, more than {MAX_PIXELS:,} pixels")


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    before = _OURS.set(True)
    try:
        yield
    finally:
        _OURS.reset(before)


def _check(size: Size, **options: bool) -> None:
    check_pixel_count(size) if _OURS.get() else _pillows_check(size, **options)


Image._decompression_bomb_check = _check
