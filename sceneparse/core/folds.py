"""Where two planes can meet, and the dictionary of valid arrangements as a formula."""

import numpy as np

from sceneparse.core.geometry import Array, dot

_ALONG = 0.25  # the sine between a piece of border and a fold, past which the piece hardly counts


def is_concave(first: Array, second: Array, ray: Array, step: Array) -> Array:
    """Whether two planes with these normals, meeting on `ray`, form a concave fold.

    `step` is the change of ray from the first plane's side toward the second's. The fold is concave
    when, past it, the second plane is nearer than the first would have been. The normals' signs do
    not matter, and any frame will do.
    """
    a, b = dot(first, ray), dot(second, ray)
    return (dot(second, step) * a - dot(first, step) * b) * a * b > 0


def fold_stretches(pairs: Array, normals: Array, rays: Array, weights: Array) -> tuple[Array, Array]:
    """Where along their border pairs of planes most likely meet, given only their normals.

    Two planes meet where `(first . ray) / (second . ray)` is the ratio of their distances. So pieces
    of border that lie on one possible fold agree on that ratio, and their weighted median is taken.

    Args:
        pairs: (n,) the pair that each piece of border belongs to; every number up to the last occurs.
        normals: (n, 2, 3) of the planes on its two sides.
        rays: (n, 2, 3) through its two ends, with z = 1.
        weights: (n,) how much each piece counts.

    Returns:
        The radians from each piece's farther end to its pair's fold, and the log of each pair's ratio.
    """
    slants = np.abs(np.einsum("nsi,nei->sne", normals, rays)).clip(1e-3)
    ratios = np.log(slants[0] / slants[1])
    middles = (slants[..., 0] + slants[..., 1]) / 2
    change = normals[:, 0, :2] / middles[0, :, None] - normals[:, 1, :2] / middles[1, :, None]
    per_radian = np.hypot(*change.T) + 1e-6
    sines = (ratios[:, 1] - ratios[:, 0]) / per_radian / (np.hypot(*(rays[:, 1, :2] - rays[:, 0, :2]).T) + 1e-9)
    weights, middle = weights / (1 + (sines / _ALONG) ** 2) ** 2 + 1e-9, (ratios[:, 0] + ratios[:, 1]) / 2
    order, totals = np.argsort(pairs * 100 + middle), np.bincount(pairs, weights)
    medians = middle[order[np.searchsorted(weights[order].cumsum(), totals.cumsum() - totals / 2)]]
    misses = np.abs(ratios - medians[pairs, None])
    return np.maximum(misses[:, 0], misses[:, 1]) / per_radian, medians
