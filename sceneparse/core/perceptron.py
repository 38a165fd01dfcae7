"""Small learned functions of hand-made features, stored as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array

LAYERS = 3


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Rectified layers. The arrays are called "NAME.0.matrix", "NAME.0.bias" and so on."""

    arrays: Mapping[str, Array]
    name: str

    def __call__(self, features: Array) -> Array:
        """(rows, outputs) logits for (rows, features)."""
        x = features
        for layer in range(LAYERS):
            x = np.maximum(x, 0) if layer else x
            x = x @ self.arrays[f"{self.name}.{layer}.matrix"] + self.arrays[f"{self.name}.{layer}.bias"]
        return x
