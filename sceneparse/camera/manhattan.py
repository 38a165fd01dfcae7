"""Three orthogonal directions, and the lens, that best explain line segments and normals together.

Normals choose among frames and lines refine them. Several starts are improved at once by robust
Gauss-Newton steps; a hypothesis is a rotation, a change of focal length and a shift of the
principal point.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.camera.segments import lengths_of, middles_and_headings, misalignment, sines_toward
from sceneparse.core.geometry import Array, resized, size_of, size_with_area, unit

_ANNEALING = (6, 4.2, 3, 2.1, 1.5, 1.1, 1, 1)
_STEP = 1e-4
_NUDGES = Rotation.from_rotvec(np.vstack([np.zeros(3), _STEP * np.eye(3), np.zeros((3, 3))])).as_matrix()
_LENS_NUDGES = np.vstack([np.zeros((4, 3)), _STEP * np.eye(3)])
FIXED = 1e-5  # a spread that holds its part of the lens still
END_POINT_PIXELS, LINE_RADIANS = 0.3, 0.009
NORMAL_RADIANS, NORMAL_VOTES = 0.12, 30.0
CHOOSING_VOTES = 120.0  # between frames normals count for more: the folds of a curtain can fake a vanishing point
OUTLIER = 0.25
LENS_TAIL = 0.18  # past this the prior gives way: a guessed lens is usually close, and sometimes far off
START_LINES, _LONGEST = 0.5, 150


@dataclass(frozen=True)
class Observations:
    segments: Array
    normals: Array  # (n, 3) samples
    weights: Array  # of the normals; they sum to at most 1


@dataclass(frozen=True)
class Fits:
    """Refined hypotheses, one to a row of each field."""

    axes: Array  # (n, 3, 3): directions one to a row, in no particular order
    changes: Array  # (n, 3): a log zoom, and a shift of the principal point, right and down, in focal lengths
    scores: Array  # roughly log probabilities, the lens's prior included
    covariances: Array  # (n, 3, 3) of the changes


def observe(segments: Array, normals: Array, uncertainty: Array | None) -> Observations:
    size = size_with_area(size_of(normals), 300)
    means = resized(normals, size).reshape(-1, 3)
    weights = np.linalg.norm(means, axis=-1) ** 30  # a patch of mixed normals has a short mean
    if uncertainty is not None:
        weights /= 1 + (resized(uncertainty, size).ravel() / 12) ** 2
    return Observations(segments, unit(means + 1e-9).astype(float), weights / len(weights))


def fit_axes(
    seen: Observations, K: Array, up: Array | None = None, frames: Array | None = None
) -> tuple[Array, float]:
    """The best frame for known intrinsics, and its score. The search starts from `up`, or else any `frames`."""
    frames = starting_frames(seen, K, 3, up) if frames is None or up is not None else frames
    fits = refined(seen, frames, K, np.zeros((len(frames), 3)), np.full((len(frames), 3), FIXED))
    return fits.axes[fits.scores.argmax()], float(fits.scores.max())


def starting_frames(seen: Observations, K: Array, count: int, up: Array | None = None) -> Array:
    """(count, 3, 3) distinct frames that many normals and lines agree with.

    Candidates turn about each of the commonest normals, and about the likeliest vertical; or about `up` alone.
    """
    normals, segments = seen.normals.astype(np.float32), seen.segments[:_LONGEST]
    votes = _votes(segments)

    def line_support(directions: Array, spread: float) -> Array:
        return np.exp(-0.5 * (misalignment(segments, (directions @ K.T).astype(np.float32)) / spread) ** 2)

    pitch, roll = np.meshgrid(np.radians(np.arange(-30, 31, 3)), np.radians(np.arange(-9, 10, 1.5)))
    upright = unit(np.column_stack([np.tan(roll.ravel()), np.ones(roll.size), np.tan(pitch.ravel())]))
    hubs = [upright[(line_support(upright, 0.025) @ votes).argmax()]]
    popularity = np.exp(((normals @ normals.T) ** 2 - 1) / 0.03) @ seen.weights
    for _ in range(2):
        hubs.append(normals[popularity.argmax()])
        popularity = popularity * (np.abs(normals @ hubs[-1]) < 0.85)
    angles, frames = np.linspace(0, np.pi / 2, 20, endpoint=False)[:, None], []
    for hub in hubs if up is None else [up]:
        first = unit(np.cross(hub, np.eye(3)[np.abs(hub).argmin()]))
        second = np.cos(angles) * first + np.sin(angles) * np.cross(hub, first)
        frames.append(np.stack([np.broadcast_to(hub, second.shape), second, np.cross(hub, second)], 1))
    candidates, chosen = np.concatenate(frames), []
    scores = (
        CHOOSING_VOTES
        * np.exp((((candidates.astype(np.float32) @ normals.T) ** 2).max(1) - 1) / 0.05)
        @ seen.weights
    )
    scores += START_LINES * line_support(candidates, 0.04).max(1) @ votes
    for _ in range(count):
        chosen.append(candidates[scores.argmax()])
        scores -= 1e6 * (np.abs(candidates @ chosen[-1].T).max(1).min(1) > np.cos(np.radians(9)))
    return np.array(chosen)


def _votes(segments: Array) -> Array:
    return np.sqrt(lengths_of(segments) / 30)


def refined(
    seen: Observations, frames: Array, K: Array, change: Array, spreads: Array, means: Array | float = 0.0
) -> Fits:
    """Each frame with its change of `K`, moved to the nearest best fit.

    `means` and `spreads` are each change's prior; a spread of `FIXED` holds one still.
    """
    lengths = lengths_of(seen.segments)
    line_spread = np.hypot(2 * END_POINT_PIXELS / lengths, LINE_RADIANS)
    line_votes, lines = _votes(seen.segments), middles_and_headings(seen.segments)
    stiffness = np.pad(spreads**-2.0, ((0, 0), (3, 0)))[..., None]  # no prior holds the rotation

    for blur in _ANNEALING:
        nudged, changes = frames[:, None] @ _NUDGES, change[:, None] + _LENS_NUDGES
        points, axes = nudged @ changed_lens(K, changes).swapaxes(-1, -2), nudged @ _toward_middle(changes)

        # Each segment runs to its nearest vanishing point.
        sines, x, y = sines_toward(lines, points[:, 0])
        least, spread = np.abs(sines).min(1), line_spread * blur
        line_fits = np.exp(-0.5 * (least / spread) ** 2)
        pulls = (line_votes * line_fits / (line_fits + OUTLIER) / spread**2)[:, None] * (
            np.abs(sines) == least[:, None]
        )
        squares = x * x + y * y + 1e-12
        turning = (x * lines[2] + y * lines[3]) / (squares * np.sqrt(squares))
        slopes = np.stack([y, -x, x * lines[1] - y * lines[0]], -2) * turning[:, :, None]
        by_lines = _normal_equations(points, slopes, sines, pulls)

        # Each normal is square to the two axes that it is not along.
        cosines, spread = axes[:, 0] @ seen.normals.T, NORMAL_RADIANS * blur**0.3
        squares = cosines**2
        most = squares.max(1)
        normal_fits = np.exp(-0.5 * (1 - most) / spread**2)
        pulls = NORMAL_VOTES * seen.weights * normal_fits / (normal_fits + OUTLIER) / spread**2
        by_normals = _normal_equations(axes, seen.normals.T, cosines, pulls[:, None] * (squares < most[:, None]))

        moved = np.hstack([np.zeros((len(change), 3)), change - means])[..., None]
        held = stiffness / (1 + (moved / LENS_TAIL) ** 2)
        gradient = by_lines[0] + by_normals[0] + held * moved
        curvature = by_lines[1] + by_normals[1] + np.eye(6) * (held + 1)
        step = -np.linalg.solve(curvature, gradient)[..., 0].clip(-0.25, 0.25)
        frames, change = frames @ Rotation.from_rotvec(step[:, :3]).as_matrix(), change + step[:, 3:]

    scores = (
        np.log1p(line_fits / OUTLIER) @ line_votes
        + CHOOSING_VOTES * np.log1p(normal_fits / OUTLIER) @ seen.weights
    )
    return Fits(frames, change, scores - lens_cost(change - means, spreads), np.linalg.inv(curvature)[:, 3:, 3:])


def _normal_equations(nudged: Array, slopes: Array, errors: Array, weights: Array) -> tuple[Array, Array]:
    """The gradient and the curvature, over the six unknowns, of weighted squares of errors.

    Args:
        nudged: (hypotheses, 7, axes, 3): a vector for each axis, as it is and with each unknown nudged.
        slopes: (..., 3, n): how each error changes with its axis's vector.
        errors, weights: (hypotheses, axes, n).
    """
    changes = ((nudged[:, 1:] - nudged[:, :1]) / _STEP).swapaxes(1, 2)
    weighted = slopes * weights[:, :, None]
    gradient, curvature = weighted @ errors[..., None], weighted @ slopes.swapaxes(-1, -2)
    return (changes @ gradient).sum(1), (changes @ curvature @ changes.swapaxes(-1, -2)).sum(1)


def _toward_middle(change: Array) -> Array:
    """(..., 3, 3): turns normals that were predicted for a centred photo into the frame of a shifted lens."""
    angles = np.arctan(change[..., 1:] * np.exp(-change[..., :1]))
    turns = Rotation.from_rotvec(angles.reshape(-1, 2) @ [[0, -1, 0], [1, 0, 0]])
    return turns.as_matrix().reshape(*change.shape, 3)


def lens_cost(change: Array, spreads: Array) -> Array:
    """The prior's negative log, up to a constant."""
    return 0.5 * LENS_TAIL**2 * (np.log1p((change / LENS_TAIL) ** 2) / spreads**2).sum(-1)


def changed_lens(K: Array, change: Array) -> Array:
    changed = np.broadcast_to(K, (*change.shape[:-1], 3, 3)).copy()
    changed[..., :2, :2] *= np.exp(change[..., 0])[..., None, None]
    changed[..., :2, 2] += change[..., 1:] * K[1, 1]
    return changed
