"""The room's three axes, from segments and normals."""

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.manhattan import fit_axes, observe, starting_frames
from sceneparse.core.geometry import Array, size_with_area, unit
from sceneparse.core.records import CEILING, FLOOR, WALL, Evidence

_AGREEING = 4.0  # degrees between two verticals
_WALLS_SAY = 0.25  # over a floor's
_BENEFIT = 3.0  # of the doubt, in the units of `Fits.scores`


def room_axes(
    segments: Array, evidence: Evidence, K: Array, up: Array | None = None, frames: Array | None = None
) -> Array:
    """3x3: x, y and z in the camera frame, one to a row. z points toward the camera.

    y is `up`, if that is known. `K` is that of the image which the `segments` are in. `frames`
    are rough ones to start from.
    """
    axes = fit_axes(observe(segments, evidence.normals, evidence.uncertainty), K, up, frames)[0]
    return _ordered(axes, evidence, up)


def axes_and_tilt(
    segments: Array, evidence: Evidence, K: Array, up: Array, frames: Array | None = None
) -> tuple[Array, float]:
    """`room_axes` for a stated `up`, and the degrees between that and the picture's own vertical."""

    def tilt(axes: Array) -> float:
        return float(np.degrees(np.arccos(np.abs(axes @ up).max().clip(max=1))))

    seen = observe(segments, evidence.normals, evidence.uncertainty)
    own, score = fit_axes(seen, K, None, starting_frames(seen, K, 2) if frames is None else frames)
    if tilt(own) < _AGREEING:
        return _ordered(own, evidence, up), tilt(own)
    stated, stated_score = fit_axes(seen, K, up)
    return _ordered(stated, evidence, up), tilt(own if score > stated_score + _BENEFIT else stated)


def _ordered(axes: Array, evidence: Evidence, up: Array | None) -> Array:
    """Three directions as x, y and z."""
    maps = evidence.maps()
    coarse = Evidence(
        **{name: maps[name] for name in ("normals", "roles", "measured", "planarity") if name in maps}
    )
    evidence = coarse.resized(size_with_area(evidence.size, 80 * 60))  # a source's maps may differ in size
    upward = _upward(evidence) if up is None else up
    vertical = (np.abs(axes @ upward) - (_faced_by_walls(evidence, axes) if up is None else 0)).argmax()
    y = axes[vertical] * np.copysign(1, axes[vertical] @ upward)
    true = _measured_floor(evidence, y) if up is None else up
    level, y = Rotation.align_vectors(true, y)[0].apply(np.delete(axes, vertical, 0)), true
    # Seen from straight above, both level axes are square to the view; the photo's bottom is then the near side.
    toward = np.array([0, -0.05 * y[2], -1])
    z = level[np.abs(level @ toward).argmax()]
    z = z * np.copysign(1, z @ toward)
    return np.array([np.cross(y, z), y, z])


def _upward(evidence: Evidence) -> Array:
    """The top of the photo, unless a sure floor or ceiling says that the camera is pitched steeply."""
    upward = np.array([0, -0.03, 0])
    if evidence.roles is None:
        return upward
    sure = (evidence.roles > 0.7).astype(np.float32)
    return upward + (evidence.normals * (sure[..., FLOOR] - sure[..., CEILING])[..., None]).mean((0, 1))


def _faced_by_walls(evidence: Evidence, axes: Array) -> Array:
    """Against each axis as the vertical. A stair's risers pass for floor, and face the way that a wall does."""
    if evidence.roles is None:
        return np.zeros(3)
    return _WALLS_SAY * ((evidence.normals @ axes.T) ** 2 * (evidence.roles[..., WALL, None] > 0.7)).mean((0, 1))


def _measured_floor(evidence: Evidence, y: Array) -> Array:
    """The normal of the floor, if a sensor measured enough of one near `y`; otherwise `y`."""
    if evidence.measured is None or evidence.roles is None or evidence.planarity is None:
        return y
    floor = (evidence.roles[..., FLOOR] > 0.5) & (evidence.measured > 0.5) & (evidence.planarity > 0.8)
    floor &= evidence.normals @ y > np.cos(np.radians(10))
    return unit(np.median(evidence.normals[floor], 0).astype(float)) if floor.mean() > 0.04 else y
