"""The potentials' weights and the box ranker, fitted on frames that the evidence was not fitted on."""

from functools import partial
from pathlib import Path

import numpy as np

from sceneparse.cells.region_cells import REGION_WEIGHTS
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.learn.boxes import box_comparisons, fit_ranker
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.metrics import geometry_counts, summary
from sceneparse.learn.network.lessons import frame_lesson
from sceneparse.learn.observing import SETTINGS, maps_and_lines, observed
from sceneparse.learn.potentials.examples import Example
from sceneparse.papers.grid_cells import GRID_WEIGHTS
from sceneparse.papers.primitives.assignment import soft_assignment
from sceneparse.pipeline import Origin, cells_of
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import decode_cells

MOST_FRAMES = 48
WEIGHTS = {"primitives": GRID_WEIGHTS, "network": REGION_WEIGHTS}
FACTORS = (0.6, 1 / 0.6)
# What a unit of each figure is worth in choosing weights, and the least gain that is more than chance.
_WORTH = {
    "covering": 100,
    "on planes mean": -2,
    "plane recall %": 0.5,
    "relation recall %": 0.25,
    "relation precision %": 0.25,
    "corners folded %": 0.1,
    "categories IoU %": 0.1,
    "surfaces": -0.25,
}
_LEAST_GAIN = 0.4


def fit_boxes(frames: list[Frame], model: Model, cache: Path, seed: int, jobs: int) -> Array | None:
    work = partial(_comparisons, model=model, cache=cache, seed=seed)
    differences = np.concatenate(in_parallel(work, _spread(frames), jobs, "ranking boxes"))
    return fit_ranker(differences) if len(differences) else None


def search_weights(frames: list[Frame], source: str, model: Model, cache: Path, jobs: int) -> dict[str, float]:
    """From the model's own weights, each in turn is multiplied by each of `FACTORS`, and the best is kept."""
    best = {name: float(value[0]) for name, value in sorted(model.arrays(WEIGHTS[source]).items())}
    for name in list(best) if FACTORS else ():
        trials = [best | {name: best[name] * factor} for factor in (1, *FACTORS)]
        work = partial(_trials, trials=trials, source=source, model=model, cache=cache)
        results = in_parallel(work, _spread(frames), jobs, f"weighing {name} ({source})")
        figures = [summary(counts) for counts in zip(*results, strict=True)]
        worths = np.nansum([[worth * own[name] for name, worth in _WORTH.items()] for own in figures], 1)
        worths[0] += _LEAST_GAIN
        best = trials[worths.argmax()]
    return best


def _spread(frames: list[Frame]) -> list[Frame]:
    return [frames[i] for i in np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))]


def _comparisons(frame: Frame, model: Model, cache: Path, seed: int) -> Array:
    view = observed(frame.image(), frame.K, "primitives", model)
    maps, lines = maps_and_lines(view)
    orientations = soft_assignment(maps, lines, view.photo.working, model.arrays("assignment")["weights"])
    return box_comparisons(maps, lines, orientations, cached_reference(frame, cache), seed)


def _trials(frame: Frame, trials: list[dict[str, float]], source: str, model: Model, cache: Path) -> list[dict]:
    if grids := source == "primitives":
        view = observed(frame.image(), frame.K, source, model)
    else:
        view = Example(frame_lesson(frame, cache), frame, 0, source).load(model, cache)[0]
    cells, reference = cells_of(Origin(view.photo, view), model, SETTINGS, grids), cached_reference(frame, cache)

    def counts(weights: dict[str, float]) -> dict[str, Array]:
        solve(cells, settings=Settings(weights=weights, time_limit=SETTINGS.time_limit))
        return geometry_counts(decode_cells(cells), reference)

    key = fingerprint(frame), source, [part for part in model.checksums if "-weights" not in part[0]]
    return [cached(cache / "trials" / f"{key_of(key, trial)}.npz", partial(counts, trial)) for trial in trials]
