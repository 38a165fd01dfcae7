"""Cuts an equirectangular panorama into upright pinhole views on the room's own axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.segments import detect_segments
from sceneparse.core.geometry import Array, Size, centred_intrinsics, pixel_rays, rays_through, size_of
from sceneparse.photo import Photo
from sceneparse.photo.margins import picture_box
from sceneparse.photo.panorama import gpano_numbers
from sceneparse.placing.lines import UP, poles_of, support, upright_axes

# The views that are parsed, in degrees: yaw to the right of a wall's normal, pitch upward, width and height.
VIEWS = [(yaw, 0, 90, 116) for yaw in range(0, 360, 60)]

_LINE_VIEWS = [(yaw, 0, 90, 110) for yaw in range(0, 360, 90)]
_LINE_FOCAL, _LEAST_FOCAL, _WIDEST = 180, 240, 3072  # pixels
_SMALLEST_PART = 0.15  # of a view, where the panorama is cropped
_FEW_LINES = 1.5  # radians in all; with fewer, the tags' level stands


@dataclass(frozen=True, eq=False)
class View:
    image: Array
    K: Array
    rotation: Array  # from its camera frame to the panorama's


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
            shares = self._shares(pixel_rays(K, (width, height)) @ rotation.T.astype(np.float32))
            covered = (np.abs(shares - 0.5) <= (0.501 if self.is_closed else 0.5, 0.501)).all(-1)
            rows, columns = _largest_box(covered)
            if covered[rows, columns].size > _SMALLEST_PART * covered.size:
                K[:2, 2] -= columns.start, rows.start
                yield View(self._sampled(shares[rows, columns]), K, rotation)

    def _shares(self, rays: Array) -> Array:
        x, y, z = np.moveaxis(rays, -1, 0)
        (left, top), (across, down) = self.corner.tolist(), self.span.tolist()
        return np.dstack(
            [(np.arctan2(x, z) - left) % (2 * np.pi) / across, (np.arctan2(y, np.hypot(x, z)) - top) / down]
        )

    def _sampled(self, shares: Array) -> Array:
        places = (shares * np.array(size_of(self.pixels), np.float32) - 0.5).astype(np.float32)
        places[..., 1] = places[..., 1].clip(1, len(self.pixels) - 2)  # only columns go round
        border = cv2.BORDER_WRAP if self.is_closed else cv2.BORDER_REPLICATE
        return cv2.remap(self.pixels, places, None, cv2.INTER_CUBIC, borderMode=border)


def room_views(photo: Photo, xmp: str, up: Array | None) -> tuple[Array, list[View]]:
    """The room's right, down and ahead in the panorama's camera frame, one to a row, and the views."""
    tags = gpano_numbers(xmp)
    sphere, horizon_known = _sphere(photo, tags)
    up = _tagged_up(tags) if up is None else up
    level = Rotation.align_vectors(up, UP)[0].as_matrix().T
    small = replace(sphere, pixels=_at_focal(sphere, _LINE_FOCAL))
    arcs = np.concatenate([np.zeros((0, 2, 3)), *map(_arcs, small.views(_LINE_VIEWS, level, _LINE_FOCAL))])
    axes = level
    if poles_of(arcs)[1].sum() > _FEW_LINES:
        axes = upright_axes(arcs, up)
        if not horizon_known:
            drop = _horizon_drop(arcs, axes, (np.pi - sphere.span[1]) / 2)
            sphere = replace(sphere, corner=sphere.corner + np.array([0, drop]))
            axes = upright_axes(_lowered(arcs, drop), up)
    return axes, list(sphere.views(VIEWS, axes, max(sphere.pixels.shape[1] / sphere.span[0], _LEAST_FOCAL)))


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


def _at_focal(sphere: Sphere, focal: float) -> Array:
    scale = min(1, 1.3 * focal * sphere.span[0] / sphere.pixels.shape[1])
    return cv2.resize(sphere.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _arcs(view: View) -> Array:
    return rays_through(view.K, detect_segments(view.image)) @ view.rotation.T


def _horizon_drop(arcs: Array, axes: Array, most: float) -> float:
    """How much lower than assumed an untagged strip lies: lines are straight only under the right horizon."""
    drops = np.arange(-most, most + 1e-6, np.radians(0.5))
    return float(max(drops, key=lambda drop: support(_lowered(arcs, drop), axes)))


def _lowered(rays: Array, drop: float) -> Array:
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.stack([x, np.hypot(x, z) * np.tan(np.arctan2(y, np.hypot(x, z)) + drop), z], -1)


def _largest_box(covered: Array) -> tuple[slice, slice]:
    """The rows and columns of a large upright rectangle that is all covered."""
    columns = _longest_run(covered.mean(0) > 0.5 * covered.mean(0).max())
    return _longest_run(covered[:, columns].all(1)), columns


def _longest_run(flags: Array) -> slice:
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    return slice(*max(zip(starts, ends, strict=True), key=lambda run: run[1] - run[0], default=(0, 0)))
