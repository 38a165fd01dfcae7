"""This package's limit on a picture's pixels."""

from sceneparse.core.geometry import Size

MAX_PIXELS = 250_000_000


def check_pixel_count(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, more than {MAX_PIXELS:,} pixels")
