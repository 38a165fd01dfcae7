"""A first plane for each region, from the evidence inside it alone."""

from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array, dot, means_by_label, sums_by_label, unit
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.candidates import FREE

_MOSTLY_MEASURED, _WELL_MEASURED = 0.25, 0.02  # of a region; of the photo
_SENSOR_NOISE = (0.03, 0.015, 0.008)  # relative to depth, in each round of fitting


@dataclass(frozen=True, eq=False)
class Planes:
    """One row for each label of `labels`, a map of the size of the `CompleteEvidence`."""

    labels: Array
    p: Array  # 1 / depth = p . ray
    planar: Array
    snapped: Array  # whether the normal is exactly a room axis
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
    def shares(self) -> Array:
        return np.bincount(self.labels.ravel()) / self.labels.size

    def means(self, values: Array) -> Array:
        return means_by_label(self.labels, values, len(self))


def fit_planes(labels: Array, axes: Array, planar: Array, on_axis_only: Array, maps: CompleteEvidence) -> Planes:
    """A sensor overrules a region's axis, unless it is `on_axis_only`."""
    count, towards = len(axes), unit(means_by_label(labels, maps.rays, len(axes)))
    on_axis = -maps.axes[axes] * np.copysign(1, dot(maps.axes[axes], towards))[:, None]
    normals = _median_normals(labels, maps.normals, 1 / maps.uncertainty.clip(1), count)
    normals = unit(normals - towards * (dot(normals, towards) + 0.02).clip(0)[:, None] - 1e-9 * towards)
    seen = np.bincount(labels.ravel(), maps.measured.ravel() > 0)
    measured = seen > np.minimum(_MOSTLY_MEASURED * np.bincount(labels.ravel()), _WELL_MEASURED * labels.size)
    snapped = (axes != FREE) & (on_axis_only | ~measured)
    normals = np.where(snapped[:, None], on_axis, normals)
    filled_in = measured[labels] & (maps.measured == 0)
    offsets = _medians(np.where(filled_in, count, labels), -dot(normals[labels], maps.rays) * maps.depth)[:count]
    p = -normals / np.maximum(offsets, 0.01 * means_by_label(labels, maps.depth, count)[:, 0])[:, None]
    if measured.any():
        p = np.where((measured & planar & ~snapped)[:, None], _through_measurements(labels, p, maps), p)
    return Planes(labels, p, planar, snapped, measured)


def _median_normals(labels: Array, normals: Array, trust: Array, count: int) -> Array:
    """Steps toward each label's geometric median, which a rim of other normals does not move."""
    medians = unit(sums_by_label(labels, normals * trust[..., None], count))
    labels, normals, trust = labels[::2, ::2], normals[::2, ::2], trust[::2, ::2]
    for _ in range(3):
        weights = trust / np.sqrt((1 - dot(medians[labels], normals)).clip(0) + 1e-4)
        # A label too thin for the sample keeps its mean.
        medians = unit(sums_by_label(labels, normals * weights[..., None], count) + 1e-6 * medians)
    return medians


def _medians(labels: Array, values: Array) -> Array:
    counts = np.bincount(labels.ravel())
    low, span = values.min(), np.ptp(values) * 2 + 1e-6
    ordered = np.sort(labels.ravel() + (values.ravel().astype(float) - low) / span)
    return ordered[counts.cumsum() - (counts + 1) // 2] % 1 * span + low


def _through_measurements(labels: Array, p: Array, maps: CompleteEvidence) -> Array:
    """Robust least squares on the measured points. A thin strip, which fixes no tilt, keeps that of `p`."""
    seen = maps.measured > 0
    labels, points = labels[seen], (maps.rays * maps.depth[..., None])[seen].astype(float)
    for noise in _SENSOR_NOISE:
        misses = 1 - dot(points, p[labels])
        weighted = points / (1 + (misses / noise) ** 2)[:, None] ** 2
        moments = sums_by_label(labels, weighted[:, :, None] * points[:, None], len(p)).reshape(-1, 3, 3)
        moments += np.eye(3) * (1e-6 * np.trace(moments, axis1=1, axis2=2) + 1e-9)[:, None, None]
        p = (
            p
            + np.linalg.solve(moments, sums_by_label(labels, weighted * misses[:, None], len(p))[..., None])[
                ..., 0
            ]
        )
    return p
