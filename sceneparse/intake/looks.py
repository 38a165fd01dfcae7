"""Chooses a photo's framing. Each framing that is tried costs one run of the encoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from sceneparse.camera.bending import Bows, bent_lens, likely_bending, measure_bows, straightening_gain
from sceneparse.camera.manhattan import Observations, observe
from sceneparse.core.geometry import Array, scaling, size_of
from sceneparse.core.records import Camera, Evidence
from sceneparse.evidence.framing import FramingCues
from sceneparse.evidence.network import NetworkSource
from sceneparse.intake.framing import Framing
from sceneparse.intake.known import Known
from sceneparse.photo import Photo
from sceneparse.photo.margins import picture_box

_SURELY_UPRIGHT, _TURNED = 0.9, 5.5  # a probability, and the sum of two log odds
_WORTH_TESTING, _BENT, _PER_VOTE = -1.0, 2.0, 0.15  # log odds


class Source(Protocol):
    def guess(self) -> tuple[Evidence, Array]:
        """Rough evidence and likely intrinsics, when the camera is unknown."""

    def __call__(self, K: Array) -> Evidence:
        """Evidence for a known camera."""


@dataclass(frozen=True, eq=False)
class Look:
    """One framing, tried out. `photo` is its view, and `segments` are in that view's working image."""

    framing: Framing
    photo: Photo
    source: Source
    segments: Array

    @property
    def to_working(self) -> Array:
        return scaling(self.photo.size, size_of(self.photo.working))

    @cached_property
    def cues(self) -> FramingCues:
        return self.source.framing() if isinstance(self.source, NetworkSource) else FramingCues()

    def in_working(self, K: Array) -> Array:
        """Intrinsics of the photo as given, as those of the working image."""
        return self.to_working @ self.framing.view_intrinsics(K)

    def centred(self, focal: float) -> Array:
        """The working image's intrinsics, for a centred lens with `focal` in the photo's pixels."""
        return self.in_working(self.framing.centred_intrinsics(focal))

    @cached_property
    def guess(self) -> tuple[Observations, Array]:
        """Segments with rough normals, and the intrinsics that the source suggests for the working image."""
        rough, K = self.source.guess()
        return observe(self.segments, rough.normals, rough.uncertainty), self.centred(K[0, 0])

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
            rim = known.distortion.bent(np.array([np.tan(np.radians(known.fov or 0) / 2), 0]))[0]
            K = framing.centred_intrinsics((framing.box[2] - framing.box[0]) / 2 / rim)
        return replace(framing, lens=Camera(K, np.eye(4), "given", known.distortion))
    return _straightened(framing, known, known.lens.bending) if reframe and known.lens else framing


def best_look(first: Look, known: Known, look: Callable[[Framing], Look], quick: bool) -> Look:
    """The look that the picture itself asks for: upright, and straightened if its edges clearly bend."""
    seen = first
    turns = int(np.argmax(first.cues.turns))
    if known.up is None and turns:
        turned = look(replace(first.framing, turns=turns))
        before, after = (np.log(np.add(tried.cues.turns, 1e-9)) for tried in (first, turned))
        # A view unlike any room seems turned every way up, and a ceiling is much like a floor. Both stay as given.
        odds = before[turns] - before[0] + after[0] - after[-turns]
        seen = turned if turned.cues.turns[0] > _SURELY_UPRIGHT and odds > _TURNED else first
    if quick or known.distortion or known.lens:
        return seen
    bending, odds = likely_bending(seen.bows, -seen.cues.bending)
    if odds > _WORTH_TESTING:
        odds += _PER_VOTE * straightening_gain(*seen.guess, size_of(seen.photo.working), bending)
    return look(_straightened(seen.framing, known, bending)) if odds > _BENT else seen


def _looks_down_or_up(up: Array) -> bool:
    """Then one turn is as upright as another."""
    return bool(np.hypot(*up[:2]) < 0.2)


def _straightened(framing: Framing, known: Known, bending: float) -> Framing:
    if not bending:
        return framing
    K = framing.centred_intrinsics(1.5 * framing.half_diagonal) if known.K is None else known.K
    return replace(framing, lens=bent_lens(bending, K, framing.half_diagonal), bending=bending)
