"""Fits the conditional logit that assigns the primitives' normals to room axes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from sceneparse.core.geometry import Array, resized_labels, size_of
from sceneparse.intake.view import PinholeView
from sceneparse.learn.observing import maps_and_lines
from sceneparse.learn.reference import Reference
from sceneparse.papers.primitives.assignment import assignment_features

_DECAY = 2e-4


def assignment_samples(view: PinholeView, reference: Reference) -> tuple[Array, Array]:
    """Features and true axes of pixels whose normal lies along one."""
    features = assignment_features(*maps_and_lines(view), view.photo.working)
    normals, valid = (resized_labels(a, size_of(features))[::2, ::2] for a in (reference.normals, reference.valid))
    cosines = np.abs(normals @ view.camera.axes.T)
    usable = valid & (cosines.max(-1) > np.cos(np.radians(25)))
    return features[::2, ::2][usable], cosines.argmax(-1)[usable]


def fit_assignment(features: Array, axes: Array) -> Array:
    chosen, flat = np.eye(3)[axes], features.reshape(-1, features.shape[-1]).astype(float)

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax((flat @ weights).reshape(-1, 3), -1)
        slope = (np.exp(logs) - chosen).ravel() @ flat / len(axes)
        return -(logs * chosen).sum() / len(axes) + _DECAY * weights @ weights, slope + 2 * _DECAY * weights

    return minimize(loss, np.zeros(flat.shape[1]), jac=True, method="L-BFGS-B").x.astype(np.float32)
