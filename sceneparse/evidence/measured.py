"""A sensor's depth as evidence. Predicted evidence fills its holes and still names the roles."""

from dataclasses import replace

import cv2
import numpy as np

from sceneparse.core.geometry import (
    Array,
    Size,
    dot,
    means_by_label,
    pixel_rays,
    resized,
    scaling,
    size_of,
    size_with_area,
    unit,
)
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import OCCLUDING, SAME_PLANE_DISTANCE, Evidence
from sceneparse.evidence.custom import FINEST_PIXELS
from sceneparse.evidence.depth_edges import occlusions
from sceneparse.evidence.depth_normals import normals_from_depth
from sceneparse.evidence.depth_planes import planes_from_depth

_SMALL_HOLE = 3  # pixels; the neighbours of a smaller hole know more than a prediction does
_SIZEABLE, _FLAT = 0.009, 0.8


def with_measured_depth(predicted: Evidence, metres: Array, K: Array, photo: Size) -> Evidence:
    """`metres` is 0 where missing, and `K` is that of the photo."""
    size = size_with_area(photo, FINEST_PIXELS)
    K, predicted = scaling(photo, size) @ K, predicted.resized(size)
    share = resized((metres > 0).astype(np.float32), size)
    inverse = resized(np.divide(1, metres, out=np.zeros_like(metres), where=metres > 0), size)
    seen = share > 0
    depth = nearest_filled(share / inverse.clip(1e-12), ~seen)
    known = cv2.distanceTransform((~seen).view(np.uint8), cv2.DIST_L2, 3) <= _SMALL_HOLE
    if known.mean() < 0.05:  # a few points make no surface, but they do fix the scale
        return replace(predicted, depth=_through(predicted.depth, depth, seen))
    known = cv2.erode(known.view(np.uint8), np.ones((2 * _SMALL_HOLE + 1,) * 2, np.uint8)).view(bool)

    normals = normals_from_depth(depth, K)
    planes, parameters = planes_from_depth(depth, normals, known, K)
    planes[~_believable(planes, predicted.planarity)[planes + 1]] = -1
    edges = np.zeros((*depth.shape, 3), np.float32) if predicted.edges is None else predicted.edges.copy()
    edges[known, OCCLUDING] = occlusions(depth, K)[known]
    depth = np.where(known, depth, _through(predicted.depth, depth, seen))
    normals = np.where(known[..., None], normals, predicted.normals)
    if predicted.embedding is not None and len(parameters):
        _extend_into_holes(planes, parameters, ~known, predicted.embedding, depth, pixel_rays(K, size))
    on_plane = planes >= 0
    normals[on_plane] = -unit(parameters)[planes[on_plane]]
    # Each plane gets its own corner of a lattice, far from every other and from the clutter's origin.
    codes = np.stack(np.unravel_index(np.arange(len(parameters) + 1), (3,) * 5), -1) * 2 * SAME_PLANE_DISTANCE
    embedding = codes[planes + 1].astype(np.float32)
    if predicted.embedding is not None:
        # An embedding's origin is arbitrary. A far one would make a cliff at each plane's rim, and slivers on it.
        centred = predicted.embedding - predicted.embedding.mean((0, 1))
        embedding = np.dstack([embedding, centred * ~on_plane[..., None]])
    return replace(
        predicted,
        normals=normals,
        depth=depth,
        edges=edges,
        uncertainty=np.where(known, np.where(on_plane, 2, 10), _or(predicted.uncertainty, 20)).astype(np.float32),
        planarity=np.where(known | on_plane, on_plane, _or(predicted.planarity, 0.5)).astype(np.float32),
        embedding=embedding,
        measured=share,
        seams=None,
    )


def _believable(planes: Array, planarity: Array | None) -> Array:
    """By plane number plus one. Any cushion has a small flat patch, so a small plane must also look flat."""
    shares = np.bincount(planes.ravel() + 1) / planes.size
    looks = 1 if planarity is None else means_by_label(planes + 1, planarity, len(shares))[:, 0]
    return (shares > _SIZEABLE) | (looks > _FLAT)


def _or(array: Array | None, default: float) -> Array | float:
    return default if array is None else array


def _through(predicted: Array | None, measured: Array, seen: Array) -> Array:
    """Predicted depth, rescaled smoothly so that it agrees with the measurements around it."""
    if predicted is None:
        return measured
    ratio = np.log(measured / predicted)
    overall = np.median(ratio[seen])
    small = size_with_area(size_of(seen), 1200)
    sums = resized(np.dstack([(ratio - overall).clip(-0.5, 0.5) * seen, seen]).astype(np.float32), small)
    sums = resized(cv2.GaussianBlur(sums, (0, 0), 2), size_of(seen))
    return predicted * np.exp(overall + sums[..., 0] / (sums[..., 1] + 0.02 * seen.mean()))


def _extend_into_holes(
    planes: Array, parameters: Array, holes: Array, embedding: Array, depth: Array, rays: Array
) -> None:
    """A window or a dark screen returns no depth, but the prediction knows which plane it lies on."""
    centres = means_by_label(planes + 1, embedding, len(parameters) + 1)[1:]
    points = embedding[holes]
    distances = dot(points, points)[:, None] - 2 * points @ centres.T + dot(centres, centres)
    ratios = rays[holes] @ parameters.T * depth[holes, None]
    costs = np.where(np.abs(ratios - 1) < 0.15, distances + (10 * (ratios - 1)) ** 2, np.inf)
    best, joins = costs.argmin(1), costs.min(1) < SAME_PLANE_DISTANCE**2
    planes[holes] = np.where(joins, best, -1)
    depth[holes] /= np.where(joins, ratios[np.arange(len(best)), best], 1)
