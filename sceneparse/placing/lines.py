"""Line segments as arcs on the sphere round a camera, and the room's axes that they run along."""

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, unit

UP = np.array([0.0, -1, 0])  # of a level camera
_LONGEST = 400
_SPREADS = np.radians([3, 2, 1.2, 0.8, 0.6, 0.6])


def poles_of(arcs: Array) -> tuple[Array, Array]:
    """For (n, 2, 3) rays to the ends of segments: the normal of each one's great circle, and its angle."""
    poles = np.cross(unit(arcs[:, 0]), unit(arcs[:, 1]))
    return unit(poles), np.linalg.norm(poles, axis=-1)


def support(arcs: Array, axes: Array) -> float:
    """The radians of the arcs that run along level `axes`, at the best turn of those about the vertical."""
    poles, lengths = poles_of(arcs)
    x, y, z = axes @ poles.T
    yaws = np.radians(np.arange(90))[:, None]
    along = np.minimum(np.abs(x * np.cos(yaws) + z * np.sin(yaws)), np.abs(z * np.cos(yaws) - x * np.sin(yaws)))
    return float((_fits(along, _SPREADS[-1]) @ (lengths * (np.abs(y) > 0.2))).max())


def upright_axes(arcs: Array, up: Array) -> Array:
    """3x3, rows right, down and ahead: the frame that most lines follow, of those whose up is nearest `up`."""
    poles, lengths = poles_of(arcs)
    longest = np.argsort(-lengths)[:_LONGEST]
    poles, lengths = poles[longest], lengths[longest]
    level = Rotation.align_vectors(up, UP)[0]
    tilts = np.radians(np.mgrid[-45:46:3, 0:1, -45:46:3].reshape(3, -1).T)
    tilted = (level * Rotation.from_rotvec(tilts)).as_matrix().swapaxes(1, 2)
    votes = _fits(tilted[:, 1] @ poles.T, _SPREADS[1]) @ lengths
    likely = tilted[np.argsort(-votes)[:24]]
    yaws = Rotation.from_rotvec(np.outer(np.radians(np.arange(-45, 45, 3)), UP)).as_matrix()
    frames = (yaws[:, None] @ np.vstack([level.as_matrix().T[None], likely])).reshape(-1, 3, 3)
    axes = frames[(_fits(np.abs(frames @ poles.T).min(1), _SPREADS[1]) @ lengths).argmax()]
    for spread in _SPREADS:
        sines = poles @ axes.T
        nearest = np.abs(sines).argmin(1)
        errors, slopes = sines[np.arange(len(poles)), nearest], np.cross(axes[nearest], poles)
        weighted = slopes.T * lengths * _fits(errors, spread)
        step = np.linalg.solve(weighted @ slopes + 1e-3 * np.eye(3), -weighted @ errors)
        axes = Rotation.from_rotvec(step).apply(axes)
    # Of the 24 names for one frame, the one that is most nearly upright and unturned.
    names = Rotation.create_group("O").as_matrix() @ axes
    return names[(-names[:, 1] @ up + 0.01 * names[:, 2, 2]).argmax()]


def _fits(sines: Array, spread: float) -> Array:
    return np.exp(-0.5 * (sines / spread) ** 2)
