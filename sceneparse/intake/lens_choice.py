"""The intrinsics of a view: as stated if the picture allows, else from metadata, else estimated."""

from dataclasses import replace

import numpy as np

from sceneparse.camera.lens import Lens, choose_lens, other_resolution
from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array, focal_for_fov, size_of
from sceneparse.intake.depth_check import OVERRULE
from sceneparse.intake.known import Known
from sceneparse.intake.trials import Trial

_CENTRED = 0.2  # of a principal point's share of each side, as a log ratio to one half
_REFUSED, _DOUBTED = 16.0, 6.0  # of `other_resolution`, which true crops seldom pass


def lens_of(trial: Trial, known: Known, check: bool, may_shift: bool) -> Lens:
    """Its K is in the pixels of the view's working image."""
    framing, photo = trial.framing, trial.photo
    if known.K is not None:
        lens = Lens(trial.in_working(known.K), "given")
        return _checked(lens, trial, known.K) if check else lens
    if known.fov is not None:
        return Lens(trial.in_working(_intrinsics_for_fov(trial, known.fov)), "given")
    if known.lens:
        return Lens(trial.centred(known.lens.focal * framing.half_diagonal), "shared", 0.03)
    if photo.stated_K is not None and not framing.lens:
        return Lens(trial.in_working(photo.stated_K), "exif")
    tags = [] if framing.has_margins else [trial.centred(focal) for focal in photo.exif_focals]
    return choose_lens(*trial.guess, tags, size_of(photo.working), may_shift and framing.lens is None)


def _intrinsics_for_fov(trial: Trial, fov: float) -> Array:
    """In the photo's pixels. The angle is that across the picture, without its margins."""
    framing = trial.framing
    if framing.lens and not framing.bending:
        return framing.lens.K
    left, top, right, bottom = framing.box
    ends = framing.to_view(np.array([[left, (top + bottom) / 2], [right, (top + bottom) / 2]]) - 0.5)
    return framing.centred_intrinsics(focal_for_fov(fov, float(np.linalg.norm(ends[1] - ends[0]))))


def _checked(lens: Lens, trial: Trial, K: Array) -> Lens:
    """A principal point that is off-centre alike in both directions means a crop or another resolution."""
    left, top, right, bottom = trial.framing.box
    implied = 2 * (K[:2, 2] + 0.5)
    scales = (implied - [2 * left, 2 * top]) / [right - left, bottom - top]
    if scales.min() <= 0 or abs(np.log(scales[0] / scales[1])) > 0.35 or np.abs(np.log(scales)).max() < _CENTRED:
        return lens
    observed, guess = trial.guess
    odds = other_resolution(observed, guess, lens.K, float(np.sqrt(scales.prod())))
    (width, height), (about_width, about_height) = trial.framing.photo_size, implied
    finding = (
        f"seem to be for about {about_width:.0f}x{about_height:.0f}, and the photo is {width}x{height}. "
        f"Multiply fx and cx by {width / about_width:.3g}, and fy and cy by {height / about_height:.3g}."
    )
    if odds > _REFUSED:
        raise InputError(f"intrinsics: they {finding} {OVERRULE}")
    return replace(lens, doubts=(f"The intrinsics {finding}",)) if odds > _DOUBTED else lens
