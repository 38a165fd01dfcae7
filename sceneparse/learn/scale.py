"""The one factor that makes the network's metres best on rooms that it was not fitted on."""

from functools import partial

import numpy as np

from sceneparse.core.geometry import Array, resized_labels, size_of
from sceneparse.core.model import Model
from sceneparse.evidence.network import NetworkSource, depth_correction
from sceneparse.learn.cache import in_parallel
from sceneparse.learn.dataset import Frame
from sceneparse.learn.observing import SETTINGS
from sceneparse.photo import read_photo


def fit_scale(frames: list[Frame], model: Model, jobs: int) -> dict[str, Array]:
    """The part "scale": the log factor with the least mean relative error of depth."""
    ratios = np.concatenate(in_parallel(partial(_ratios, model=model), frames, jobs, "measuring the scale"))
    return {"log_factor": np.array([depth_correction(model) + np.log(best_factor(ratios))], np.float32)}


def best_factor(ratios: Array) -> float:
    """The `f` with the least mean `abs(f * ratios - 1)`, which is a weighted median."""
    return float(np.quantile(1 / ratios, 0.5, weights=ratios, method="inverted_cdf"))


def _ratios(frame: Frame, model: Model) -> Array:
    predicted = NetworkSource(read_photo(frame.image()), model, SETTINGS)(frame.K).depth
    assert predicted is not None
    measured = resized_labels(frame.depth(), size_of(predicted))
    return (predicted[measured > 0] / measured[measured > 0])[::11]
