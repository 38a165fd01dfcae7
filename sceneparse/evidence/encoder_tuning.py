"""A tuned encoder, stored as its difference from the published checkpoint in four bits a weight."""

from collections.abc import Mapping

import numpy as np

from sceneparse.core.geometry import Array

_LEVELS = 7  # on each side of zero


def difference(tuned: Mapping[str, Array], published: Mapping[str, Array]) -> dict[str, Array]:
    """What changed. A matrix is two codes to a byte, with a step for each row; a vector is kept whole."""
    arrays = {}
    for name, values in tuned.items():
        change = values - published[name]
        if change.any() and change.ndim == 2:
            arrays[f"{name}.step"] = step = np.abs(change).max(1, keepdims=True).clip(1e-12) / _LEVELS
            low, high = np.hsplit((np.rint(change / step) + _LEVELS).astype(np.uint8), 2)
            arrays[name] = low | high << 4
        elif change.any():
            arrays[name] = change
    return arrays


def difference_fault(published: Mapping[str, Array], arrays: Mapping[str, Array]) -> str | None:
    """Why `arrays` cannot be a `difference` from `published`, if they cannot."""
    shapes = {}
    for name in arrays.keys() & published.keys():
        shapes[name] = shape = published[name].shape
        if len(shape) == 2:
            shapes |= {name: (shape[0], shape[1] // 2), f"{name}.step": (shape[0], 1)}
    for name in sorted(arrays.keys() | shapes.keys()):
        kind = np.uint8 if f"{name}.step" in shapes else np.float32
        if name not in arrays or (arrays[name].shape, arrays[name].dtype) != (shapes.get(name), kind):
            return f"{name!r} is missing, or does not fit the encoder"
    return None


def with_difference(published: Mapping[str, Array], arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The checkpoint that `difference` was taken of, to within half a step."""
    tuned = dict(published)
    for name in arrays.keys() & published.keys():
        change = arrays[name]
        if change.ndim == 2:
            change = (np.hstack([change & 15, change >> 4]).view(np.int8) - _LEVELS) * arrays[f"{name}.step"]
        tuned[name] = np.add(published[name], change, out=change if change.ndim == 2 else None)
    return tuned
