"""The intrinsics of a photo that comes without them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from sceneparse.camera.intrinsics import acceptable
from sceneparse.camera.manhattan import (
    Fits,
    Observations,
    fit_axes,
    lens_cost,
    refined,
    starting_frames,
    with_lens,
)
from sceneparse.core.geometry import Array, Size

FOCAL_SPREAD = 0.06
_ZOOMS = np.log([0.55, 0.75, 1, 1.4])
# Ways to frame a photo: the principal point's spread across and down, in sides of the photo, and the log prior.
WHOLE, LEVELLED, CROPPED = (0.004, 0.004, 0.0), (0.004, 0.12, -2.0), (0.2, 0.15, -1.0)
TEMPERATURE = 2.5  # lines err together, so their votes overstate what they know
LEAST_ERROR = 0.04  # of a log focal length, however many lines agree
LOOSE = 0.18  # a greater expected error is doubted
_STALE_PRIOR = 0.15
_STALE_ZOOMS = np.linspace(-0.7, 1.4, 43)
_LOOSE_DOUBT = (
    "The picture does not fix its lens: its lines allow very different fields of view, so angles and metres "
    "may be far off. Give fov or intrinsics, or several photos with same_lens."
)
_STALE_DOUBT = (
    "EXIF says that the view is {:.0f} degrees wide, but the picture suggests {:.0f}; it may have been cropped or "
    "zoomed. Give fov or intrinsics."
)


@dataclass(frozen=True, eq=False)
class Lens:
    """Intrinsics, where they came from, the expected error of their log focal length, and any doubts."""

    K: Array
    source: str
    error: float = 0.0
    doubts: tuple[str, ...] = ()
    frames: Array | None = None  # (n, 3, 3): rough axes of the room, if finding the lens gave some


@dataclass(frozen=True, eq=False)
class Belief:
    """What a picture says of its lens: a mixture of changes to the `guess`, as in `Fits`."""

    guess: Array
    lenses: Array
    weights: Array
    errors: Array  # of each log zoom
    frames: Array

    @property
    def K(self) -> Array:
        """The mean. The best hypothesis alone would jump with the least change to the pixels."""
        return with_lens(self.guess, self.weights @ self.lenses)

    @property
    def error(self) -> float:
        zooms = self.lenses[:, 0]
        return float(np.sqrt(self.weights @ ((zooms - self.weights @ zooms) ** 2 + self.errors**2)))

    def frames_for(self, K: Array) -> Array:
        """The room's axes under the three likeliest hypotheses with about that focal length."""
        misfits = (self.lenses[:, 0] - np.log(K[0, 0] / self.guess[0, 0])) / self.errors
        return self.frames[np.argsort(np.log1p(misfits**2) - np.log(self.weights + 1e-30))[:3]]

    def density(self, focals: Array) -> Array:
        """Of each focal length's logarithm, with Student's tails."""
        off = (np.log(focals / self.guess[0, 0])[..., None] - self.lenses[:, 0]) / self.errors
        return 0.38 * (1 + off**2 / 5) ** -3 / self.errors @ self.weights


def choose_lens(seen: Observations, guess: Array, tags: Sequence[Array], size: Size, may_shift: bool) -> Lens:
    """The one of EXIF's `tags` that the picture bears out best, or else the picture's own estimate."""
    belief = fit_lens(seen, guess, size, may_shift)
    K = acceptable(belief.K, size)
    if tags:
        focals = np.array([tag[0, 0] for tag in tags])
        likely = belief.density(focals) * 0.7 ** np.arange(len(tags))
        # A crop or a zoom lengthens the lens. Only a converter or a wrong tag shortens it.
        changes = np.where(_STALE_ZOOMS > 0.15, np.exp(-_STALE_ZOOMS), 0.01)
        stale = _STALE_PRIOR * np.average(belief.density(focals[0] * np.exp(_STALE_ZOOMS)), weights=changes)
        tag, odds = tags[likely.argmax()].copy(), stale / likely.sum()
        if np.abs(K - guess)[:2, 2].max() > 0.1 * K[0, 0]:  # straightened verticals keep the focal length
            tag[:2, 2] = K[:2, 2]
        if odds < 1.5:
            widths = np.degrees(2 * np.arctan(size[0] / 2 / np.array([tag[0, 0], K[0, 0]])))
            return Lens(
                tag, "exif", 0.03, (_STALE_DOUBT.format(*widths),) * bool(odds > 0.6), belief.frames_for(tag)
            )
    return Lens(K, "estimated", belief.error, (_LOOSE_DOUBT,) * (belief.error > LOOSE), belief.frames_for(K))


def fit_lens(seen: Observations, guess: Array, size: Size, may_shift: bool = True) -> Belief:
    """`guess` stands wherever the lines say little, as in the one-point perspective of a corridor."""
    frames = starting_frames(seen, guess, 2)
    lenses = np.tile(np.outer(_ZOOMS, [1, 0, 0]), (len(frames), 1))
    parts = [_weighed(seen, frames.repeat(len(_ZOOMS), 0), guess, lenses, [WHOLE] * len(lenses), size)]
    if may_shift:
        whole, evidence = parts[0]
        axes, (zoom, _, _) = whole.axes[evidence.argmax()], whole.lenses[evidence.argmax()]
        # Straightened verticals stay parallel although the horizon is off the middle of the photo.
        _, y, z = axes[np.abs(axes[:, 1]).argmax()]
        pitch = np.clip(np.arctan(z / y), -0.45, 0.45)
        starts = np.array([Rotation.from_rotvec([-pitch, 0, 0]).apply(axes), axes, frames[0]])
        lenses = np.array([[zoom, 0, -np.tan(pitch) * np.exp(zoom)], [zoom, 0, 0], [0, 0, 0]])
        parts.append(_weighed(seen, starts, guess, lenses, [LEVELLED, CROPPED, CROPPED], size))
    lenses = np.vstack([fits.lenses for fits, _ in parts])
    variances = np.concatenate([fits.covariances[:, 0, 0] for fits, _ in parts])
    # Starts that end at one place are one hypothesis.
    copies = np.exp(-0.5 * ((lenses[:, None] - lenses) ** 2).sum(-1) / 0.03**2).sum(1)
    weights = softmax(np.concatenate([evidence for _, evidence in parts]) - np.log(copies))
    return Belief(
        guess,
        lenses,
        weights,
        np.sqrt(TEMPERATURE * variances + LEAST_ERROR**2),
        np.vstack([fits.axes for fits, _ in parts]),
    )


def _weighed(
    seen: Observations, frames: Array, guess: Array, lenses: Array, ways: list[tuple[float, ...]], size: Size
) -> tuple[Fits, Array]:
    """The refined hypotheses, and the log evidence for each by Laplace's approximation."""
    shifts, priors = np.array(ways)[:, :2] * size / guess[1, 1], np.array(ways)[:, 2]
    spreads = np.column_stack([np.full(len(ways), FOCAL_SPREAD), shifts])
    fits = refined(seen, frames, guess, lenses, spreads)
    volumes = 0.5 * np.linalg.slogdet(fits.covariances)[1] - np.log(spreads).sum(1)
    return fits, fits.scores / TEMPERATURE + volumes + priors


def other_resolution(seen: Observations, guess: Array, K: Array, scale: float) -> float:
    """Log odds that `K` is of a copy `scale` times as large as the photo, and not of an off-centre crop."""
    rescaled = guess * [
        [K[0, 0] / scale / guess[0, 0]] * 2 + [1],
        [1, K[1, 1] / scale / guess[1, 1], 1],
        [1, 1, 1],
    ]
    costs = lens_cost(np.log([[rescaled[0, 0]], [K[0, 0]]] / guess[0, 0]), np.array(FOCAL_SPREAD))
    return (fit_axes(seen, rescaled)[1] - fit_axes(seen, K)[1] - costs[0] + costs[1]) / TEMPERATURE
