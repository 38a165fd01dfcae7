"""The potentials' weights and the box ranker, fitted on frames that the evidence was not fitted on."""

from functools import partial
from pathlib import Path

import numpy as np

from sceneparse.cells.graph import axis_probabilities
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.intake.view import PinholeView
from sceneparse.learn.boxes import box_comparisons, fit_ranker
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.metrics import frame_counts, summary
from sceneparse.learn.network.lessons import frame_lesson
from sceneparse.learn.observing import SETTINGS, maps_and_lines, observed
from sceneparse.learn.potentials.examples import Example
from sceneparse.pipeline import Origin, cells_of, decode
from sceneparse.solver.solving import solve

MOST_FRAMES = 48
# Only ratios matter, so local evidence stays at 1. Each stage tries its changes with the other weights fixed.
START = {
    "primitives": {"local": 1.0, "room": 0.1, "smooth": 0.1, "convex": 0.1, "concave": 0.1},
    "network": {
        "local": 1.0,
        "room": 0.01,
        "smooth": 0.003,
        "convex": 0.008,
        "concave": 0.008,
        "occluding": 0.008,
    },
}
STAGES = {
    "primitives": (
        [{"room": room, "smooth": smooth} for room in (0.03, 0.1, 0.3) for smooth in (0.1, 0.3, 1)],
        # Fold weights past these buy no accuracy, and leave CBC seconds of work.
        [{"convex": convex, "concave": concave} for convex in (0.1, 0.4) for concave in (0.1, 0.4)],
    ),
    "network": (
        [{"convex": fold, "concave": fold} for fold in (0.004, 0.008, 0.016)],
        [{"occluding": occluding} for occluding in (0.004, 0.008, 0.016)],
    ),
}
# What a unit of each figure is worth in choosing weights.
_WORTH = {
    "covering": 100,
    "on planes mean": -2,
    "plane recall %": 0.5,
    "relation recall %": 0.25,
    "relation precision %": 0.25,
    "surfaces": -0.25,
}


def fit_boxes(frames: list[Frame], source: str, model: Model, cache: Path, seed: int, jobs: int) -> Array | None:
    work = partial(_comparisons, source=source, model=model, cache=cache, seed=seed)
    differences = np.concatenate(in_parallel(work, _spread(frames), jobs, f"ranking boxes ({source})"))
    return fit_ranker(differences) if len(differences) else None


def search_weights(frames: list[Frame], source: str, model: Model, cache: Path, jobs: int) -> dict[str, float]:
    best, stages = START[source], STAGES[source]
    for number, stage in enumerate(stages, 1):
        trials = [best | change for change in stage]
        work = partial(_trials, trials=trials, source=source, model=model, cache=cache)
        results = in_parallel(work, _spread(frames), jobs, f"searching weights ({source}, {number}/{len(stages)})")
        figures = [summary(counts) for counts in zip(*results, strict=True)]
        best = trials[np.argmax([np.nansum([worth * f[name] for name, worth in _WORTH.items()]) for f in figures])]
    return best


def _spread(frames: list[Frame]) -> list[Frame]:
    return [frames[i] for i in np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))]


def _view(frame: Frame, source: str, model: Model, cache: Path) -> PinholeView:
    if source == "network":
        return Example(frame_lesson(frame, cache), 0, source).load(model, cache)[0]
    return observed(frame.image(), frame.K, source, model)


def _comparisons(frame: Frame, source: str, model: Model, cache: Path, seed: int) -> Array:
    view = _view(frame, source, model, cache)
    maps, lines = maps_and_lines(view)
    orientations = axis_probabilities(maps, lines, view.photo.working, model, source == "primitives")
    return box_comparisons(maps, lines, orientations, cached_reference(frame, cache), seed)


def _trials(frame: Frame, trials: list[dict[str, float]], source: str, model: Model, cache: Path) -> list[dict]:
    view, reference = _view(frame, source, model, cache), cached_reference(frame, cache)
    cells = cells_of(Origin(view.photo, view, own_evidence=True), model, SETTINGS, source == "primitives")

    def counts(weights: dict[str, float]) -> dict[str, Array]:
        solve(cells, settings=Settings(weights=weights, time_limit=SETTINGS.time_limit))
        return frame_counts(decode(cells), reference, None, masks=False)

    key = fingerprint(frame), source, [part for part in model.checksums if "-weights" not in part[0]]
    return [cached(cache / "trials" / f"{key_of(key, trial)}.npz", partial(counts, trial)) for trial in trials]
