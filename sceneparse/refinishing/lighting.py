"""The light that falls on a material, told apart from that material's own colour and pattern.

It is worked out on a small copy of the photo, in logarithms of linear light.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.core.geometry import Array, resized, size_of, size_with_area
from sceneparse.masks.voting import votes
from sceneparse.refinishing.colour import linear, luminance

LIGHT_PIXELS = 400 * 300
# Lengths are in longer sides of the photo.
_BROAD, _BROADEST = 0.03, 0.11  # the blurs that hide a faint pattern, and a chequered floor's
_BOLD = 0.12, 0.4  # the contrasts of pattern between which the first gives way to the second
_STANDS_OUT = 1.5, 3.5  # times the pattern's contrast: a shadow or a patch of sun begins to show, and shows whole
_SHADOW_REACH, _CONTACT = 0.09, (0.004, 0.009, 0.018, 0.036)
_PATTERNED = 0.018, 0.05  # the fine contrast at which a wall begins to count as papered or tiled, and fully does
_OTHER_PAINT = 0.3, 0.6  # differences of colour that lamps may cause, and that only another paint does
_TINT, _MOST_TINT = 0.6, 0.25
_BLACK = 0.004, 0.012  # added to a wall's light and to a floor's: on dark wood, gloss and noise outweigh shading
_SHOULDER = 0.55  # cameras compress highlights, so lamplight on a pale wall is brighter than it looks
_DARKEST, _DIMMEST = 0.06, 0.12  # few materials reflect less than the first, so a darker one is in the shade
_WHITE, _CLIPPED = 0.58, 0.9  # if all but lamps and windows is darker than the first, a finish is dimmed to match


@dataclass(frozen=True)
class Light:
    """Small maps that reach past the material's outline.

    Attributes:
        strength: 1 on a typical part of the material in a well-lit photo.
        tint: red, green and blue, about 1.
        old: the colours that the material has now.
        relief: 0 to 1, the share of the photo's finer detail that is light and shade, and not pattern.
    """

    strength: Array
    tint: Array
    old: Array
    relief: Array


def light_on(photo: Array, mask: Array, is_floor: bool) -> Light:
    """`photo` is 8-bit, and `mask` is the material's opacity at the same size."""
    colours = linear(photo)
    core = cv2.erode(mask, np.ones((3, 3), np.uint8)) > 0.9
    core = core if core.any() else mask >= mask.max()
    weights = core.astype(np.float32)
    old = cv2.copyTo(colours, core.view(np.uint8), _local_mean(colours, weights, 0.005, _BROAD))
    shade = luminance(old)
    level = np.log(shade / (1 - _SHOULDER * shade**2) + _BLACK[is_floor])
    chroma = np.log(old / (shade + 0.01)[..., None] + 0.25)  # a nearly empty channel is all noise
    chroma -= np.median(chroma[core][::7], 0)
    if is_floor:
        level, relief = _without_pattern(level, mask, weights), np.zeros_like(level)
        tint = _local_mean(chroma, weights, _BROADEST) / 2
    else:
        level, tint = _in_one_paint(level, cv2.GaussianBlur(chroma, (0, 0), 1.2), core)
        relief = _plainness(level, weights)
        level += (1 - relief) * (_local_mean(level, weights, _BROAD, _BROADEST) - level)
        tint = _local_mean(tint, weights, _BROAD, _BROADEST)
    strength = _exposure(luminance(colours), float(np.median(shade[core]))) * np.exp(
        level - np.median(level[core])
    )
    return Light(strength, np.exp(_TINT * tint.clip(-_MOST_TINT, _MOST_TINT)), old, relief * weights)


def _exposure(brightness: Array, typical: float) -> float:
    """The light on a typical part of the material, up to 1. `typical` is how bright that part is now."""
    white = np.percentile(np.where(brightness < _CLIPPED, brightness, 0)[::3, ::3], 94)
    return float(np.clip(min(max(white, typical) / _WHITE, typical / _DARKEST), _DIMMEST, 1))


def _without_pattern(level: Array, mask: Array, weights: Array) -> Array:
    """A pattern has one contrast all over the floor. What stands out from that is a shadow, or the sun."""
    core = weights > 0
    smooth = cv2.GaussianBlur(cv2.medianBlur(cv2.medianBlur(level, 5), 5), (0, 0), 1.2)  # grout is thin
    broadest, broad = _local_mean(smooth, weights, _BROADEST), _local_mean(smooth, weights, _BROAD, _BROADEST)
    contrast = 1.48 * float(np.median(np.abs(smooth - broad)[core])) + 0.015
    broad += _ramp(contrast, *_BOLD) * (broadest - broad)
    detail = smooth - broad
    distance = cv2.distanceTransform((mask > 0.5).view(np.uint8), cv2.DIST_L2, 3) / max(mask.shape)
    # A dark patch far from all furniture is an inlay or a stain.
    may_be_light = np.where(detail < 0, 1 - _ramp(distance, _SHADOW_REACH / 2, _SHADOW_REACH), 1)
    outstanding = _ramp(np.abs(detail) / contrast, *_STANDS_OUT) * may_be_light
    kept = detail * cv2.GaussianBlur(outstanding, (0, 0), 2)
    return broad + kept + _contact_shadows(level - broad - kept, distance, weights)


def _contact_shadows(detail: Array, distance: Array, weights: Array) -> Array:
    """Along the foot of a thing the pattern averages out, and its shadow does not."""
    shadows = np.zeros_like(detail)
    for ring in np.eye(len(_CONTACT))[:-1]:
        share = np.interp(distance, _CONTACT, ring).astype(np.float32)
        shadows += share * _local_mean(detail, share * weights, _BROAD, _BROADEST)
    return np.minimum(shadows, 0)


def _in_one_paint(level: Array, chroma: Array, core: Array) -> tuple[Array, Array]:
    """A dark red wall among white ones is not in their shade. Gives the level and the tint without such paint."""
    red, _, blue = cv2.split(chroma)
    other = _ramp(np.hypot(red, blue), *_OTHER_PAINT)
    usual, asked = level.copy(), other > 0
    if asked.any():
        usual[asked] = votes(level[asked][:, None], core[asked] + 1e-4, [10 * red[asked], 10 * blue[asked]])[:, 0]
    main = level[core & (other < 0.5)]
    difference = usual - np.median(main if len(main) else level[core])
    return level - cv2.GaussianBlur(other * difference, (0, 0), 0.7), chroma * (1 - other)[..., None]


def _plainness(level: Array, weights: Array) -> Array:
    """0 where fine detail is everywhere, as on wallpaper. A corner or a shadow's edge is only a line."""
    detail = cv2.convertScaleAbs(level - cv2.GaussianBlur(level, (0, 0), 2), alpha=1000)
    usual = cv2.medianBlur(detail, 2 * round(0.02 * max(level.shape)) + 1) / np.float32(1000)
    return 1 - _ramp(_local_mean(usual, weights, 0.01, _BROADEST), *_PATTERNED)


def _local_mean(values: Array, weights: Array, *blurs: float) -> Array:
    """The weighted mean under the first Gaussian blur. Where that finds no weight, the next one's stands in."""
    size = size_of(weights)
    stacked = cv2.merge([*(channel * weights for channel in cv2.split(values)), weights])
    *sums, found = cv2.sumElems(stacked)[: stacked.shape[2]]
    means = [np.full((1, 1), own / max(found, 1e-6), np.float32) for own in sums]
    for blur in reversed(blurs):
        shrink = max(1.0, blur * max(size) / 2)
        small = size_with_area(size, weights.size / shrink**2)
        *sums, found = cv2.split(cv2.GaussianBlur(resized(stacked, small), (0, 0), blur * max(size) / shrink))
        means = [(own + 0.002 * resized(m, small)) / (found + 0.002) for own, m in zip(sums, means, strict=True)]
    return resized(cv2.merge(means), size)


def _ramp(values: Array | float, start: float, end: float) -> Array:
    return np.clip((values - start) / (end - start), 0, 1, dtype=np.float32)
