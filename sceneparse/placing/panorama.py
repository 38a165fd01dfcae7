"""Cuts an equirectangular panorama into upright pinhole views on the room's own axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.segments import detect_segments
from sceneparse.core.geometry import (
    Array,
    Size,
    centred_intrinsics,
    fit_within,
    pixel_rays,
    rays_through,
    resized,
    size_of,
)
from sceneparse.photo import Photo
from sceneparse.photo.margins import picture_box
from sceneparse.photo.panorama import gpano_numbers
from sceneparse.placing.lines import UP, poles_of, support, upright_axes

# The views that are parsed, in degrees: yaw to the right of a wall's normal, pitch upward, width and height.
VIEWS = [(yaw, 0, 90, 116) for yaw in range(0, 360, 60)]

_LINE_VIEWS = [(yaw, 0, 90, 110) for yaw in range(0, 360, 90)]
_LINE_FOCAL, _FOCAL, _WIDEST = 160, 300, 2560  # pixels
_SMALLEST_PART = 0.15  # of a view, where the panorama is cropped
_USUAL_DROP = 0.6  # radians
_FEW_LINES = 1.5  # radians in all; with fewer, the tags' level stands


@dataclass(frozen=True, eq=False)
class View:
    image: Array
    K: Array
    rotation: Array  # from its camera frame to the panorama's


@dataclass(frozen=True, eq=False)
class Cut:
    views: list[View]
    axes: Array  # the room's right, down and ahead in the panorama's camera frame, one to a row
    by_lines: bool  # if not, only down is known


@dataclass(frozen=True, eq=False)
class Sphere:
    """A panorama's pixels, and the longitude and latitude of their top left corner, both growing with them."""

    pixels: Array
    corner: Array
    span: Array  # radians across and down

    @property
    def is_closed(self) -> bool:
        return bool(self.span[0] > 1.99 * np.pi)

    def views(self, table: list[tuple[int, int, int, int]], axes: Array, focal: float) -> Iterator[View]:
        """Each is cut down to what the panorama covers."""
        for yaw, pitch, *angles in table:
            width, height = np.rint(2 * focal * np.tan(np.radians(angles) / 2)).astype(int).tolist()
            K = centred_intrinsics(focal, (width, height))
            rotation = axes.T @ Rotation.from_euler("YX", [yaw, pitch], degrees=True).as_matrix()
            columns, rows = self._places(cv2.transform(pixel_rays(K, (width, height)), rotation))
            covered = (rows > -1) & (rows < len(self.pixels))
            if not self.is_closed:
                covered &= columns < self.pixels.shape[1]
            box = _largest_box(covered)
            if covered[box].size > _SMALLEST_PART * covered.size:
                K[:2, 2] -= box[1].start, box[0].start
                border = cv2.BORDER_WRAP if self.is_closed else cv2.BORDER_REPLICATE
                rows = rows[box].clip(0, len(self.pixels) - 1)  # only columns go round
                yield View(cv2.remap(self.pixels, columns[box], rows, cv2.INTER_LINEAR, None, border), K, rotation)

    def _places(self, rays: Array) -> tuple[Array, Array]:
        x, y, z = cv2.split(rays)
        (left, top), (across, down) = self.corner.tolist(), (size_of(self.pixels) / self.span).tolist()
        longitudes = np.arctan2(x, z) - left
        longitudes[longitudes < 0] += 2 * np.pi
        return longitudes * across - 0.5, (np.arctan2(y, cv2.magnitude(x, z)) - top) * down - 0.5


def room_views(photo: Photo, xmp: str, up: Array | None) -> Cut:
    """`up` is roughly known, in place of the tags'."""
    tags = gpano_numbers(xmp)
    sphere, horizon_known = _sphere(photo, tags)
    up = _tagged_up(tags) if up is None else up
    level = Rotation.align_vectors(up, UP)[0].as_matrix().T
    small = replace(sphere, pixels=resized(sphere.pixels, fit_within(size_of(sphere.pixels), _WIDEST // 2)))
    arcs = np.concatenate([np.zeros((0, 2, 3)), *map(_arcs, small.views(_LINE_VIEWS, level, _LINE_FOCAL))])
    axes = level
    if by_lines := bool(poles_of(arcs)[1].sum() > _FEW_LINES):
        axes = upright_axes(arcs, up)
        if not horizon_known:
            drop = _horizon_drop(arcs, axes, (np.pi - sphere.span[1]) / 2)
            sphere = replace(sphere, corner=sphere.corner + np.array([0, drop]))
            axes = upright_axes(_lowered(arcs, drop), up)
    return Cut(list(sphere.views(VIEWS, axes, _FOCAL)), axes, by_lines)


def _sphere(photo: Photo, tags: dict[str, float]) -> tuple[Sphere, bool]:
    """Without the plain bands that fill missing poles; and whether the horizon's row is known."""
    corner, span = _tagged_crop(tags, photo.size) or (None, None)
    known = span is not None or photo.size[0] < 2.02 * photo.size[1]
    if corner is None or span is None:
        span = 2 * np.pi * np.array([1, min(photo.size[1] / photo.size[0], 0.5)])
        corner = -span / 2
    pixels = photo.pixels(_WIDEST)
    _, top, _, bottom = np.rint(np.multiply(picture_box(photo), len(pixels) / photo.size[1])).astype(int)
    row = span[1] / len(pixels)
    corner, span = corner + np.array([0, top * row]), np.array([span[0], (bottom - top) * row])
    return Sphere(pixels[top:bottom], corner, span), known


def _tagged_crop(tags: dict[str, float], size: Size) -> tuple[Array, Array] | None:
    """Its corner and span. Resizing leaves the tags valid, but those of another crop are ignored."""
    names = "FullPanoWidth", "CroppedAreaImageWidth", "CroppedAreaImageHeight", "CroppedAreaLeft", "CroppedAreaTop"
    full, width, height, left, top = (tags.get(f"{name}Pixels", 0) for name in names)
    if not (0 < width <= full and height > 0 and abs(width / height * size[1] / size[0] - 1) < 0.02):
        return None
    pixel = 2 * np.pi / full
    corner = np.array([left - full / 2, top - tags.get("FullPanoHeightPixels", full / 2) / 2])
    return corner * pixel, np.array([width, height]) * pixel


def _tagged_up(tags: dict[str, float]) -> Array:
    pitch, roll = (np.radians(tags.get(f"Pose{angle}Degrees", 0)) for angle in ("Pitch", "Roll"))
    return np.array([-np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch), np.sin(pitch)])


def _arcs(view: View) -> Array:
    return rays_through(view.K, detect_segments(view.image)) @ view.rotation.T


def _horizon_drop(arcs: Array, axes: Array, most: float) -> float:
    """How much lower than assumed an untagged strip lies: lines are straight only under the right horizon."""
    drops = np.radians(np.arange(-int(np.degrees(most)), np.degrees(most) + 0.01))
    votes = np.array([support(_lowered(arcs, drop), axes) for drop in drops])
    return float(drops[(votes * np.exp(-0.5 * (drops / _USUAL_DROP) ** 2)).argmax()])


def _lowered(rays: Array, drop: float) -> Array:
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.stack([x, np.hypot(x, z) * np.tan(np.arctan2(y, np.hypot(x, z)) + drop), z], -1)


def _largest_box(covered: Array) -> tuple[slice, slice]:
    """The rows and columns of a large upright rectangle that is all covered."""
    columns = _longest_run(covered.mean(0) > 0.5 * covered.mean(0).max())
    return _longest_run(np.count_nonzero(~covered[:, columns], axis=1) == 0), columns


def _longest_run(flags: Array) -> slice:
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    return slice(*max(zip(starts, ends, strict=True), key=lambda run: run[1] - run[0], default=(0, 0)))
