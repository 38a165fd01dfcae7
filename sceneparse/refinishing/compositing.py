"""Lays lit finishes over the photo at its full size, a block at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.core.geometry import Array, Size, size_of
from sceneparse.core.records import Camera
from sceneparse.masks.enlarging import Block, enlarged_part
from sceneparse.refinishing.colour import encoded, linear, luminance
from sceneparse.refinishing.finishes import Finish
from sceneparse.refinishing.lighting import Light
from sceneparse.refinishing.tiling import tiled

_BLOCK_ROWS, _BLOCK_COLUMNS = 96, 320
_MOST_THREADS = 4
_RAY_STEP = 8  # pixels between the rays that a lens is asked for
_RELIEF = 0.25, 1.4  # the least and the most that fine detail multiplies the light by
_SHEEN = 0.035  # paint mirrors this share of a lamp's light, whatever its own colour


@dataclass(frozen=True)
class Coat:
    """One finish on one part of the photo.

    Attributes:
        mask: float32, at the photo's size.
        planes: 3x3 maps from a ray to homogeneous metres, for each plane that a texture lies on.
        plane_map: small, each pixel's index into `planes`.
    """

    finish: Finish
    light: Light
    mask: Array
    planes: Sequence[Array]
    plane_map: Array


def composited(photo: Array, camera: Camera, coats: Sequence[Coat]) -> Array:
    """A copy of the photo. No pixel changes where all the masks are 0."""
    result, (width, height) = photo.copy(), size_of(photo)
    lit = [(coat, _lighting(coat)) for coat in coats]

    def draw(top: int, left: int) -> None:
        block = np.s_[top : min(top + _BLOCK_ROWS, height), left : min(left + _BLOCK_COLUMNS, width)]
        if present := [(coat, maps) for coat, maps in lit if cv2.hasNonZero(coat.mask[block])]:
            result[block] = _block(photo[block], block, camera, present)

    with ThreadPoolExecutor(min(cv2.getNumThreads(), _MOST_THREADS)) as pool:
        list(pool.map(draw, *np.mgrid[:height:_BLOCK_ROWS, :width:_BLOCK_COLUMNS].reshape(2, -1).tolist()))
    return result


def _lighting(coat: Coat) -> tuple[Array, Array, Array]:
    """Small maps: what multiplies the finish, or for a plain one the lit finish; relief; and the old colours."""
    light, colour = coat.light, coat.finish.mean
    # The camera would have rolled off the highlights of a pale finish, and not clipped them.
    excess, headroom = np.maximum(light.strength - 1, 0), 1.05 / max(float(colour.max()), 1e-3) - 1
    strength = np.minimum(light.strength, 1) + excess / (1 + excess / headroom)
    gain = light.tint * strength[..., None]
    if coat.finish.is_plain:
        gain = gain * colour + light.tint * (_SHEEN * excess.clip(0, 6))[..., None]
    return gain, cv2.merge([light.relief / (luminance(light.old) + 0.004), light.relief]), light.old


def _block(pixels: Array, block: Block, camera: Camera, coats: Sequence[tuple[Coat, tuple[Array, ...]]]) -> Array:
    before, size = linear(pixels), size_of(coats[0][0].mask)
    new, cover = np.zeros_like(before), np.zeros(before.shape[:2], np.float32)
    shade = luminance(before) + np.float32(0.004)
    for coat, (gain, relief, _) in coats:
        colours, mask = enlarged_part(gain, size, block), coat.mask[block]
        if not coat.finish.is_plain:
            colours *= _texture(coat, block, _rays(camera, block), size)
        per_shade, share = cv2.split(enlarged_part(relief, size, block))
        new += colours * _rgb(mask * (shade * per_shade + 1 - share).clip(*_RELIEF))
        cover += mask
    # A pixel on an outline is part old finish and part something else. Only the first part is replaced.
    rim = np.divmod(np.flatnonzero((cover > 0) & (cover < 0.995)), size_of(cover)[0])
    if len(rim[0]):
        old = sum(
            enlarged_part(maps[2], size, block, cv2.INTER_NEAREST)[rim] * coat.mask[block][rim][:, None]
            for coat, maps in coats
        )
        rest = 1 - cover[rim][:, None]
        new[rim] += np.clip(before[rim] - old, rest * before[rim] / 2, rest * np.minimum(2 * before[rim], 1))
    if cover.max() > 1.005:
        new /= _rgb(np.maximum(cover, 1))
    return cv2.copyTo(encoded(new), (cover > 0).view(np.uint8), pixels.copy())


def _texture(coat: Coat, block: Block, rays: Array, size: Size) -> Array:
    shown = coat.mask[block] > 0
    if len(coat.planes) == 1:
        return tiled(coat.finish, coat.planes[0], rays, shown)
    planes, colours = enlarged_part(coat.plane_map, size, block, cv2.INTER_NEAREST), np.zeros_like(rays)
    for number in np.flatnonzero(np.bincount(planes[shown])).tolist():
        own = shown & (planes == number)
        cv2.copyTo(tiled(coat.finish, coat.planes[number], rays, own), own.view(np.uint8), colours)
    return colours


def _rays(camera: Camera, block: Block) -> Array:
    """(height, width, 3) float32. A lens model is too slow to ask about every pixel."""
    rows, columns = (np.arange(s.start - (_RAY_STEP + 1) / 2, s.stop + 2 * _RAY_STEP, _RAY_STEP) for s in block)
    lattice = camera.rays(np.dstack(np.meshgrid(columns, rows))).astype(np.float32)
    rays = cv2.resize(lattice, None, fx=_RAY_STEP, fy=_RAY_STEP)
    return rays[tuple(slice(_RAY_STEP, _RAY_STEP + s.stop - s.start) for s in block)]


def _rgb(values: Array) -> Array:
    """NumPy broadcasts slowly along so short an axis."""
    return cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)
