"""Pencils of rays, as angles around a room axis. A vanishing point at infinity is no special case."""

import numpy as np

from sceneparse.core.geometry import Array, largest, rays_through
from sceneparse.core.settings import Settings
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.lines import Lines

_CHOICES = 9  # places that a ray may take within its share of the sweep


def angles_around(directions: Array, axis: int) -> Array:
    """The angle of room-frame directions about `axis`, from the next axis toward the one after."""
    return np.arctan2(directions[..., (axis + 2) % 3], directions[..., (axis + 1) % 3])


def pencils_of(maps: CompleteEvidence, lines: Lines, settings: Settings) -> list[Array]:
    return [_pencil(maps, lines, axis, settings.interior_rays, settings.exterior_rays) for axis in range(3)]


def _pencil(maps: CompleteEvidence, lines: Lines, axis: int, interior_rays: int, exterior_rays: int) -> Array:
    """Ascending angles from -pi to pi.

    Rays sweep the photo about evenly, each moved onto the strongest line near it. The quarter turns
    are vanishing lines, where a plane's visible side flips, so they are always rays.
    """
    K = maps.intrinsics(lines.size)
    vanishing_points = maps.axes @ K.T
    x, y, w = vanishing_points[axis] * np.copysign(1, vanishing_points[axis, 2])
    interior = 0 <= x < w * lines.size[0] and 0 <= y < w * lines.size[1]
    count = interior_rays if interior else exterior_rays

    angles = angles_around(maps.directions, axis)
    middle = angles[angles.shape[0] // 2, angles.shape[1] // 2]
    turns = _wrapped(angles - middle)
    margin = np.ptp(turns) / min(maps.size) / 2
    sweep = (-np.pi, np.pi) if interior else (turns.min() - margin, turns.max() + margin)
    along = lines.axes == axis
    line_turns = _wrapped(angles_around(rays_through(K, lines.ends[along].mean(1)) @ maps.axes.T, axis) - middle)
    bins = (count - 1) * _CHOICES
    strength, edges = np.histogram(line_turns, bins, sweep, weights=lines.lengths[along])
    ridges = np.histogram(turns, bins, sweep, weights=largest(maps.edges) ** 2)[0]
    strength = strength + 5 * np.convolve(ridges, [0.25, 0.5, 0.25], "same")
    centred = np.hanning(_CHOICES + 2)[1:-1] ** 0.5
    best = ((strength.reshape(-1, _CHOICES) + 1) * centred).argmax(1) + np.arange(0, bins, _CHOICES)
    rays = _wrapped(np.r_[(edges[best] + edges[best + 1]) / 2, sweep] + middle)
    quarters = np.linspace(-np.pi, np.pi, 5)
    return np.union1d(rays[np.abs(rays[:, None] - quarters).min(1) > 1e-3].round(9), quarters)


def ray_lines(pencils: list[Array], axes: Array, K: Array) -> Array:
    """(n, 3): the rays of all three pencils as lines (a, b, c) of an image, with a**2 + b**2 = 1."""
    planes = [
        np.outer(np.cos(angles), axes[(axis + 2) % 3]) - np.outer(np.sin(angles), axes[(axis + 1) % 3])
        for axis, angles in enumerate(pencils)
    ]
    lines = np.concatenate(planes) @ np.linalg.inv(K)
    return lines / np.hypot(*lines[:, :2].T).clip(1e-12)[:, None]


def _wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi
