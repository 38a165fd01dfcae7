"""Triangles of one finish, and the simple solids that rooms are built from. Metres, y up, fronts toward +z."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.finishes import Finish

Span = tuple[float, float]
_BOX = np.array([[0, 1, 3], [0, 3, 2], [4, 6, 7], [4, 7, 5], [0, 4, 5], [0, 5, 1],
                 [2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 5, 7], [1, 7, 3]])  # fmt: skip


@dataclass(frozen=True)
class Part:
    """Triangles that share a finish. Both sides of each are alike."""

    triangles: Array  # (n, 3, 3)
    finish: Finish
    normals: Array | None = None  # (n, 3, 3), where the surface is smooth
    uv: Array | None = None  # (n, 3, 2)

    def moved(self, pose: Array) -> "Part":
        """This part under a 4x4 affine map."""
        linear = pose[:3, :3]
        triangles = (self.triangles.reshape(-1, 3) @ linear.T + pose[:3, 3]).reshape(-1, 3, 3)
        if self.normals is None:
            return replace(self, triangles=triangles)
        normals = (self.normals.reshape(-1, 3) @ np.linalg.inv(linear)).reshape(-1, 3, 3)
        return replace(self, triangles=triangles, normals=normals)


def at(x: float = 0, y: float = 0, z: float = 0, yaw: float = 0, pitch: float = 0) -> Array:
    """The 4x4 pose that tips about x by `pitch`, turns about y by `yaw` (radians), and then shifts."""
    c, s, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
    return np.array([[c, s * sp, s * cp, x], [0, cp, -sp, y], [-s, c * sp, c * cp, z], [0, 0, 0, 1]])


def bounds(parts: Sequence[Part]) -> tuple[Array, Array]:
    """The lowest and the highest corner of the box around `parts`."""
    points = np.concatenate([part.triangles.reshape(-1, 3) for part in parts]).T.copy()
    return points.min(1), points.max(1)


def unit(vectors: Array) -> Array:
    """`vectors` (..., 3) at length one; zeros stay zero."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-30)[..., None]


def area_vectors(triangles: Array) -> Array:
    """The normal of each triangle (n, 3), as long as its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def box(xs: Span, ys: Span, zs: Span, finish: Finish) -> Part:
    """A box between the given limits."""
    return Part(np.array([(x, y, z) for x in xs for y in ys for z in zs], float)[_BOX], finish)


def frame(xs: Span, ys: Span, zs: Span, width: float, finish: Finish, bottom: bool = True) -> list[Part]:
    """Bars of `width` just inside the rectangle `xs` by `ys`."""
    inner = (xs[0] + width, xs[1] - width)
    bars = [((xs[0], inner[0]), ys), ((inner[1], xs[1]), ys), (inner, (ys[1] - width, ys[1]))]
    return [box(x, y, zs, finish) for x, y in bars + [(inner, (ys[0], ys[0] + width))] * bottom]


def filled(outline: shapely.Geometry, finish: Finish) -> Part:
    """A polygon, holes and all, in the plane z = 0."""
    corners = shapely.get_coordinates(shapely.constrained_delaunay_triangles(outline)).reshape(-1, 4, 2)
    return Part(np.pad(corners[:, :3], ((0, 0), (0, 0), (0, 1))), finish)


def sheet(points: Array, finish: Finish) -> Part:
    """The smooth surface through a grid of points (rows, columns, 3)."""
    normals = unit(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    index = np.arange(points[..., 0].size).reshape(points.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    return Part(points.reshape(-1, 3)[faces], finish, normals.reshape(-1, 3)[faces])


def turned(profile: Sequence[Span], finish: Finish) -> Part:
    """A profile of (radius, height) pairs, turned about y."""
    radius, height = np.array(profile).T[..., None]
    angle = np.linspace(0, 2 * np.pi, 25)
    return sheet(np.stack([radius * np.cos(angle), height + 0 * angle, radius * np.sin(angle)], -1), finish)


def cushion(size: tuple[float, float, float], finish: Finish, roundness: float = 0.4) -> Part:
    """A superellipsoid about the origin: a box at `roundness` 0, an ellipsoid at 1."""
    latitude, longitude = np.meshgrid(np.linspace(-np.pi / 2, np.pi / 2, 14), np.linspace(0, 2 * np.pi, 29) + 0.11)
    ring = np.cos(latitude)
    sphere = np.stack([ring * np.cos(longitude), np.sin(latitude), ring * np.sin(longitude)], -1)
    power, half = np.full(3, roundness), np.array(size) / 2
    power[half.argmin()] = min(1, 2.5 * roundness)
    return sheet(np.sign(sphere) * np.abs(sphere) ** power * half, finish)
