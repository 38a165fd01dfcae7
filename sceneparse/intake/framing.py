"""How the picture that is parsed was cut, straightened and turned from the photo as given."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from sceneparse.core.geometry import (
    Array,
    Size,
    centred_intrinsics,
    fit_within,
    scaling,
    size_of,
    size_with_area,
    transformed,
)
from sceneparse.core.records import Camera
from sceneparse.photo.margins import Box
from sceneparse.photo.reading import WORKING_PIXELS, Photo, working_copy

_WIDEST = np.tan(np.radians(58))  # from the axis; beyond it a pinhole picture is mostly stretched rim
_LONGEST_SIDE = 1600
_QUARTER = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # what np.rot90 does to a direction


@dataclass(frozen=True, eq=False)
class Framing:
    """The map between the pixels of a photo and those of its view: the upright pinhole picture in it.

    Attributes:
        photo_size: of the photo as given.
        box: the photo without its margins.
        turns: quarter turns, as `np.rot90` counts them, that make it upright.
        lens: if the photo is bent, a camera whose `straightened` undoes that. Its focal length need not be true.
        bending: what that camera was made from, if it was estimated.
    """

    photo_size: Size
    box: Box
    turns: int = 0
    lens: Camera | None = None
    bending: float = 0.0

    @property
    def has_margins(self) -> bool:
        return self.box != (0, 0, *self.photo_size)

    @property
    def is_plain(self) -> bool:
        """Whether the view is the photo itself."""
        return not (self.has_margins or self.turns or self.lens)

    @property
    def size(self) -> Size:
        """Of the view."""
        width, height = self._window[2:]
        return (height, width) if self.turns % 2 else (width, height)

    @property
    def rotation(self) -> Array:
        """3x3, from the photo's camera frame to the view's."""
        return np.linalg.matrix_power(_QUARTER, self.turns)

    @property
    def half_diagonal(self) -> float:
        """Of the photo without its margins, in pixels."""
        left, top, right, bottom = self.box
        return float(np.hypot(right - left, bottom - top) / 2)

    def centred_intrinsics(self, focal: float) -> Array:
        """In the photo's pixels, centred between its margins."""
        left, top, right, bottom = self.box
        return centred_intrinsics(focal, (left + right, top + bottom))

    def to_view(self, pixels: Array) -> Array:
        return transformed(self._affine, self.lens.straightened(pixels) if self.lens else pixels)

    def to_photo(self, pixels: Array) -> Array:
        straight = transformed(np.linalg.inv(self._affine), pixels)
        return self.lens.bent(straight) if self.lens else straight

    def view_intrinsics(self, K: Array) -> Array:
        return self._affine @ K @ self.rotation.T

    def photo_intrinsics(self, K: Array) -> Array:
        return np.linalg.inv(self._affine) @ K @ self.rotation

    def view_of(self, photo: Photo) -> Photo:
        if self.is_plain:
            return photo
        if self.lens or self.has_margins:
            pixels = self._pixels(photo)
            working = working_copy(pixels, self.size)
        else:
            pixels = working = np.rot90(photo.working, self.turns).copy()
        return replace(photo, size=self.size, working=working, source=pixels)

    def map_in_view(self, array: Array) -> Array:
        """A map that covers the photo at any resolution, as one that covers the view. Values are not mixed."""
        if self.is_plain:
            return array
        size = size_with_area(self.size, min(array.size, 4 * WORKING_PIXELS))
        return cv2.remap(
            array, self._sources(size, size_of(array)), None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE
        )

    def _pixels(self, photo: Photo) -> Array:
        left, top, right, bottom = self.box
        pixels = photo.pixels(round(_LONGEST_SIDE * max(photo.size) / max(right - left, bottom - top)))
        if self.lens:
            sources = self._sources(fit_within(self.size, _LONGEST_SIDE), size_of(pixels))
            return cv2.remap(pixels, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        left, top, right, bottom = np.rint(self.box * np.tile(np.divide(size_of(pixels), photo.size), 2)).astype(
            int
        )
        return np.rot90(pixels[top:bottom, left:right], self.turns).copy()

    def _sources(self, view: Size, photo: Size) -> Array:
        """For each pixel of the view resized to `view`, its place in the photo resized to `photo`."""
        lattice = fit_within(view, 256)  # the map is smooth, and the lens model slow
        columns, rows = (np.linspace(0, side - 1, count) for side, count in zip(view, lattice, strict=True))
        places = transformed(scaling(view, self.size), np.dstack(np.meshgrid(columns, rows)))
        sources = transformed(scaling(self.photo_size, photo), self.to_photo(places)).astype(np.float32)
        stretch = np.eye(2, 3) * np.append(np.subtract(lattice, 1) / np.subtract(view, 1), 0)
        return cv2.warpAffine(
            sources, stretch, view, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )

    @cached_property
    def _window(self) -> tuple[int, int, int, int]:
        """Left, top, width and height of the largest rectangle that the straightened picture fills."""
        left, top, right, bottom = self.box
        if self.lens:
            across, down = np.linspace(left, right - 1, 33), np.linspace(top, bottom - 1, 33)
            sides: list[tuple[Array | int, Array | int]] = [
                (left, down),
                (across, top),
                (right - 1, down),
                (across, bottom - 1),
            ]
            edges = [self.lens.straightened(np.column_stack(np.broadcast_arrays(*side))) for side in sides]
            low, high = transformed(self.lens.K, [[-_WIDEST] * 2, [_WIDEST] * 2])
            left, top = np.ceil(np.maximum([edges[0][:, 0].max(), edges[1][:, 1].max()], low)).astype(int).tolist()
            right, bottom = np.minimum([edges[2][:, 0].min(), edges[3][:, 1].min()], high).astype(int).tolist()
        return left, top, right - left, bottom - top

    @cached_property
    def _affine(self) -> Array:
        """From the photo's straightened pixels to the view's."""
        left, top, width, height = self._window
        affine = self.rotation.copy()
        centre = [left + (width - 1) / 2, top + (height - 1) / 2]
        affine[:2, 2] = np.subtract(self.size, 1) / 2 - affine[:2, :2] @ centre
        return affine
