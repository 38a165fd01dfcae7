"""How close normals and regions are to a frame's reference."""

import numpy as np

from sceneparse.core.geometry import Array, degrees_between, resized_labels, size_of, unit
from sceneparse.learn.reference import Reference

_SIZEABLE = 0.01


def sizeable_planes(reference: Reference) -> Array:
    """The reference's plane numbers, with -1 too for those under 1 % of the frame."""
    shares = np.bincount(reference.planes.ravel() + 1) / reference.planes.size
    return np.where(shares[reference.planes + 1] >= _SIZEABLE, reference.planes, -1)


def normal_errors(normals: Array, reference: Reference) -> Array:
    """Degrees, at the reference's size."""
    return degrees_between(unit(resized_labels(normals, size_of(reference.valid))), unit(reference.normals))


def statistics(errors: Array) -> dict[str, float]:
    """The six figures of the paper's tables."""
    errors = errors.astype(float)
    summary = {"mean": errors.mean(), "median": np.median(errors), "RMSE": np.sqrt((errors**2).mean())}
    return summary | {f"% within {limit:g}": 100 * (errors < limit).mean() for limit in (11.25, 22.5, 30)}


def covering(labels: Array, reference: Reference) -> float:
    """Each plane's best IoU with a region, and each region's with a plane, averaged by area. NaN with no plane."""
    planes = sizeable_planes(reference)
    if planes.max() < 0:
        return np.nan
    labels = resized_labels(labels, size_of(planes))
    shared = np.zeros((planes.max() + 1, labels.max() + 1))
    np.add.at(shared, (planes[planes >= 0], labels[planes >= 0]), 1)
    of_plane, of_region = shared.sum(1, keepdims=True), shared.sum(0, keepdims=True)
    iou = shared / (of_plane + of_region - shared).clip(1)
    best = (iou.max(1, keepdims=True) + iou.max(0, keepdims=True)) / 2
    return float((best * shared).sum() / shared.sum())
