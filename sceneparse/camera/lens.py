"""The intrinsics of a photo that comes without them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.intrinsics import acceptable
from sceneparse.camera.manhattan import FIXED, Fit, Observations, best_fit, fit_axes, starting_frames
from sceneparse.core.geometry import Array, Size

FOCAL_SPREAD = 0.04
SHIFT_SPREAD, SHIFT_GAIN = 0.1, 6.0
STALE_GAIN = 12.0
_ZOOMS = np.log([0.5, 0.7, 1, 1.4])


@dataclass(frozen=True, eq=False)
class Lens:
    K: Array
    source: str
    error: float = 0.0  # expected, of the focal length's logarithm
    doubts: tuple[str, ...] = ()


def choose_lens(seen: Observations, guess: Array, tags: Sequence[Array], size: Size, may_shift: bool) -> Lens:
    estimate = fit_lens(seen, guess, may_shift)
    for K in tags:
        if not _contradicts(seen, estimate, K):
            return Lens(K, "exif", 0.03)
    return Lens(acceptable(estimate.K, size), "estimated", 0.07)


def fit_lens(seen: Observations, guess: Array, may_shift: bool = True) -> Fit:
    """`guess` stands wherever the lines say little, as in the one-point perspective of a corridor."""
    frames = starting_frames(seen, guess, 2)
    lenses = np.tile(np.outer(_ZOOMS, [1, 0, 0]), (len(frames), 1))
    centred = best_fit(seen, frames.repeat(len(_ZOOMS), 0), guess, lenses, (FOCAL_SPREAD, FIXED, FIXED))
    # Straightened verticals stay parallel although the horizon is off the middle of the photo.
    pitch, zoom = _pitch(centred), centred.K[0, 0] / guess[0, 0]
    if not may_shift or not np.radians(2) < abs(pitch) < np.radians(25):
        return centred
    levelled = Rotation.from_rotvec([-pitch, 0, 0]).apply(centred.axes)
    lens = np.array([[np.log(zoom), 0, -np.tan(pitch) * zoom]])
    shifted = best_fit(seen, levelled[None], guess, lens, (FOCAL_SPREAD, FIXED, SHIFT_SPREAD))
    better = abs(_pitch(shifted)) < np.radians(1.5) and shifted.score > centred.score + SHIFT_GAIN
    return shifted if better else centred


def _pitch(fit: Fit) -> float:
    """Radians below the horizon."""
    _, y, z = fit.axes[np.abs(fit.axes[:, 1]).argmax()]
    return float(np.arctan(z / y))


def _contradicts(seen: Observations, estimate: Fit, K: Array) -> bool:
    """Whether the picture rules out `K`, as it does when a crop kept its EXIF tags."""
    differs = abs(np.log(estimate.K[0, 0] / K[0, 0])) > 0.2 or abs(estimate.K[1, 2] - K[1, 2]) > 0.05 * K[1, 1]
    return differs and estimate.score > fit_axes(seen, K).score + STALE_GAIN
