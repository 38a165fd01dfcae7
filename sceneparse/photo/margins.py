"""Finds the plain bars of any one colour around a picture, as in a screenshot or a letterboxed video frame."""

import numpy as np

from sceneparse.core.geometry import Array, size_of
from sceneparse.photo.reading import MIN_SIDE, Photo

Box = tuple[int, int, int, int]  # left, top, right, bottom; the last two are one past the picture

_THINNEST = 0.025  # of the photo's side; a thinner rim misleads nothing
_NOISE = 10  # grey levels that compression adds to a plain bar
_FLAT = 1  # the same, away from its edge
_BLOCK = 16  # pixels over which a JPEG smears colour
_EXACT_SIDE = 4096


def picture_box(photo: Photo) -> Box:
    """The part of the photo that is not margin."""
    whole = (0, 0, *photo.size)
    if _box_in(photo.working) == (0, 0, *size_of(photo.working)):
        return whole
    pixels = photo.pixels(_EXACT_SIDE)
    scale = np.tile(np.divide(photo.size, size_of(pixels)), 2)
    left, top, right, bottom = np.rint(_box_in(pixels) * scale).astype(int).tolist()
    return (left, top, right, bottom) if min(right - left, bottom - top) >= MIN_SIDE else whole


def _box_in(pixels: Array) -> Box:
    top, bottom = _picture_rows(pixels)
    left, right = _picture_rows(pixels[top:bottom].swapaxes(0, 1))
    if right - left < pixels.shape[1]:  # a narrow picture's top and bottom show only between its side bars
        first, last = _picture_rows(pixels[:, left:right])
        top, bottom = max(top, first), min(bottom, last)
    return left, top, right, bottom


def _picture_rows(pixels: Array) -> tuple[int, int]:
    rows = pixels[:, :: max(1, pixels.shape[1] // 200)]
    (top, top_step), (bottom, bottom_step) = _bar(rows), _bar(rows[::-1])
    # A burnt-out ceiling or a black floor ends gradually, and a bar all at once. But a picture that is itself
    # white or black along one bar hides its step, and then the twin bar on the other side vouches for it.
    twins = abs(top - bottom) <= 0.02 * len(rows) and top_step + bottom_step > 0.5
    top, bottom = (depth if twins or step > 0.6 else 0 for depth, step in ((top, top_step), (bottom, bottom_step)))
    return (top, len(rows) - bottom) if top + bottom < 0.9 * len(rows) else (0, len(rows))


def _bar(rows: Array) -> tuple[int, float]:
    """How many of the first rows are a bar, and the share of the next row that differs from it."""
    least = max(2, round(_THINNEST * len(rows)))
    colour = np.median(rows[:2], (0, 1))
    # A painted wall or ceiling can have any other colour too, but light never falls on it so evenly.
    black_or_white = not 48 < colour.mean() < 235 and np.ptp(colour) <= 12
    noise = _NOISE if black_or_white else _FLAT
    if _differs(rows[:least], colour, noise).mean() > 0.25:
        return 0, 0
    busy = _differs(rows, colour, _NOISE).mean(1)
    # The picture is the longest run of rows that are not plain. A clock or buttons may lie in the bar before it.
    starts, ends = np.flatnonzero(np.diff(busy > 0.02, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts):
        return 0, 0
    start = int(starts[(ends - starts).argmax()])
    if start < least or busy[:start].mean() > 0.1 or (busy[:start] > 0.02).mean() > 0.5:
        return 0, 0
    if _differs(rows[: max(least, start - _BLOCK)], colour, noise).mean() > 0.25:
        return 0, 0
    # A JPEG rings for up to one block before the step.
    start += int(np.diff(np.abs(rows[start - 1 : start + 8] - colour).mean((1, 2))).argmax())
    before, after = rows[[max(start - 2, 0), min(start + 1, len(rows) - 1)]]
    return start, float(_differs(after, before, _NOISE).mean())


def _differs(pixels: Array, colour: Array, levels: float) -> Array:
    apart = np.abs(pixels.astype(np.int16) - colour.astype(np.int16)) > levels
    return apart[..., 0] | apart[..., 1] | apart[..., 2]
