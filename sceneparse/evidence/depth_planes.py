"""Connected planar patches of a depth map, by greedy hypothesis growing."""

import cv2
import numpy as np

from sceneparse.core.geometry import Array, dot, pixel_rays, size_of

SMALLEST_SHARE = 0.003
_MIN_COSINE = np.cos(np.radians(30))
_SEEDS = 400
_REFITS = 3


def tolerance(depth: Array) -> Array:
    """Metres off a plane that a consumer sensor's noise explains."""
    return depth * (0.011 + 0.004 * np.minimum(depth, 8))


def fit_plane(points: Array) -> Array:
    """`p` with `p . X = 1`, which makes `1 / depth = p . ray`."""
    points = points.astype(float)
    return np.linalg.solve(points.T @ points + 1e-9 * np.eye(3), points.sum(0)).astype(np.float32)


def planes_from_depth(depth: Array, normals: Array, valid: Array, K: Array) -> tuple[Array, Array]:
    """A plane number for each pixel, or -1, and each plane's `p`. Larger planes tend to come first."""
    points = pixel_rays(K, size_of(depth)) * depth[..., None]
    step = max(1, round((depth.size / 19200) ** 0.5))
    coarse, planes = _grow_planes(*(array[::step, ::step].copy() for array in (points, normals, valid)))
    cores = coarse.repeat(step, 0).repeat(step, 1)[: depth.shape[0], : depth.shape[1]]
    # Normals are blurred at folds, so cores stop short of them; depth alone closes the gap.
    reach = np.ones((2 * max(2, round(K[0, 0] * 0.02)) + 1,) * 2, np.uint8)
    labels, best = np.full(depth.shape, -1), np.full(depth.shape, 0.035, np.float32)
    for number, plane in enumerate(planes):
        near = np.nonzero(cv2.dilate((cores == number).view(np.uint8), reach).view(bool) & valid)
        error = np.abs(points[near] @ plane - 1)
        error = np.where(cores[near] == number, error.clip(max=0.034), error)
        wins = error < best[near]
        won = near[0][wins], near[1][wins]
        labels[won], best[won] = number, error[wins]
    return labels, planes


def _grow_planes(points: Array, normals: Array, free: Array) -> tuple[Array, Array]:
    slack = tolerance(points[..., 2])

    def inliers(planes: Array, where: tuple[slice, ...] = ()) -> Array:
        length = np.linalg.norm(planes, axis=-1)
        close = np.abs(points[where] @ planes.T - 1) < slack[where][..., None] * length
        return close & (normals[where] @ planes.T < -_MIN_COSINE * length)

    def grow(plane: Array) -> Array:
        patch = free
        for _ in range(_REFITS + 1):
            patch = _largest_component(inliers(plane[None])[..., 0] & free)
            if patch.sum() < 10:
                break
            plane = fit_plane(points[patch])
        return patch

    stride = max(1, round((free.size / _SEEDS) ** 0.5))
    seeds = np.s_[stride // 2 :: stride, stride // 2 :: stride]
    guesses = (normals[seeds] / dot(normals[seeds], points[seeds]).clip(max=-1e-3)[..., None]).reshape(-1, 3)
    voters = np.s_[::2, ::2]
    votes = inliers(guesses, voters).reshape(-1, len(guesses)).astype(np.float32)
    untried = np.ones(len(guesses), bool)
    labels, smallest = np.full(free.shape, -1), max(10, SMALLEST_SHARE * free.size)
    planes: list[Array] = []
    for _ in range(100):
        untried &= free[seeds].ravel()
        support = free[voters].ravel().astype(np.float32) @ votes * untried
        best = support.argmax()
        if 4 * support[best] < smallest:
            break
        untried[best] = False
        if (patch := grow(guesses[best])).sum() >= smallest:
            labels[patch] = len(planes)
            free &= ~patch
            planes.append(fit_plane(points[patch]))
    return labels, np.array(planes, np.float32).reshape(-1, 3)


def _largest_component(mask: Array) -> Array:
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, parts = cv2.connectedComponents(solid, connectivity=4)
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax() if count > 1 else solid.view(bool)
