"""What a picture says of its own lens."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from sceneparse.camera.manhattan import (
    Fits,
    Observations,
    changed_lens,
    refined,
    starting_frames,
)
from sceneparse.core.geometry import Array, Size

FOCAL_SPREAD = 0.06
_ZOOMS = np.log([0.55, 0.75, 1, 1.4])
# Ways to frame a photo: the principal point's spread across and down, in sides of the photo, and the log prior.
WHOLE, LEVELLED, CROPPED = (0.004, 0.004, 0.0), (0.004, 0.12, -2.0), (0.2, 0.15, -1.0)
TEMPERATURE = 2.5  # lines err together, so their votes overstate what they know
LEAST_ERROR = 0.04  # of a log focal length, however many lines agree
_OFFSET_GAIN, _OFFSET_NOISE = 0.5, 0.075  # a probe says about this share of the true offset, give or take this

Offset = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Belief:
    """What a picture says of its lens: a mixture of changes to the `guess`, as in `Fits`."""

    guess: Array
    changes: Array
    weights: Array
    errors: Array  # of each log zoom
    frames: Array

    @property
    def K(self) -> Array:
        """The mean. The best hypothesis alone would jump with the least change to the pixels."""
        return changed_lens(self.guess, self.weights @ self.changes)

    @property
    def error(self) -> float:
        zooms = self.changes[:, 0]
        return float(np.sqrt(self.weights @ ((zooms - self.weights @ zooms) ** 2 + self.errors**2)))

    def frames_for(self, K: Array) -> Array:
        """The room's axes under the three likeliest hypotheses with about that focal length."""
        misfits = (self.changes[:, 0] - np.log(K[0, 0] / self.guess[0, 0])) / self.errors
        return self.frames[np.argsort(np.log1p(misfits**2) - np.log(self.weights + 1e-30))[:3]]

    def density(self, focals: Array) -> Array:
        """Of each focal length's logarithm, with Student's tails."""
        off = (np.log(focals / self.guess[0, 0])[..., None] - self.changes[:, 0]) / self.errors
        return 0.38 * (1 + off**2 / 5) ** -3 / self.errors @ self.weights


def fit_lens(
    seen: Observations, guess: Array, size: Size, may_shift: bool = True, offset: Offset = None
) -> Belief:
    """`guess` stands wherever the lines say little, as in the one-point perspective of a corridor.

    `offset` is the probe's opinion of the principal point, as in `FramingCues`.
    """

    def weighed(frames: Array, changes: Array, ways: list[tuple[float, float, float]]) -> tuple[Fits, Array]:
        """The refined hypotheses, and the log evidence for each by Laplace's approximation."""
        shifts, spreads, priors = _shift_priors(np.array(ways), offset)
        means = np.column_stack([np.zeros(len(ways)), shifts * size / guess[1, 1]])
        spreads = np.column_stack([np.full(len(ways), FOCAL_SPREAD), spreads * size / guess[1, 1]])
        fits = refined(seen, frames, guess, np.where(np.isnan(changes), means, changes), spreads, means)
        volumes = 0.5 * np.linalg.slogdet(fits.covariances)[1] - np.log(spreads).sum(1)
        return fits, fits.scores / TEMPERATURE + volumes + priors

    frames = starting_frames(seen, guess, 2)
    changes = np.tile(np.outer(_ZOOMS, [1, 0, 0]), (len(frames), 1))
    parts = [weighed(frames.repeat(len(_ZOOMS), 0), changes, [WHOLE] * len(changes))]
    if may_shift:
        whole, evidence = parts[0]
        axes, (zoom, _, _) = whole.axes[evidence.argmax()], whole.changes[evidence.argmax()]
        # Straightened verticals stay parallel although the horizon is off the middle of the photo.
        _, y, z = axes[np.abs(axes[:, 1]).argmax()]
        pitch = np.clip(np.arctan(z / y), -0.45, 0.45)
        starts = np.array([Rotation.from_rotvec([-pitch, 0, 0]).apply(axes), axes, frames[0]])
        changes = np.array([[zoom, 0, -np.tan(pitch) * np.exp(zoom)], [zoom, 0, 0], [np.nan] * 3])
        parts.append(weighed(starts, changes, [LEVELLED, CROPPED, CROPPED]))
    changes = np.vstack([fits.changes for fits, _ in parts])
    variances = np.concatenate([fits.covariances[:, 0, 0] for fits, _ in parts])
    # Starts that end at one place are one hypothesis.
    copies = np.exp(-0.5 * ((changes[:, None] - changes) ** 2).sum(-1) / 0.03**2).sum(1)
    weights = softmax(np.concatenate([evidence for _, evidence in parts]) - np.log(copies))
    return Belief(
        guess,
        changes,
        weights,
        np.sqrt(TEMPERATURE * variances + LEAST_ERROR**2),
        np.vstack([fits.axes for fits, _ in parts]),
    )


def _shift_priors(ways: Array, offset: Offset) -> tuple[Array, Array, Array]:
    """For each way, once the probe is heard: the principal point's mean and spread, and the way's log odds."""
    spreads, priors = ways[:, :2], ways[:, 2]
    if offset is None:
        return 0 * spreads, spreads, priors
    variances = (_OFFSET_GAIN * spreads) ** 2 + _OFFSET_NOISE**2
    return (
        np.array(offset) * _OFFSET_GAIN * spreads**2 / variances,
        spreads * _OFFSET_NOISE / np.sqrt(variances),
        priors - 0.5 * (np.square(offset) / variances + np.log(variances)).sum(1),
    )
