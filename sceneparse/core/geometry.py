"""Pinhole geometry on whole arrays. Pixel centres are at integer (column, row)."""

from collections.abc import Iterable
from functools import reduce
from math import prod
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Array = NDArray[Any]
Size = tuple[int, int]  # width, height


def unit(vectors: Array) -> Array:
    """Vectors along the last axis, scaled to length one. Zero stays zero."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-12)[..., None]


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def largest(values: Array) -> Array:
    """`values.max(-1)`, which NumPy itself computes slowly when that axis is short."""
    return reduce(np.maximum, np.moveaxis(values, -1, 0))


def degrees_between(a: Array, b: Array) -> Array:
    """The angle between unit vectors."""
    return np.degrees(np.arccos(dot(a, b).clip(-1, 1)))


def size_of(array: Array) -> Size:
    return array.shape[1], array.shape[0]


def fit_within(size: Size, longest: int) -> Size:
    """`size`, shrunk if need be so that no side exceeds `longest`."""
    scale = min(1.0, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def size_with_area(size: Size, area: float) -> Size:
    """The size of the same shape that has about `area` pixels."""
    scale = (area / (size[0] * size[1])) ** 0.5
    return max(2, round(size[0] * scale)), max(2, round(size[1] * scale))


def resized(array: Array, size: Size) -> Array:
    """An image or map at another size: averaged when shrinking, interpolated when growing."""
    if size_of(array) == size:
        return array
    ratio = array.shape[1] / size[0]
    if array.ndim == 3 and array.shape[2] > 4:  # OpenCV averages at most four channels at once
        if ratio > 2.5:
            return np.dstack([resized(array[..., i : i + 4], size) for i in range(0, array.shape[2], 4)])
        ratio = 1  # up to there, interpolation is as good
    result = cv2.resize(array, size, interpolation=cv2.INTER_AREA if ratio > 1 else cv2.INTER_LINEAR)
    return result.reshape(size[1], size[0], *array.shape[2:])  # OpenCV drops the axis of a lone channel


def resized_labels(labels: Array, size: Size) -> Array:
    """The label under the centre of each pixel of another size."""
    columns, rows = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(size_of(labels), size, strict=True)
    )
    return labels.take(rows, 0).take(columns, 1)


def scaling(old: Size, new: Size) -> Array:
    """The 3x3 map from the pixels of an image to those of its resized copy."""
    x, y = new[0] / old[0], new[1] / old[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def homogeneous(points: ArrayLike) -> Array:
    points = np.asarray(points, float)
    return np.concatenate([points, np.ones((*points.shape[:-1], 1))], -1)


def transformed(homography: Array, points: ArrayLike) -> Array:
    return project(homography, homogeneous(points))


def project(K: Array, points: Array) -> Array:
    """The pixels of 3D points in the camera frame."""
    image = points @ K.T
    return image[..., :2] / image[..., 2:]


def rays_through(K: Array, pixels: ArrayLike) -> Array:
    """The ray of each pixel, with z = 1."""
    return homogeneous(pixels) @ np.linalg.inv(K).T


def pixel_rays(K: Array, size: Size) -> Array:
    """(height, width, 3) float32: the ray of every pixel, with z = 1."""
    inverse = np.linalg.inv(K).astype(np.float32)
    columns, rows = (np.arange(n, dtype=np.float32) for n in size)
    return cv2.merge([(columns * across + offset) + rows[:, None] * down for across, down, offset in inverse])


def clipped(points: Array, sides: Iterable[Array]) -> Array:
    """The part of a convex polygon, in homogeneous coordinates, where `point . side >= 0` for every side."""
    for side in sides:
        values, following = points @ side, np.roll(points, -1, 0)
        ahead = np.roll(values, -1)
        crosses = (values >= 0) != (ahead >= 0)
        cuts = points + (following - points) * (values / np.where(crosses, values - ahead, 1))[:, None]
        points = np.stack([points, cuts], 1)[np.stack([values >= 0, crosses], 1)]
    return points


def centred_intrinsics(focal: float, size: Size) -> Array:
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def focal_for_fov(degrees: float, width: float) -> float:
    return float(width / 2 / np.tan(np.radians(degrees) / 2))


def sums_by_label(labels: Array, values: Array, count: int) -> Array:
    """(count, channels): the sum of `values` over the pixels of each label."""
    flat = labels.ravel()
    columns = values.reshape(flat.size, -1 if flat.size else prod(values.shape[labels.ndim :]))
    if columns.shape[1] < 4:
        return np.stack([np.bincount(flat, column, count) for column in columns.T], -1)
    if int(count) * flat.size < 20_000:  # making a sparse matrix would take longer than this
        return (np.arange(count)[:, None] == flat).astype(np.result_type(columns, np.float32)) @ columns
    ones = np.ones(flat.size, np.result_type(columns, np.float32))
    return sparse.csc_array((ones, flat, np.arange(flat.size + 1)), (count, flat.size)) @ columns


def means_by_label(labels: Array, values: Array, count: int) -> Array:
    return sums_by_label(labels, values, count) / np.bincount(labels.ravel(), minlength=count).clip(1)[:, None]


def sampled(array: Array, points: Array) -> Array:
    """The value of the pixel nearest to each point (column, row); the edge's for points outside."""
    pixels = np.minimum(
        np.maximum(np.rint(points[..., :2]).astype(int), 0), (array.shape[1] - 1, array.shape[0] - 1)
    )
    return array[pixels[..., 1], pixels[..., 0]]


def even_span(values: Array) -> tuple[float, float]:
    """The ends of an even spread, from percentiles that a stray fringe does not move."""
    low, high = np.percentile(values, [3, 97])
    return low - (high - low) * 3 / 94, high + (high - low) * 3 / 94
