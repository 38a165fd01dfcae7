"""Trim in the wall's colour, found by its shape: a band of one width along a floor, a worktop or an opening."""

from dataclasses import dataclass

import cv2
import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import Array, sampled, scaling, size_of, transformed, unit
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import OBJECT, WALL, Role, Surface
from sceneparse.masks.ruling import outward, slopes_across, spaced
from sceneparse.masks.superpixels import Superpixels

# The least and the most metres that each is wide, and the least share of trim that the evidence sees in it.
_SKIRTING, _UPSTAND, _FRAME = (0.04, 0.2, 0.03), (0.06, 0.16, 0.0), (0.035, 0.13, 0.1)
_WORKTOP = 0.7, 1.05  # metres above the floor
_WIDTHS = np.arange(0.03, 0.32, 0.004)
_SHORTEST, _NARROWEST = 24, 3.0  # pixels of the superpixels
_FAINTEST, _STANDS_OUT = 0.7, 2.0  # the slope along its far side; and that over the slope of any line further on
_ONWARD, _TILTS = np.arange(1, 500.0), np.linspace(-0.04, 0.04, 13)  # in which that side may go on
_TURN = 0.25  # metres
_GOES_ON = 0.4  # the share of its slope that it must keep


@dataclass(frozen=True)
class Trim:
    """Finds bands on the walls of one parse. Places are in the superpixels' pixels.

    Attributes:
        shares: each material's share of each pixel; `remove` changes it.
        labels: the map of surfaces, at any size.
    """

    shares: Array
    parsed: Parsed
    classes: Array
    labels: Array
    specks: Superpixels

    def remove(self, lines: list[Array]) -> None:
        """Takes from the wall each band that lies along one of its ruled lines and has a steady edge."""
        for ends in (ends for ends in lines if np.linalg.norm(ends[1] - ends[0]) >= _SHORTEST):
            wall = self.parsed.surfaces[
                np.bincount(self._under(self.labels, _along(ends) - 8 * outward(ends))).argmax()
            ]
            if wall.role != Role.WALL or (found := self._far_side(ends, wall)) is None:
                continue
            side, inward, is_frame = found
            corners = self._on(wall, self._extended(side))
            self._take(np.vstack([corners, corners[::-1] + inward]))
            for corner, other in (corners, corners[::-1]) if is_frame else ():  # a frame is a rectangle
                if (turned := self._turned(corner, unit(inward))) is not None:
                    far, width = self._on(wall, self._extended(turned)), np.linalg.norm(inward)
                    self._take(np.vstack([far, far[::-1] + unit(other - corner) * width]))

    def _far_side(self, ends: Array, wall: Surface) -> tuple[Array, Array, bool] | None:
        """Its ends; the way from there across the band, in the camera frame; and whether that is a frame."""
        camera, normal, line = self.parsed.camera, outward(ends), _along(ends)
        first, last, within = points = self._on(wall, np.array([*ends, ends.mean(0) - normal]))
        if (unit(points) @ wall.normal).max() > -0.1:
            return None
        across, up = np.cross(wall.normal, unit(last - first)), camera.axes[1]
        across *= np.sign(across @ (within - first))
        height = (first + last) @ up / 2 + camera.height / self.parsed.rescaling
        kind = _kind(self._under(self.classes, line + 3 * normal).mean(0), across @ up, height)
        points = np.array([first, last]) + _WIDTHS[:, None, None] * across
        if kind is None:
            return None
        (least, most, trim), sides = kind, self._pixels(points)
        strengths = self._strengths(sides)
        gaps = (ends - sides).mean(1) @ normal
        best = np.argmax(strengths * ((least <= _WIDTHS) & (most >= _WIDTHS) & (gaps > _NARROWEST)))
        further = strengths[gaps > gaps[best] + _NARROWEST].max(initial=0)  # as on tiles or panelling
        is_peak = best > 0 and strengths[best - 1] < strengths[best] > max(_FAINTEST, _STANDS_OUT * further)
        seen = self._under(self.classes[..., CHANNEL["trim"]], _along((ends + sides[best]) / 2)).mean()
        inward = (
            -across * _WIDTHS[best] * (1 + 2 / max(gaps[best], 1))
        )  # a little more, to leave no thread of paint
        return (sides[best], inward, kind == _FRAME) if is_peak and seen >= trim else None

    def _turned(self, corner: Array, way: Array) -> Array | None:
        """The start of the frame's next side, if the photo shows one there."""
        ends = self._pixels(corner + np.outer([0, _TURN], way))
        sides = ends + np.arange(-4, 5)[:, None, None] * outward(ends)
        strengths = self._strengths(sides)
        return sides[strengths.argmax()] if strengths.max() > _FAINTEST / 2 else None

    def _strengths(self, sides: Array) -> Array:
        """The slope of colour that each of some parallel lines has all along it."""
        slopes = slopes_across(_along(sides), outward(sides[0]), self.specks)
        return np.linalg.norm(np.median(slopes, axis=1), axis=-1)

    def _extended(self, side: Array) -> Array:
        """As far each way as its edge goes on, behind furniture too."""
        normal, run, ends = outward(side), unit(side[1] - side[0]), []
        slope = np.median(slopes_across(_along(side)[None], normal, self.specks)[0], axis=0)
        for end, way in zip(side, (-run, run), strict=True):
            places = end + _ONWARD[:, None] * (way + _TILTS[:, None, None] * normal)
            alike = (slopes_across(places, normal, self.specks) @ slope / (slope @ slope)).clip(0, 1)
            shown = sampled(self.shares[..., WALL], places + 2 * normal)
            shown *= ((places > -1) & (places < self.specks.size)).all(-1)
            support = np.cumsum((alike - _GOES_ON) * shown - 0.02, axis=1)
            ends.append(places.reshape(-1, 2)[support.argmax()])
        return np.array(ends)

    def _take(self, points: Array) -> None:
        corners = self._pixels(points).clip(-2000, 2000)
        left, top = corner = np.floor(corners.min(0) - 1).astype(int).clip(0)
        right, bottom = corners.max(0).astype(int).clip(0) + 3
        if (window := self.shares[top:bottom, left:right]).size:
            drawn = np.zeros(window.shape[:2], np.uint8)
            cv2.fillConvexPoly(drawn, np.rint((corners - corner) * 16).astype(np.int32), 255, cv2.LINE_AA, 4)
            taken = window[..., WALL] * drawn / 255
            window[..., WALL] -= taken
            window[..., OBJECT] += taken

    def _on(self, wall: Surface, places: Array) -> Array:
        """Points of the camera frame, at the scale of the parse before it was rescaled."""
        rays = self.parsed.camera.rays(transformed(scaling(self.specks.size, self.parsed.size), places))
        return rays * wall.depth_along(rays)[:, None] / self.parsed.rescaling

    def _pixels(self, points: Array) -> Array:
        pixels = self.parsed.camera.pixels(np.maximum(points, [-np.inf, -np.inf, 0.05]))
        return transformed(scaling(self.parsed.size, self.specks.size), pixels)

    def _under(self, values: Array, places: Array) -> Array:
        return sampled(values, transformed(scaling(self.specks.size, size_of(values)), places))


def _kind(classes: Array, rise: float, height: float) -> tuple[float, float, float] | None:
    """From the classes beside a line, how steeply the wall rises from it, and its height."""
    beside = dict(zip(CHANNEL, classes, strict=True))
    if rise > 0.98 and beside["floor"] + beside["rug"] + beside["trim"] * (height < 0.15) > 0.5:
        return _SKIRTING
    if rise > 0.98 and beside["cabinet"] + beside["sink"] > 0.5 and _WORKTOP[0] < height < _WORKTOP[1]:
        return _UPSTAND
    is_unframed = beside["door"] + beside["window"] > max(0.4, 2 * beside["trim"])
    return _FRAME if is_unframed and not 0.2 < abs(rise) < 0.98 else None


def _along(ends: Array) -> Array:
    """(..., places, 2) on lines of (..., 2, 2)."""
    return ends[..., :1, :] + spaced()[:, None] * (ends[..., 1:, :] - ends[..., :1, :])
