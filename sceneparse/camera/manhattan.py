"""Three orthogonal directions, and the lens, that best explain line segments and normals together.

Normals choose among frames and lines refine them. Several starts are improved at once by robust
Gauss-Newton steps; a hypothesis is a rotation, a change of focal length and a shift of the
principal point.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.segments import lengths_of, misalignment
from sceneparse.core.geometry import Array, unit

_ANNEALING = (6, 5, 4, 3, 2.4, 1.9, 1.5, 1.2, 1, 1, 1)
_STEP = 1e-4
_NUDGES = Rotation.from_rotvec(np.vstack([np.zeros(3), _STEP * np.eye(3), np.zeros((2, 3))])).as_matrix()
_LENS_NUDGES = np.vstack([np.zeros((4, 2)), _STEP * np.eye(2)])
END_POINT_PIXELS, LINE_RADIANS = 0.5, 0.012
NORMAL_RADIANS, NORMAL_VOTES = 0.12, 60.0
OUTLIER = 0.15


@dataclass(frozen=True)
class Observations:
    segments: Array
    normals: Array  # (n, 3) samples
    weights: Array  # of the normals; they sum to at most 1


@dataclass(frozen=True)
class Fit:
    axes: Array  # one to a row, in no particular order
    K: Array
    score: float


def starting_frames(seen: Observations, count: int) -> Array:
    """(count, 3, 3) distinct frames that many normals agree with."""
    normals = seen.normals
    popularity = np.exp(((normals @ normals.T) ** 2 - 1) / 0.03) @ seen.weights
    peaks: list[Array] = []
    for _ in range(3):
        peaks.append(normals[popularity.argmax()])
        popularity = popularity * (np.abs(normals @ peaks[-1]) < 0.85)
    angles = np.linspace(0, np.pi / 2, 15, endpoint=False)[:, None]
    frames = []
    for peak in peaks:
        first = unit(np.cross(peak, np.eye(3)[np.abs(peak).argmin()]))
        second = np.cos(angles) * first + np.sin(angles) * np.cross(peak, first)
        frames.append(np.stack([np.broadcast_to(peak, second.shape), second, np.cross(peak, second)], 1))
    candidates = np.concatenate(frames)
    scores = np.exp((((candidates @ normals.T) ** 2).max(1) - 1) / 0.05) @ seen.weights
    chosen = []
    for _ in range(count):
        chosen.append(candidates[scores.argmax()])
        scores = np.where(
            np.abs(candidates @ chosen[-1].T).max(1).min(1) > np.cos(np.radians(9)), scores - 9, scores
        )
    return np.array(chosen)


def best_fit(seen: Observations, frames: Array, K: Array, lens: Array, lens_spread: tuple[float, float]) -> Fit:
    """Refines each frame with its lens, and returns the best.

    A lens is a log zoom of `K` and a vertical shift of its principal point in focal lengths.
    `lens_spread` is their deviation under the prior; tiny values hold them at zero.
    """
    lengths = lengths_of(seen.segments)
    line_spread = np.hypot(2 * END_POINT_PIXELS / lengths, LINE_RADIANS)
    line_votes = np.sqrt(lengths / 30)
    stiffness = np.concatenate([np.zeros(3), 1 / np.square(lens_spread)])
    each = np.arange(len(frames))[:, None]

    for blur in _ANNEALING:
        nudged = frames[:, None] @ _NUDGES
        points = nudged @ _intrinsics(K, lens[:, None] + _LENS_NUDGES).swapaxes(-1, -2)
        sines = misalignment(seen.segments, points) / (line_spread * blur)
        line_errors = sines[each, :, np.abs(sines[:, 0]).argmin(1), np.arange(len(lengths))]
        line_fits = np.exp(-0.5 * line_errors[..., 0] ** 2)

        cosines = (nudged @ seen.normals.T).transpose(0, 3, 2, 1) / (NORMAL_RADIANS * blur**0.3)
        off_axis = np.abs(cosines[..., 0]) < np.abs(cosines[..., 0]).max(-1, keepdims=True)
        normal_fits = np.exp(-0.5 * (cosines[..., 0] ** 2 * off_axis).sum(-1))
        normal_pulls = (NORMAL_VOTES * seen.weights * normal_fits / (normal_fits + OUTLIER))[..., None] * off_axis

        errors = np.concatenate([line_errors, cosines.reshape(len(frames), -1, 6)], 1)
        pulls = np.hstack([line_votes * line_fits / (line_fits + OUTLIER), normal_pulls.reshape(len(frames), -1)])
        slopes = (errors[..., 1:] - errors[..., :1]) / _STEP
        weighted = (slopes * pulls[..., None]).swapaxes(1, 2)
        gradient = weighted @ errors[..., :1] + (stiffness * np.pad(lens, ((0, 0), (3, 0))))[..., None]
        step = -np.linalg.solve(weighted @ slopes + np.diag(stiffness + 1), gradient)[..., 0].clip(-0.25, 0.25)
        frames, lens = frames @ Rotation.from_rotvec(step[:, :3]).as_matrix(), lens + step[:, 3:]

    scores = (
        np.log1p(line_fits / OUTLIER) @ line_votes + NORMAL_VOTES * np.log1p(normal_fits / OUTLIER) @ seen.weights
    )
    scores -= 0.5 * lens**2 @ stiffness[3:]
    best = scores.argmax()
    return Fit(frames[best], _intrinsics(K, lens[best]), float(scores[best]))


def _intrinsics(K: Array, lens: Array) -> Array:
    changed = np.broadcast_to(K, (*lens.shape[:-1], 3, 3)).copy()
    changed[..., :2, :2] *= np.exp(lens[..., 0])[..., None, None]
    changed[..., 1, 2] += lens[..., 1] * K[1, 1]
    return changed
