"""A first plane for each region, from the evidence inside it alone."""

from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array, dot, means_by_label, sums_by_label, unit
from sceneparse.evidence.view import View
from sceneparse.surfaces.choice import CLUTTER, OBLIQUE

_CEILING_METRES, _TYPICAL_RANGE = 2.6, 3.5
_MOSTLY_MEASURED = 0.25


@dataclass(frozen=True, eq=False)
class Planes:
    """One row for each label of `labels`, a map of the view's size."""

    labels: Array
    classes: Array
    p: Array  # 1 / depth = p . ray
    measured: Array  # whether a sensor, not a prediction, placed it

    def __len__(self) -> int:
        return len(self.p)

    @property
    def normals(self) -> Array:
        return -unit(self.p)

    @property
    def offsets(self) -> Array:
        return 1 / np.linalg.norm(self.p, axis=-1)

    @property
    def planar(self) -> Array:
        return self.classes != CLUTTER

    @property
    def snapped(self) -> Array:
        """Whether the normal is exactly a room axis."""
        return (self.classes < OBLIQUE) & ~self.measured

    @property
    def shares(self) -> Array:
        return np.bincount(self.labels.ravel()) / self.labels.size

    def means(self, values: Array) -> Array:
        return means_by_label(self.labels, values, len(self))


def fit_planes(labels: Array, classes: Array, view: View) -> Planes:
    maps, count = view.maps, len(classes)
    rays = view.rays
    seen = np.zeros(labels.shape, np.float32) if maps.measured is None else maps.measured
    measured = means_by_label(labels, seen > 0, count)[:, 0] > _MOSTLY_MEASURED
    trust = np.ones(labels.shape) if maps.uncertainty is None else 1 / maps.uncertainty.clip(1)
    normals = _median_normals(labels, maps.normals, trust, count)
    axes = np.vstack([view.camera.axes, -view.camera.axes])
    normals = np.where(((classes < OBLIQUE) & ~measured)[:, None], axes[classes.clip(max=5)], normals)
    towards = unit(means_by_label(labels, rays, count))
    normals = unit(normals - towards * (dot(normals, towards) + 0.02).clip(0)[:, None] - 1e-9 * towards)
    depth = assumed_depth(view) if maps.depth is None else maps.depth
    offsets = medians_by_label(labels, -dot(normals[labels], rays) * depth)
    offsets = np.maximum(offsets, 0.01 * medians_by_label(labels, depth))
    return Planes(labels, classes, -normals / offsets[:, None], measured)


def _median_normals(labels: Array, normals: Array, trust: Array, count: int) -> Array:
    """Steps toward each label's geometric median, which a rim of other normals does not move."""
    medians = unit(sums_by_label(labels, normals * trust[..., None], count))
    labels, normals, trust = labels[::2, ::2], normals[::2, ::2], trust[::2, ::2]
    for _ in range(3):
        weights = trust / np.sqrt((1 - dot(medians[labels], normals)).clip(0) + 1e-4)
        # A label too thin for the sample keeps its mean.
        medians = unit(sums_by_label(labels, normals * weights[..., None], count) + 1e-6 * medians)
    return medians


def assumed_depth(view: View) -> Array:
    """With no depth evidence: a typical room around a camera at the stated height."""
    height, up = view.settings.camera_height, view.directions[..., 1]
    nearness = np.maximum(np.maximum(-up / height, up / max(_CEILING_METRES - height, 0.5)), 1 / _TYPICAL_RANGE)
    return (view.directions @ view.camera.axes[:, 2] / nearness).astype(np.float32)


def medians_by_label(labels: Array, values: Array) -> Array:
    """Every label from 0 to the largest must occur."""
    counts = np.bincount(labels.ravel())
    low, span = values.min(), np.ptp(values) * 2 + 1e-6
    ordered = np.sort(labels.ravel() + (values.ravel().astype(float) - low) / span)
    return ordered[counts.cumsum() - (counts + 1) // 2] % 1 * span + low
