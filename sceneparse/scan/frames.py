"""What a scan keeps of one view: a coarse map of its surfaces, at its own scale, and a small picture."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
import shapely

from sceneparse.core.classes import CHANNEL
from sceneparse.core.dense import depth_map, label_map, ray_map
from sceneparse.core.geometry import (
    Array,
    Size,
    dot,
    fit_within,
    resized,
    scaling,
    size_of,
    size_with_area,
    sums_by_label,
    transformed,
)
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Camera, Kind, Role
from sceneparse.photo import Photo
from sceneparse.room.frame import PlanFrame
from sceneparse.room.sampling import sampled_points, view_of
from sceneparse.scan.matching import Features, features_of

ROLES = tuple(Role)
PICTURE_SIDE = 1024
_PIXELS_A_STERADIAN, _FEWEST_PIXELS, MOST_PIXELS = 5000, 80 * 60, 120 * 90
_FEATURE_PIXELS = 400 * 300
_STRAYED, _FLAT = 0.05, 0.025  # of its depth: a point off its surface, and the spread of those on a plane
_FOLD_STEP = 0.03  # radians between the samples of a fold
_AROUND = np.ones((3, 3), np.uint8)
_CAMERA_FRAME = PlanFrame(np.eye(3), np.zeros(3), np.eye(4))


@dataclass(frozen=True, eq=False)
class Frame:
    """Lengths are those of its scene, and directions are in its camera frame.

    Attributes:
        camera: in the pixels of the maps. Its pose is the scene's own guess at up and at the room's axes.
        depth, normals, classes, measured: maps, as in `Evidence`. A class counts 255ths.
        labels: each pixel's surface, which is its row in the next three.
        roles: indices into `ROLES`.
        planar, confidences: as on a `Surface`.
        folds: (n, 4) two surfaces of the empty room that meet, and x and y of a ray on their border.
        field: what it shows of the plane z = 1.
        guessed_height: of the camera, by the evidence's own depth of the floor; 0 if it shows none.
        jpeg: its picture with no metadata; empty if its scene had none.
    """

    camera: Camera
    depth: Array
    normals: Array
    classes: Array
    measured: Array
    labels: Array
    roles: Array
    planar: Array
    confidences: Array
    folds: Array
    field: shapely.Geometry
    guessed_height: float
    scale_error: float
    reliability: float
    jpeg: bytes = field(repr=False)

    @property
    def size(self) -> Size:
        return size_of(self.labels)

    @cached_property
    def is_measured(self) -> bool:
        return bool(self.measured.any())

    @cached_property
    def usual_depth(self) -> float:
        return float(np.median(self.depth.ravel()[self.weights > 0]))

    @cached_property
    def rays(self) -> Array:
        """(pixels, 3), with z = 1."""
        return self.camera.rays(np.indices(self.size).T.reshape(-1, 2)).astype(np.float32)

    @cached_property
    def points(self) -> Array:
        return self.rays * self.depth.reshape(-1, 1)

    @cached_property
    def weights(self) -> Array:
        """The steradians of each pixel; none in a margin."""
        x, y, _ = np.moveaxis(self.rays.reshape(*self.labels.shape, 3), -1, 0)
        steradians = np.abs(np.gradient(x, axis=1) * np.gradient(y, axis=0)) / (x * x + y * y + 1) ** 1.5
        return (steradians * (self.roles != ROLES.index(Role.MARGIN))[self.labels]).ravel()

    @cached_property
    def clear_depth(self) -> Array:
        """How far each pixel and its neighbours surely see. A mirror, a window or a sensor's gap says nothing."""
        unsure = self.classes[..., [CHANNEL["mirror"], CHANNEL["window"]]].max(-1) > 100
        gaps = cv2.morphologyEx((self.is_measured & ~self.measured).view(np.uint8), cv2.MORPH_OPEN, _AROUND)
        unsure |= (self.weights.reshape(unsure.shape) == 0) | gaps.view(bool)
        return cv2.erode(self.depth * ~unsure, _AROUND).ravel()

    @cached_property
    def patches(self) -> Array:
        """(surfaces, 8): the steradians of each, its mean point and normal, and the share that was measured."""
        labels, count = self.labels.ravel(), len(self.roles)
        sure = self.measured.ravel() * np.float32(0.998) + np.float32(0.002)
        weights = self.weights * sure
        products = np.einsum("ij,ik->ijk", self.points, self.points, dtype=float).reshape(-1, 9)
        columns = np.column_stack([self.points, self.normals.reshape(-1, 3), products]) * weights[:, None]
        means = sums_by_label(labels, columns, count) / np.bincount(labels, weights, count).clip(1e-12)[:, None]
        centres, normals = means[:, :3], means[:, 3:6]
        totals = np.bincount(labels, self.weights, count)
        measured = np.bincount(labels, self.weights * self.measured.ravel(), count) / totals.clip(1e-12)
        # A parse may square a plane to the room against a sensor's word, which two frames would then differ on.
        scatter = means[:, 6:].reshape(-1, 3, 3) - centres[:, None] * centres[..., None]
        spreads, axes = np.linalg.eigh(scatter)
        fitted, off_its_own = axes[..., 0], np.einsum("ni,nij,nj->n", normals, scatter, normals)
        telling = (spreads[:, 0] < 0.15 * spreads[:, 1]) | (spreads[:, 0] < 0.5 * off_its_own)
        flat = (measured > 0.3) & telling & (spreads[:, 0] < (_FLAT * centres[:, 2]) ** 2)
        normals[flat] = (fitted * -np.sign(dot(fitted, centres))[:, None])[flat]
        return np.column_stack([totals, centres, normals, measured])

    @cached_property
    def floor_height(self) -> float | None:
        """Of the camera, over the largest floor in view."""
        floors = self.patches[:, 0] * (self.roles == ROLES.index(Role.FLOOR))
        patch = self.patches[floors.argmax()]
        height = -float(patch[1:4] @ patch[4:7])
        return height if floors.max() > 0.005 and height > 0 else None

    @cached_property
    def features(self) -> Features:
        """Their pixels are those of the maps."""
        if (picture := self.picture()) is None:
            return Features(np.zeros((0, 2)), np.zeros((0, 128), np.uint8))
        size = min(size_of(picture), size_with_area(size_of(picture), _FEATURE_PIXELS))
        pixels, descriptors = features_of(resized(picture, size), 500)
        return Features(transformed(scaling(size, self.size), pixels), descriptors)

    def with_depth(self, depth: Array) -> "Frame":
        twin = replace(self, depth=depth.astype(np.float32))
        vars(twin).update(
            {name: vars(self)[name] for name in ("rays", "weights", "features") if name in vars(self)}
        )
        return twin

    def picture(self) -> Array | None:
        return cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1] if self.jpeg else None

    def pixels_of(self, points: Array) -> tuple[Array, Array]:
        """Which of (n, 3) points of its camera frame it looks at, and the (m, 2) places of those in its maps."""
        x, y, z = points.T
        left, top, right, bottom = self.field.bounds
        rows = np.flatnonzero((x > left * z) & (x < right * z) & (y > top * z) & (y < bottom * z))
        pixels = self.camera.pixels(points[rows])
        inside = (pixels.T > -0.5) & (np.array(self.size)[:, None] - 0.5 > pixels.T)
        return rows[inside[0] & inside[1]], pixels[inside[0] & inside[1]]

    def flat(self, pixels: Array) -> Array:
        """The index of the nearest pixel of the maps, row by row."""
        return np.minimum((pixels + 0.5).astype(int), np.subtract(self.size, 1)) @ (1, self.size[0])


def frame_of(parsed: Parsed, photo: Photo | None) -> Frame:
    shown, lens = view_of(parsed, _CAMERA_FRAME).field, parsed.camera
    steradians = shown.area / (1 + shown.area / np.pi)  # about
    size = size_with_area(parsed.size, np.clip(_PIXELS_A_STERADIAN * steradians, _FEWEST_PIXELS, MOST_PIXELS))
    labels = label_map(parsed, size).clip(0, len(parsed.surfaces) - 1)
    points = sampled_points(parsed, _CAMERA_FRAME, labels)
    depth, measured = points.places[:, 2].reshape(labels.shape), points.measured.reshape(labels.shape)
    if measured.any():  # along an outline, a sensor's point may belong to the surface on the other side
        own = depth_map(parsed, labels)
        strayed = _rims(labels) & (np.abs(depth - own) > _STRAYED * own) & (own > 0.02) & (own < 200)
        depth, measured = np.where(strayed, own, depth), measured & ~strayed
    return Frame(
        Camera(scaling(parsed.size, size) @ lens.K, lens.pose, lens.source, lens.distortion),
        depth.astype(np.float32),
        points.normals.reshape(*labels.shape, 3).astype(np.float16),
        np.rint(255 * points.classes.clip(0, 1)).astype(np.uint8).reshape(*labels.shape, -1),
        measured,
        labels.astype(np.int16),
        np.array([ROLES.index(surface.role) for surface in parsed.surfaces]),
        np.array([surface.planar for surface in parsed.surfaces]),
        np.array([surface.confidence for surface in parsed.surfaces]),
        _folds(parsed),
        shown,
        _guessed_height(parsed, labels),
        parsed.scale_error,
        parsed.reliability,
        b"" if photo is None else _jpeg(photo),
    )


def _rims(labels: Array) -> Array:
    return cv2.morphologyEx(labels.astype(np.int16), cv2.MORPH_GRADIENT, _AROUND) > 0


def _guessed_height(parsed: Parsed, labels: Array) -> float:
    if parsed.floor is None or parsed.evidence.depth is None or (labels == parsed.floor.id).mean() < 0.01:
        return 0.0
    drops = (
        ray_map(parsed, size_of(labels)) @ -parsed.floor.normal * resized(parsed.evidence.depth, size_of(labels))
    )
    return max(float(np.median(drops[labels == parsed.floor.id])), 0.0)


def _jpeg(photo: Photo) -> bytes:
    pixels = resized(photo.pixels(PICTURE_SIDE), fit_within(photo.size, PICTURE_SIDE))
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _folds(parsed: Parsed) -> Array:
    found, step = [np.zeros((0, 4))], _FOLD_STEP * parsed.camera.K[0, 0]
    shell = {s.id for s in parsed.surfaces if s.planar and s.role in (Role.FLOOR, Role.WALL, Role.CEILING)}
    for pair, borders in parsed.borders.items():
        for border in borders if shell.issuperset(pair) else ():
            if border.kind in (Kind.CONCAVE, Kind.CONVEX) and border.line.length > step:
                places = shapely.line_interpolate_point(border.line, np.arange(step / 2, border.line.length, step))
                rays = parsed.camera.rays(shapely.get_coordinates(places))[:, :2]
                found.append(np.column_stack([np.tile(pair, (len(rays), 1)), rays]))
    return np.vstack(found)
