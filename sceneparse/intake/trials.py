"""Chooses a photo's framing. Each framing that is tried costs one run of the encoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from sceneparse.camera.bending import (
    Bows,
    bent_lens,
    likely_bending,
    longest_focal,
    measure_bows,
    straightening_gain,
    strengthened,
)
from sceneparse.camera.intrinsics import focal_through
from sceneparse.camera.lens import Belief, fit_lens
from sceneparse.camera.manhattan import Observations, observe
from sceneparse.camera.segments import detect_segments
from sceneparse.core.geometry import Array, scaling, size_of
from sceneparse.core.records import Camera, Evidence
from sceneparse.core.threads import meanwhile
from sceneparse.evidence.network import NetworkSource
from sceneparse.evidence.probes import FramingCues
from sceneparse.intake.framing import Framing
from sceneparse.intake.known import Known
from sceneparse.photo import Photo
from sceneparse.photo.margins import picture_box

_SURELY_UPRIGHT = 0.85
_AS_GIVEN, _CLEAR = 6.0, 4.0  # log odds: most photos are stored upright, and a ceiling is much like a floor
_WORTH_TESTING, _BENT, _PER_VOTE = -1.0, 2.0, 0.15  # log odds


class Source(Protocol):
    def guess(self) -> tuple[Evidence, Array]:
        """Rough evidence and likely intrinsics, when the camera is unknown."""

    def __call__(self, K: Array) -> Evidence:
        """Evidence for a known camera."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One framing, tried out. `photo` is its view."""

    framing: Framing
    photo: Photo
    source: Source
    line_scale: float
    threads: int

    def working_ahead(self) -> "Trial":
        """This trial, with its decoder and its line detector at work on other cores."""
        if isinstance(self.source, NetworkSource):
            self.source.start_decoding()
        _ = self._finding_segments
        return self

    @cached_property
    def _finding_segments(self) -> Callable[[], Array]:
        return meanwhile(partial(detect_segments, self.photo.working, self.line_scale), self.threads)

    @property
    def segments(self) -> Array:
        """(n, 2, 2) end points in the view's working image."""
        return self._finding_segments()

    @property
    def to_working(self) -> Array:
        return scaling(self.photo.size, size_of(self.photo.working))

    @cached_property
    def cues(self) -> FramingCues:
        return self.source.cues() if isinstance(self.source, NetworkSource) else FramingCues()

    @property
    def is_steep(self) -> bool:
        """Such a view seems turned whichever way up it is."""
        return isinstance(self.source, NetworkSource) and self.source.looks_steeply_down()

    def in_working(self, K: Array) -> Array:
        """Intrinsics of the photo as given, as those of the working image."""
        return self.to_working @ self.framing.view_intrinsics(K)

    def from_working(self, K: Array) -> Array:
        """Intrinsics of the working image, as those of the view."""
        return np.linalg.inv(self.to_working) @ K

    def centred(self, focal: float) -> Array:
        """The working image's intrinsics, for a centred lens with `focal` in the photo's pixels."""
        return self.in_working(self.framing.centred_intrinsics(focal))

    @cached_property
    def guess(self) -> tuple[Observations, Array]:
        """Segments with rough normals, and the intrinsics that the source suggests for the working image."""
        rough, K = self.source.guess()
        focal = min(K[0, 0], longest_focal(self.framing.bending) * self.framing.half_diagonal)
        return observe(self.segments, rough.normals, rough.uncertainty), self.centred(focal)

    def belief(self, may_shift: bool) -> Belief:
        """What the picture says of its lens, in the pixels of the working image."""
        return fit_lens(*self.guess, size_of(self.photo.working), may_shift, self.cues.offset)

    @cached_property
    def bows(self) -> Bows:
        return measure_bows(self.photo.working, self.segments)


def stated_framing(photo: Photo, known: Known, reframe: bool) -> Framing:
    """What follows from the margins and from what is `known`. Without `reframe`, from its distortion alone."""
    framing = Framing(photo.size, picture_box(photo) if reframe else (0, 0, *photo.size))
    if reframe and known.up is not None and not _looks_down_or_up(known.up):
        x, y, _ = known.up
        framing = replace(framing, turns=int(np.argmax([-y, x, y, -x])))
    if known.distortion and not known.distortion.is_none:
        K = known.K
        if K is None:
            width = framing.box[2] - framing.box[0]
            K = framing.centred_intrinsics(focal_through(known.distortion, known.fov or 0, width))
        return replace(framing, lens=Camera(K, np.eye(4), "given", known.distortion))
    return _straightened(framing, known, known.lens.bending) if reframe and known.lens else framing


def best_trial(first: Trial, known: Known, tried: Callable[[Framing], Trial], may_bend: bool) -> Trial:
    """The trial that the picture itself asks for: upright, and straightened if its edges clearly bend."""
    trial = (_upright(first, tried) if known.up is None else first).working_ahead()
    if not may_bend or known.distortion or known.lens:
        return trial
    if known.K is None and known.fov is None:
        _ = trial.guess  # it will be needed, and the segments are still being found
    size = size_of(trial.photo.working)
    bending, odds = likely_bending(trial.bows, -trial.cues.bending)
    if odds > _WORTH_TESTING:
        odds += _PER_VOTE * straightening_gain(*trial.guess, size, bending)
    if odds <= _BENT:
        return trial
    return tried(_straightened(trial.framing, known, strengthened(*trial.guess, size, bending)))


def _upright(first: Trial, tried: Callable[[Framing], Trial]) -> Trial:
    """Each turned trial has its own opinion of which turn is upright. More are asked until the sum is clear."""
    if first.cues.turns[0] > _SURELY_UPRIGHT:
        return first
    trials = {0: first}
    odds = np.log(np.add(first.cues.turns, 1e-6)) + np.array([_AS_GIVEN * (1 + first.is_steep), 0, 0, 0])
    while len(trials) < 4 and (
        len(trials) == 1 or np.diff(np.sort(odds))[-1] < _CLEAR or odds.argmax() not in trials
    ):
        turns = max((k for k in range(4) if k not in trials), key=odds.__getitem__)
        trials[turns] = tried(replace(first.framing, turns=turns))
        odds += np.roll(np.log(np.add(trials[turns].cues.turns, 1e-6)), turns)
    best = trials[int(odds.argmax())]
    return best if best.cues.turns[0] > 0.7 else first  # a view unlike any room is upright in no turn


def _looks_down_or_up(up: Array) -> bool:
    """Then one turn is as upright as another."""
    return bool(np.hypot(*up[:2]) < 0.2)


def _straightened(framing: Framing, known: Known, bending: float) -> Framing:
    if not bending:
        return framing
    K = framing.centred_intrinsics(1.5 * framing.half_diagonal) if known.K is None else known.K
    return replace(framing, lens=bent_lens(bending, K, framing.half_diagonal), bending=bending)
