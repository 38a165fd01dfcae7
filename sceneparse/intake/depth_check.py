"""Refuses measured depth that the photo contradicts, and names the likely mistake."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import (
    Array,
    Size,
    degrees_between,
    pixel_rays,
    resized,
    scaling,
    size_with_area,
    unit,
)
from sceneparse.core.records import Evidence

_CELLS = 40 * 30
_FEWEST = 60  # cells with a measurement, below which shapes cannot be compared
_TYPICAL_METRES = 2.6
_SCALE_SLACK, _BLIND_SLACK = 2.7, 4.5  # factors from the predicted depth, and from the typical one
_UNITS = {
    0.001: "metres that were divided by 1000 again",
    0.01: "decimetres read as millimetres",
    0.1: "centimetres read as millimetres (a depth scale of 100)",
    5: "TUM's 5000 units to a metre read as millimetres (a depth scale of 5000)",
    8: "SUN RGB-D's 8000 units to a metre read as millimetres (a depth scale of 8000)",
    10: "tenths of a millimetre read as millimetres (a depth scale of 10000)",
}
OVERRULE = "If it really is right, pass `Settings(check_inputs=False)`"
_MISTAKES: dict[str, Callable[[Array], Array]] = {
    "upside down; turn it by 180 degrees": lambda z: z[::-1, ::-1],
    "mirrored; flip it from left to right": lambda z: z[:, ::-1],
    "stored bottom row first; flip it from top to bottom": lambda z: z[::-1],
    "inverse depth or disparity; give z in metres": lambda z: 1 / z,
}
_WORST, _UNRELATED, _CLEARLY_BETTER, _GOOD = 0.62, 0.95, 0.75, 0.15
# Zooms, and shifts across in sides of the photo, that would register depth from a sensor beside the camera.
_REGISTRATIONS = (1.2, 0), (1.4, 0), (0.77, 0), (1, 0.07), (1, -0.07)


def depth_doubts(
    metres: Array, predicted: Evidence, K: Array, photo: Size, turns: int, any_scale: bool
) -> tuple[str, ...]:
    """Raises `InputError` if the room in `metres` is not the one predicted.

    A lesser misfit gives a doubt instead, since the prediction may be what is wrong.
    `K` is that of the `photo`, which has had `turns` quarter turns since the caller saw it.
    """
    size = size_with_area(photo, _CELLS)
    measured, depth = _coarse(metres, size), None if predicted.depth is None else resized(predicted.depth, size)
    doubts: tuple[str, ...] = ()
    if depth is not None and np.isfinite(measured).sum() >= _FEWEST:
        normals, rays = unit(resized(predicted.normals, size)), pixel_rays(scaling(photo, size) @ K, size)
        doubts = _doubts_of_shape(measured, partial(mismatch, depth=depth, normals=normals, rays=rays), turns)
    if not any_scale and np.isfinite(measured).any():
        _check_scale(measured, depth)
    return doubts


def _doubts_of_shape(measured: Array, misfit: Callable[[Array], float], turns: int) -> tuple[str, ...]:
    if (own := misfit(measured)) < _GOOD:
        return ()
    others = {cure: misfit(np.rot90(mend(np.rot90(measured, -turns)), turns)) for cure, mend in _MISTAKES.items()}
    cure = min(others, key=others.__getitem__)
    if others[cure] < min(_CLEARLY_BETTER * own, own - 0.08, 0.8 * _WORST):
        raise InputError(f"depth: it does not fit the photo, and seems to be {cure}. {OVERRULE}")
    unfit = "does not fit the photo; is it another frame's, or not registered?"
    if own > _UNRELATED:
        raise InputError(f"depth: it {unfit} {OVERRULE}")
    moved = (np.rot90(_moved(np.rot90(measured, -turns), *change), turns) for change in _REGISTRATIONS)
    if any(np.isfinite(other).sum() >= _FEWEST and misfit(other) < _CLEARLY_BETTER * own for other in moved):
        return ("The depth fits the photo far better when zoomed or shifted, so it seems not registered to it.",)
    return (f"The depth {unfit}",) * (own > _WORST)


def _moved(measured: Array, zoom: float, shift: float) -> Array:
    height, width = measured.shape
    affine = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, zoom)
    affine[0, 2] += shift * width
    return cv2.warpAffine(np.ascontiguousarray(measured), affine, (width, height), borderValue=(np.nan,))


def _check_scale(measured: Array, predicted: Array | None) -> None:
    """Raises `InputError` if the depth is several times too large or too small for what the photo shows."""
    ratio = float(np.nanmedian(measured / (_TYPICAL_METRES if predicted is None else predicted)))
    if abs(np.log(ratio)) > np.log(_BLIND_SLACK if predicted is None else _SCALE_SLACK):
        near = sorted(_UNITS, key=lambda factor: abs(np.log(ratio / factor)))[:2]
        likely = ", or ".join(_UNITS[factor] for factor in near if abs(np.log(ratio / factor)) < 0.7)
        raise InputError(
            f"depth: its median is {np.nanmedian(measured):.3g} m, {ratio:.2g} times what the photo suggests. "
            + f"It may be {likely}. " * bool(likely)
            + f"Give its units to read_depth or --depth-scale. {OVERRULE}"
        )


def mismatch(measured: Array, depth: Array, normals: Array, rays: Array) -> float:
    """0 for the same shape at any scale, and near 1 for unrelated ones. `measured` is NaN where missing."""
    seen = np.isfinite(measured)
    logs = [values - np.median(values) for values in (np.log(measured[seen]), np.log(depth[seen]))]
    # The floor under the spread keeps a flat wall, which has no relief to compare, from counting as unrelated.
    relief = np.abs(logs[0] - logs[1]).mean() / (0.7 * (np.abs(logs[0]).mean() + np.abs(logs[1]).mean()) + 0.05)
    down, across = np.gradient(rays * measured[..., None], axis=(0, 1))
    angles = degrees_between(unit(np.cross(down, across)), normals)
    angles = angles[np.isfinite(angles)]
    return float(relief if len(angles) < _FEWEST else (relief + np.median(angles) / 50) / 2)


def _coarse(metres: Array, size: Size) -> Array:
    """The mean of each cell's inverse depths, inverted; NaN where it has none."""
    inverse = np.divide(1, metres, out=np.zeros_like(metres), where=metres > 0)
    share = resized((metres > 0).astype(np.float32), size)
    return np.where(share > 0, share / resized(inverse, size).clip(1e-12), np.nan)
