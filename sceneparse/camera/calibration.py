"""The room's axes and the camera's lens, from segments and normals."""

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.manhattan import Fit, Observations, best_fit, starting_frames
from sceneparse.core.geometry import Array, resized, size_of, size_with_area, unit
from sceneparse.core.records import CEILING, FLOOR, Evidence

_FIXED = 1e-5
FOCAL_SPREAD = 0.04
SHIFT_SPREAD, SHIFT_GAIN = 0.1, 6.0
STALE_GAIN = 12.0
_ZOOMS = np.log([0.5, 0.7, 1, 1.4])


def observe(segments: Array, normals: Array, uncertainty: Array | None) -> Observations:
    size = size_with_area(size_of(normals), 300)
    means = resized(normals, size).reshape(-1, 3)
    weights = np.linalg.norm(means, axis=-1) ** 30  # a patch of mixed normals has a short mean
    if uncertainty is not None:
        weights /= 1 + (resized(uncertainty, size).ravel() / 12) ** 2
    return Observations(segments, unit(means + 1e-9).astype(float), weights / len(weights))


def fit_axes(seen: Observations, K: Array) -> Fit:
    frames = starting_frames(seen, K, 3)
    return best_fit(seen, frames, K, np.zeros((len(frames), 2)), (_FIXED, _FIXED))


def fit_lens(seen: Observations, guess: Array) -> Fit:
    """`guess` stands wherever the lines say little, as in the one-point perspective of a corridor."""
    frames = starting_frames(seen, guess, 2)
    lenses = np.tile(np.outer(_ZOOMS, [1, 0]), (len(frames), 1))
    centred = best_fit(seen, frames.repeat(len(_ZOOMS), 0), guess, lenses, (FOCAL_SPREAD, _FIXED))
    # Straightened verticals stay parallel although the horizon is off the middle of the photo.
    pitch, zoom = _pitch(centred), centred.K[0, 0] / guess[0, 0]
    if not np.radians(2) < abs(pitch) < np.radians(25):
        return centred
    levelled = Rotation.from_rotvec([-pitch, 0, 0]).apply(centred.axes)
    lens = np.array([[np.log(zoom), -np.tan(pitch) * zoom]])
    shifted = best_fit(seen, levelled[None], guess, lens, (FOCAL_SPREAD, SHIFT_SPREAD))
    return (
        shifted
        if abs(_pitch(shifted)) < np.radians(1.5) and shifted.score > centred.score + SHIFT_GAIN
        else centred
    )


def _pitch(fit: Fit) -> float:
    """Radians below the horizon."""
    _, y, z = fit.axes[np.abs(fit.axes[:, 1]).argmax()]
    return float(np.arctan(z / y))


def contradicts(seen: Observations, estimate: Fit, K: Array) -> bool:
    """Whether the picture rules out `K`, as it does when a crop kept its EXIF tags."""
    differs = abs(np.log(estimate.K[0, 0] / K[0, 0])) > 0.2 or abs(estimate.K[1, 2] - K[1, 2]) > 0.05 * K[1, 1]
    return differs and estimate.score > fit_axes(seen, K).score + STALE_GAIN


def upward_of(evidence: Evidence) -> Array:
    """The top of the photo, unless a sure floor or ceiling says that the camera is pitched steeply."""
    upward = np.array([0, -0.03, 0])
    if evidence.roles is None:
        return upward
    sure = (evidence.roles > 0.7).astype(np.float32)
    return upward + (evidence.normals * (sure[..., FLOOR] - sure[..., CEILING])[..., None]).mean((0, 1))


def room_axes(axes: Array, upward: Array) -> Array:
    """The same three directions as rows x, y, z: y nearest to `upward`, and z toward the camera."""
    vertical = np.abs(axes @ upward).argmax()
    y = axes[vertical] * np.copysign(1, axes[vertical] @ upward)
    level = np.delete(axes, vertical, 0)
    # Seen from straight above, both level axes are square to the view; the photo's bottom is then the near side.
    toward = np.array([0, -0.05 * y[2], -1])
    z = level[np.abs(level @ toward).argmax()]
    z = z * np.copysign(1, z @ toward)
    return np.array([np.cross(y, z), y, z])
