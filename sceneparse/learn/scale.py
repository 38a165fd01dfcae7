"""The factors that make the network's metres and expected errors right on rooms that it was not fitted on."""

from functools import partial
from pathlib import Path

import numpy as np

from sceneparse.core.geometry import Array, degrees_between, resized_labels
from sceneparse.core.model import Model
from sceneparse.evidence.network import NetworkSource, head_corrections
from sceneparse.learn.cache import cached_reference, in_parallel
from sceneparse.learn.dataset import Frame
from sceneparse.learn.observing import SETTINGS
from sceneparse.photo import read_photo


def fit_scale(frames: list[Frame], model: Model, cache: Path, jobs: int) -> dict[str, Array]:
    """The part "scale": what is added to the head's `log_depth` and `log_uncertainty`."""
    work = partial(_ratios, model=model, cache=cache)
    depths, errors = np.hstack(in_parallel(work, frames, jobs, "measuring the scale"))
    factors, before = {"log_depth": best_factor(depths), "log_uncertainty": errors.mean()}, head_corrections(model)
    return {name: np.array([before.get(name, 0) + np.log(f)], np.float32) for name, f in factors.items()}


def best_factor(ratios: Array) -> float:
    """The `f` with the least mean `abs(f * ratios - 1)`, which is a weighted median."""
    return float(np.quantile(1 / ratios, 0.5, weights=ratios, method="inverted_cdf"))


def _ratios(frame: Frame, model: Model, cache: Path) -> Array:
    """(2, pixels): predicted over measured depth, and the normals' true over their expected error."""
    said, reference = (
        NetworkSource(read_photo(frame.image()), model, SETTINGS)(frame.K),
        cached_reference(frame, cache),
    )
    valid, depth, normals = (
        resized_labels(a, said.size) for a in (reference.valid, reference.depth, reference.normals)
    )
    return np.array([said.depth / depth, degrees_between(said.normals, normals) / said.uncertainty])[:, valid]
