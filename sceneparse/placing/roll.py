"""The photos of one room, which are taken to share a lens and to be stored one way up."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from sceneparse.batch.parsing import Shot
from sceneparse.core.detail import DETAILS
from sceneparse.core.errors import InputError
from sceneparse.core.files import PathLike
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.core.threads import meanwhile
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.framing import Framing
from sceneparse.intake.known import Known, SharedLens, checked_known
from sceneparse.intake.trials import Trial, best_trial, stated_framing
from sceneparse.intake.view import trial_of
from sceneparse.photo import Photo, read_photo
from sceneparse.pipeline import parse_photo
from sceneparse.placing.glimpses import Glimpse, glimpse_of
from sceneparse.scene import Scene

Item = TypeVar("Item")
Result = TypeVar("Result")

_SAMPLE = 4  # photos that decide the framing, and give a first focal length
_KEPT = 16  # so many photos stay encoded until their parse; more would take too much memory
_FOCALS = np.geomspace(0.35, 4, 120)  # in half diagonals


@dataclass(frozen=True)
class Parser:
    """`parse`'s options that hold for every photo."""

    detail: str
    evidence: str | EvidenceFunction
    model: PathLike | None
    settings: Settings

    def tried(self, photo: Photo, framing: Framing) -> Trial:
        return trial_of(photo, framing, self.evidence, Model.open(self.model), self.settings, DETAILS[self.detail])

    def parsed(self, photo: Photo, known: Known, trial: Trial | None = None, check: bool = False) -> Scene:
        settings = replace(self.settings, check_inputs=check and self.settings.check_inputs)
        scene = parse_photo(photo, known, self.detail, self.evidence, self.model, settings, trial)
        gc.collect(1)  # the solver's model refers to itself, and the command line collects seldom
        return scene

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Where threads and memory allow, the next item is worked on while the caller fuses the last."""
        threads = 1 if self.settings.threads or callable(self.evidence) or len(items) > _KEPT else 0
        done: list[Result] = []
        for item in items:
            result = meanwhile(partial(work, item), threads)
            yield from done
            done = [result()]
        yield from done


class Roll:
    """Gives a glimpse of any photo, and later its scene."""

    def __init__(self, shots: Sequence[Shot], names: Sequence[str], parser: Parser) -> None:
        self.shots, self.names, self.parser = shots, names, parser
        self._turns, self._bending, self._focal = 0, 0.0, 1.0
        self._encoded: dict[int, tuple[Photo, Known, Trial]] = {}
        sample = np.unique(np.linspace(0, len(shots), _SAMPLE, endpoint=False, dtype=int)).tolist()
        if not callable(parser.evidence):
            self._agree_on_framing(sample)
        opened = map(self._opened, sample)
        self._focal = _pooled_focal([trial for _, known, trial in opened if known.K is None and not known.fov])

    def glimpse(self, number: int) -> Glimpse:
        _, known, trial = self._opened(number)
        return glimpse_of(trial, self._with_lens(known), self.parser.settings.check_inputs)

    def zoom(self, factor: float) -> None:
        """Lengthens the shared lens."""
        self._focal *= factor

    def scene(self, number: int, up: Array | None) -> Scene | InputError:
        """Or else how its picture contradicts its depth or lens. `up` yields to one that the caller stated."""
        photo, known, trial = self._opened(number)
        self._encoded.pop(number, None)
        stated = known.K is not None or known.fov is not None or known.depth is not None
        known = replace(self._with_lens(known), up=up if known.up is None else known.up)
        try:
            return self.parser.parsed(photo, known, trial, check=stated)
        except InputError as error:
            return error

    def _with_lens(self, known: Known) -> Known:
        shared = known.K is None and known.fov is None
        return replace(known, lens=SharedLens(self._focal, self._bending)) if shared else known

    def _opened(self, number: int) -> tuple[Photo, Known, Trial]:
        if number in self._encoded:
            return self._encoded[number]
        stated = vars(self.shots[number]).copy()
        photo = read_photo(stated.pop("image"))
        try:
            known = checked_known(photo.size, **stated)
        except InputError as error:
            raise InputError(f"{self.names[number]}: {error}") from None
        framing = stated_framing(photo, self._with_lens(known), reframe=not callable(self.parser.evidence))
        framing = replace(framing, turns=self._turns) if known.up is None else framing
        opened = photo, known, self.parser.tried(photo, framing)
        if len(self._encoded) < (_KEPT if len(self.shots) <= _KEPT else _SAMPLE):
            self._encoded[number] = opened
        return opened

    def _agree_on_framing(self, sample: list[int]) -> None:
        """One photo of a bare wall can seem turned or bent, so most must agree."""
        found: list[tuple[int, float]] = []
        for photo, known, trial in map(self._opened, sample):
            may_bend = DETAILS[self.parser.detail].lens_faults and known.K is None and known.fov is None
            framing = best_trial(trial, known, partial(self.parser.tried, photo), may_bend).framing
            found.append((framing.turns * (known.up is None), framing.bending))
            if found.count((0, 0)) >= len(sample) / 2:
                return
        turns, bendings = zip(*found, strict=True)
        self._turns, self._bending = int(np.bincount(turns).argmax()), float(np.median(bendings))
        self._encoded.clear()


def _pooled_focal(trials: Sequence[Trial]) -> float:
    """In half diagonals: the likeliest under all that these pictures and their tags say of their lens."""
    odds = np.zeros(len(_FOCALS))
    for trial in trials:
        half = trial.framing.half_diagonal
        odds += np.log(trial.belief(may_shift=False).density(_FOCALS * trial.centred(half)[0, 0]) + 0.02)
        for tag in trial.photo.exif_focals[:1] if not trial.framing.has_margins else ():
            odds += np.log(np.exp(-0.5 * (np.log(_FOCALS * half / tag) / 0.03) ** 2) + 0.1)
    return float(_FOCALS[odds.argmax()])
