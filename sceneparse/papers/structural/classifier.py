"""The probabilities that two superpixels are connected and coplanar, from stored arrays."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from sceneparse.core.checked_arrays import Layout
from sceneparse.core.geometry import Array

LABELS = ("connected", "coplanar")


def layout_of(arrays: Mapping[str, Array], features: int, bands: int) -> Layout:
    """The shapes that `arrays` must have, to classify pairs with so many features in so many bands."""
    layout: dict[str, tuple[int | str, ...]] = {}
    for row in range(bands):
        components = f"components of row {row}"
        layout |= {f"{row}.mean": (features,), f"{row}.projection": (features, components)}
        for key in (f"{row}.{label}" for label in LABELS):
            inputs = f"support vectors of {key}" if f"{key}.support" in arrays else components
            if inputs != components:
                layout |= {f"{key}.support": (inputs, components), f"{key}.gamma": (1,)}
            layout |= {f"{key}.weights": (inputs,), f"{key}.bias": (1,)}
    return layout


def predict(arrays: Mapping[str, Array], features: Array, rows: Array) -> Array:
    """(pairs, 2). Each band of the photo has its own PCA, and for each label a logistic model or an SVM."""
    logits = np.zeros((len(features), len(LABELS)))
    for row in np.unique(rows):
        reduced = (features[rows == row] - arrays[f"{row}.mean"]) @ arrays[f"{row}.projection"]
        for index, label in enumerate(LABELS):
            inputs, key = reduced, f"{row}.{label}"
            if f"{key}.support" in arrays:
                inputs = np.exp(-arrays[f"{key}.gamma"] * cdist(reduced, arrays[f"{key}.support"], "sqeuclidean"))
            logits[rows == row, index] = inputs @ arrays[f"{key}.weights"] + arrays[f"{key}.bias"]
    return np.minimum.accumulate(expit(logits), axis=1)  # what is coplanar is connected
