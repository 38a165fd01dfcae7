"""The intrinsics of a view. Whoever states a lens, the caller or the file, it is weighed against the picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sceneparse.camera.intrinsics import acceptable
from sceneparse.camera.lens import FOCAL_SPREAD, TEMPERATURE, Belief
from sceneparse.camera.manhattan import fit_axes, lens_cost
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, focal_for_fov, size_of
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.depth_check import OVERRULE
from sceneparse.intake.known import Known
from sceneparse.intake.trials import Trial

# Log ratios of the true focal length to a stated one that is wrong, and how often each happens. A crop or a
# zoom makes a tag too short, and resizing can leave it several times too long. A caller errs rarely, and grossly.
_MISTAKES = np.linspace(-2.5, 2.5, 101)
_TAG_ODDS = 0.01 * np.select([_MISTAKES > 0.15, _MISTAKES < -0.6], [np.exp(-_MISTAKES), 0.15], 0.01)
_CALLER_ODDS = 0.0002 * (np.abs(_MISTAKES) > 0.4)
_OVERRULED, _DOUBTED = 1.5, 0.6  # odds against a tag
_SUSPICIOUS = 0.4  # a log ratio to the network's rough focal length; within it, a given lens is not examined
_LONG, _LONGEST = 1.3, 2.0  # in diagonals: the network tells no longer lenses apart, and guesses them too short
_CENTRED = 0.2  # of a principal point's share of each side, as a log ratio to one half
_SURELY_MISPLACED, _MISPLACED, _COINCIDENCE = 16.0, 6.0, 10.0  # log odds, which true crops seldom pass
_LOOSE, _LOOSE_IN_A_CROP = 0.22, 0.09  # greater expected errors of the log focal length are doubted
_BARREL = -0.08  # a bending; undoing a lesser one hardly changes what the network sees
_OFF_CENTRE = 0.17  # in sides of the photo
_ASK = "Give `fov` or `intrinsics`"


@dataclass(frozen=True, eq=False)
class Lens:
    """Intrinsics, where they came from, the expected error of their log focal length, and any doubts."""

    K: Array
    source: str
    error: float = 0.0
    doubts: tuple[str, ...] = ()
    frames: Array | None = None  # (n, 3, 3): rough axes of the room, if finding the lens gave some


def lens_of(trial: Trial, known: Known, check: bool, may_shift: bool) -> Lens:
    """Its K is in the pixels of the view's working image.

    Raises:
        InputError: if, with `check`, the known intrinsics are plainly those of another picture.
    """
    framing, photo = trial.framing, trial.photo
    may_shift = may_shift and framing.lens is None
    if lens := _stated(trial, known):
        doubts = _doubts_of_centre(trial, lens.K, known.K) if check and known.K is not None else ()
        return replace(lens, doubts=doubts or (_doubts_of_focal(trial, lens, may_shift) if check else ()))
    tags = [] if framing.has_margins else [trial.centred(focal) for focal in photo.exif_focals]
    if photo.stated_K is not None and not framing.lens:
        tags = [trial.in_working(photo.stated_K)]
        if not _is_suspicious(trial, tags[0]):
            return Lens(tags[0], "exif")
    return _tagged_or_estimated(trial, tags, may_shift)


def _odds_against(trial: Trial, belief: Belief, focals: Array, mistakes: Array) -> tuple[float, int]:
    """The odds that all these `focals`, likeliest first, are wrong; and which the picture bears out best."""
    diagonal = np.hypot(*size_of(trial.photo.working))
    focals = focals.clip(max=_LONGEST * diagonal) if belief.K[0, 0] > _LONG * diagonal else focals
    likely = belief.density(focals) * 0.7 ** np.arange(len(focals))
    return float(belief.density(focals[0] * np.exp(_MISTAKES)) @ mistakes / likely.sum()), int(likely.argmax())


def _stated(trial: Trial, known: Known) -> Lens | None:
    if known.K is not None:
        return Lens(trial.in_working(known.K), "given")
    if known.fov is not None:
        return Lens(trial.in_working(_intrinsics_for_fov(trial, known.fov)), "given")
    if known.lens:
        return Lens(trial.centred(known.lens.focal * trial.framing.half_diagonal), "shared", 0.03)
    return None


def _intrinsics_for_fov(trial: Trial, fov: float) -> Array:
    """In the photo's pixels. The angle is that across the picture, without its margins."""
    framing = trial.framing
    if framing.lens and not framing.bending:
        return framing.lens.K
    left, top, right, bottom = framing.box
    ends = framing.to_view(np.array([[left, (top + bottom) / 2], [right, (top + bottom) / 2]]) - 0.5)
    return framing.centred_intrinsics(focal_for_fov(fov, float(np.linalg.norm(ends[1] - ends[0]))))


def _tagged_or_estimated(trial: Trial, tags: Sequence[Array], may_shift: bool) -> Lens:
    """The one of the file's `tags` that the picture bears out best, or else the picture's own estimate."""
    belief, size = trial.belief(may_shift), size_of(trial.photo.working)
    K = acceptable(belief.K, size)
    shift = K[:2, 2] - belief.guess[:2, 2]
    cropped = np.hypot(*shift / size) > _OFF_CENTRE
    if tags:
        odds, best = _odds_against(trial, belief, np.array([tag[0, 0] for tag in tags]), _TAG_ODDS)
        tag = tags[best].copy()
        if np.abs(shift).max() > 0.1 * K[0, 0]:  # straightened verticals keep the focal length
            tag[:2, 2] = K[:2, 2]
        if odds < _OVERRULED:
            doubt = f"EXIF says {_contrast(trial, tag, K)}; it may have been cropped or zoomed. {_ASK}."
            return Lens(tag, "exif", 0.03, (doubt,) * (odds > _DOUBTED), belief.frames_for(tag))
        cropped |= tag[0, 0] < K[0, 0]
    # Where lines say little the network's guess stands. For a crop or a bent photo that is often far off.
    doubt = (
        f"The picture {'seems to be cropped, and ' * bool(cropped)}does not fix its lens: its lines allow very "
        f"different views, so angles and metres may be far off. {_ASK}, or several photos with `same_lens`."
    )
    loose = belief.error > (_LOOSE_IN_A_CROP if cropped or trial.framing.bending < _BARREL else _LOOSE)
    return Lens(K, "estimated", belief.error, (doubt,) * loose, belief.frames_for(K))


def _is_suspicious(trial: Trial, K: Array) -> bool:
    """Whether the network's first impression is far from `K`. Other evidence has no opinion of a lens."""
    if not isinstance(trial.source, NetworkSource):
        return False
    in_view = trial.from_working(K)
    return bool(abs(np.log(trial.source.rough_focal(in_view) / in_view[0, 0])) > _SUSPICIOUS)


def _doubts_of_focal(trial: Trial, lens: Lens, may_shift: bool) -> tuple[str, ...]:
    if not _is_suspicious(trial, lens.K):
        return ()
    belief = trial.belief(may_shift)
    if _odds_against(trial, belief, lens.K[:1, 0], _CALLER_ODDS)[0] < 1:
        return ()
    cure = {
        "given": "`fov` is in degrees, not millimetres, and fx is in pixels of the photo as given",
        "shared": "Parse a photo with another zoom or crop without `same_lens`",
    }
    return (f"The {lens.source} lens says {_contrast(trial, lens.K, belief.K)}. {cure[lens.source]}.",)


def _doubts_of_centre(trial: Trial, K: Array, given: Array) -> tuple[str, ...]:
    """A principal point far off the middle means a crop, or else intrinsics of a resized or turned copy.

    `K` is of the working image, and `given` the same in the photo's pixels.
    """
    left, top, right, bottom = trial.framing.box
    sides, implied = np.array([right - left, bottom - top]), 2 * (given[:2, 2] + 0.5)
    spans = implied - [2 * left, 2 * top]
    if spans.min() <= 0 or np.abs(np.log(spans / sides)).max() < _CENTRED:
        return ()
    alike, crosswise = np.log(spans / sides), np.log(spans[::-1] / sides)
    turned = np.ptp(crosswise) < min(0.15, np.ptp(alike))
    if not turned and np.ptp(alike) > 0.35:
        return ()
    scale = np.exp(alike.mean())
    seen, guess = trial.guess
    mended = np.column_stack([K[:, :2] / scale, guess[:, 2]])
    odds = (
        fit_axes(seen, mended)[1] - fit_axes(seen, K)[1] + _surprise(K, guess) - _surprise(mended, guess)
    ) / TEMPERATURE
    odds += _COINCIDENCE * (turned and np.abs(crosswise).max() < 0.1)
    width, height = trial.framing.photo_size
    cure = f"Multiply fx and cx by {width / implied[0]:.3g}, and fy and cy by {height / implied[1]:.3g}."
    if turned:
        cure = "Intrinsics are those of the upright photo: swap x and y if they were calibrated as it is stored."
    finding = f"seem to be for about {implied[0]:.0f}x{implied[1]:.0f}, and the photo is {width}x{height}. {cure}"
    if odds > _SURELY_MISPLACED:
        raise InputError(f"intrinsics: they {finding} {OVERRULE}")
    return (f"The intrinsics {finding}",) * bool(odds > _MISPLACED)


def _surprise(K: Array, guess: Array) -> float:
    return float(lens_cost(np.log([K[0, 0] / guess[0, 0]]), np.array(FOCAL_SPREAD)))


def _contrast(trial: Trial, stated: Array, estimated: Array) -> str:
    """The angles are across the photo as given."""
    side = size_of(trial.photo.working)[trial.framing.turns % 2]
    first, second = np.degrees(2 * np.arctan(side / 2 / np.array([stated[0, 0], estimated[0, 0]])))
    return f"that the view is {first:.0f} degrees wide, but the picture suggests {second:.0f}"
