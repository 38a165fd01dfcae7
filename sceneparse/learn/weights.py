"""The weights of the five potentials, by grid search on frames that the evidence was not fitted on."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from skimage.measure import label

from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.evidence.view import View
from sceneparse.learn.boxes import box_comparisons, fit_ranker
from sceneparse.learn.cache import cached, cached_reference, fingerprint, in_parallel, key_of
from sceneparse.learn.dataset import Frame
from sceneparse.learn.metrics import covering, normal_errors, sizeable_planes
from sceneparse.learn.reference import Reference
from sceneparse.photo import read_photo
from sceneparse.pipeline import cells_of, look
from sceneparse.solver.solving import solve
from sceneparse.surfaces.decoding import chosen_planes

MOST_FRAMES = 48
# Only ratios matter, so local evidence stays at 1. Each stage searches its grid with the others fixed.
# Fold weights past these buy no accuracy, and leave CBC seconds of work.
START = {"local": 1.0, "room": 0.1, "smooth": 0.1, "convex": 0.1, "concave": 0.1}
STAGES = (
    [{"room": room, "smooth": smooth} for room in (0.03, 0.1, 0.3) for smooth in (0.1, 0.3, 1)],
    [{"convex": convex, "concave": concave} for convex in (0.1, 0.4) for concave in (0.1, 0.4)],
)
_DEGREES_PER_COVERING = 50  # one degree of error is traded for 0.02 of covering
_SETTINGS = Settings(threads=1, time_limit=3)


def view_of(frame: Frame, source: str, model: Model) -> View:
    return look(read_photo(frame.image()), frame.K, None, source, model, _SETTINGS)


def fit_boxes(frames: list[Frame], source: str, model: Model, cache: Path, seed: int, jobs: int) -> Array | None:
    work = partial(_comparisons, source=source, model=model, cache=cache, seed=seed)
    differences = np.concatenate(in_parallel(work, _spread(frames), jobs, f"ranking boxes ({source})"))
    return fit_ranker(differences) if len(differences) else None


def search_weights(frames: list[Frame], source: str, model: Model, cache: Path, jobs: int) -> dict[str, float]:
    best = START
    for number, stage in enumerate(STAGES, 1):
        trials = [best | change for change in stage]
        work = partial(_trials, trials=trials, source=source, model=model, cache=cache)
        results = in_parallel(work, _spread(frames), jobs, f"searching weights ({source}, {number}/{len(STAGES)})")
        degrees, covered = np.nan_to_num(results).mean(0).T
        best = trials[(degrees - _DEGREES_PER_COVERING * covered).argmin()]
    return best


def quality(cells: nx.Graph, weights: Mapping[str, float], reference: Reference) -> tuple[float, float]:
    """Mean degrees of error on planes, and covering, before outlines are drawn."""
    view = cells.graph["view"]
    solve(cells, settings=Settings(weights=weights, time_limit=_SETTINGS.time_limit))
    planes, _ = chosen_planes(cells, view)
    normals = np.where(planes.planar[planes.labels, None], planes.normals[planes.labels], view.maps.normals)
    errors = normal_errors(normals, reference)[sizeable_planes(reference) >= 0]
    return errors.mean() if len(errors) else np.nan, covering(label(planes.labels + 1, connectivity=1), reference)


def _spread(frames: list[Frame]) -> list[Frame]:
    return [frames[i] for i in np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))]


def _comparisons(frame: Frame, source: str, model: Model, cache: Path, seed: int) -> Array:
    return box_comparisons(view_of(frame, source, model), cached_reference(frame, cache), seed)


def _trials(frame: Frame, trials: list[dict[str, float]], source: str, model: Model, cache: Path) -> Array:
    def compute() -> dict[str, Array]:
        cells, reference = cells_of(view_of(frame, source, model), model, source), cached_reference(frame, cache)
        return {"results": np.array([quality(cells, weights, reference) for weights in trials])}

    parts = [part for part in model.checksums if "-weights" not in part[0]]
    return cached(cache / "trials" / f"{key_of(fingerprint(frame), trials, source, parts)}.npz", compute)[
        "results"
    ]
