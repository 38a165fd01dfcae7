"""Pencils of rays, as angles around a room axis. A vanishing point at infinity is no special case."""

import numpy as np

from sceneparse.camera.segments import axis_of, lengths_of
from sceneparse.core.geometry import Array, largest, rays_through
from sceneparse.evidence.view import View

_CHOICES = 9  # places that a ray may take within its share of the sweep


def angles_around(directions: Array, axis: int) -> Array:
    """The angle of room-frame directions about `axis`, from the next axis toward the one after."""
    return np.arctan2(directions[..., (axis + 2) % 3], directions[..., (axis + 1) % 3])


def pencil(view: View, axis: int) -> Array:
    """Ascending angles from -pi to pi.

    Rays sweep the photo about evenly, each moved onto the strongest line near it. The quarter turns
    are vanishing lines, where a plane's visible side flips, so they are always rays.
    """
    K = view.intrinsics(view.working_size)
    vanishing_points = view.vanishing_points
    x, y, w = vanishing_points[axis] * np.copysign(1, vanishing_points[axis, 2])
    interior = 0 <= x < w * view.working_size[0] and 0 <= y < w * view.working_size[1]
    count = view.settings.interior_rays if interior else view.settings.exterior_rays

    angles = angles_around(view.directions, axis)
    middle = angles[angles.shape[0] // 2, angles.shape[1] // 2]
    turns = _wrapped(angles - middle)
    margin = np.ptp(turns) / min(view.size) / 2
    sweep = (-np.pi, np.pi) if interior else (turns.min() - margin, turns.max() + margin)
    along = view.segments[axis_of(view.segments, vanishing_points) == axis]
    line_turns = _wrapped(angles_around(rays_through(K, along.mean(1)) @ view.camera.axes.T, axis) - middle)
    bins = (count - 1) * _CHOICES
    strength, edges = np.histogram(line_turns, bins, sweep, weights=lengths_of(along))
    if view.maps.edges is not None:
        ridges = np.histogram(turns, bins, sweep, weights=largest(view.maps.edges) ** 2)[0]
        strength = strength + 5 * np.convolve(ridges, [0.25, 0.5, 0.25], "same")
    centred = np.hanning(_CHOICES + 2)[1:-1] ** 0.5
    best = ((strength.reshape(-1, _CHOICES) + 1) * centred).argmax(1) + np.arange(0, bins, _CHOICES)
    rays = _wrapped(np.r_[(edges[best] + edges[best + 1]) / 2, sweep] + middle)
    quarters = np.linspace(-np.pi, np.pi, 5)
    return np.union1d(rays[np.abs(rays[:, None] - quarters).min(1) > 1e-3].round(9), quarters)


def _wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi
