"""The arrays of one file of a model, checked so that a wrong one is named before it is used."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

import numpy as np

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array

# Shapes by the array's name or its wildcard. A word stands for one length that the model chooses.
Layout = Mapping[str, tuple[int | str, ...]]


def _perceptron(name: str, features: int, outputs: int) -> dict[str, tuple[int | str, ...]]:
    sides: tuple[int | str, ...] = features, f"{name} first", f"{name} second", outputs
    matrices = {f"{name}.{layer}.matrix": sides[layer : layer + 2] for layer in range(len(sides) - 1)}
    return matrices | {name.replace("matrix", "bias"): shape[1:] for name, shape in matrices.items()}


_LAYOUTS: dict[str, Layout] = {
    "assignment": {"weights": (123,)},
    "clutter": {"weights": (12, 4)},
    "*-boxes": {"ranker": (7,)},
    "*-weights": {"*": (1,)},
    "judges": _perceptron("affinity", 82, 1) | _perceptron("region", 76, 5) | _perceptron("relation", 97, 4),
    "potentials": _perceptron("affinity", 81, 1) | _perceptron("region", 68, 3) | _perceptron("relation", 96, 4),
    "masks": _perceptron("material", 63, 4) | {"blend": (3,), "outline": (2,)},
    "room": {"outline": (29,), "joins": (3, 16), "sizes": (14, 2)},
    "primitives": {
        "biases": ("count",),
        "detectors": ("count", 708),
        "templates": ("count", 16, 16, 23),
        "prior": ("rows", "columns", 23),
    },
}


class CheckedArrays(dict[str, Array]):
    """Arrays by name. Asking for one that is missing raises `ModelError`."""

    def __init__(self, arrays: Mapping[str, Array], path: Path) -> None:
        super().__init__(arrays)
        self.path = path
        for name, array in arrays.items():
            if array.dtype.kind not in "fiu" or (array.dtype.kind == "f" and not np.isfinite(array).all()):
                self.refuse(f"{name!r} holds values that are not finite numbers")
        for pattern, layout in _LAYOUTS.items():
            if fnmatchcase(path.stem, pattern):
                self.shaped(layout)

    def __missing__(self, name: str) -> NoReturn:
        self.refuse(f"it lacks the array {name!r}")

    def shaped(self, layout: Layout) -> "CheckedArrays":
        """This part, if it has every array of `layout` in that shape."""
        chosen: dict[str, int] = {}
        for pattern, wanted in layout.items():
            for name in [name for name in self if fnmatchcase(name, pattern)] or [pattern]:
                shape = self[name].shape
                sides = zip(wanted, shape, strict=False)
                expected = tuple(chosen.setdefault(w, max(n, 1)) if isinstance(w, str) else w for w, n in sides)
                if len(shape) != len(wanted) or shape != expected:
                    self.refuse(f"{name!r} has the shape {shape}, not {expected + wanted[len(expected) :]}")
        return self

    def refuse(self, reason: str) -> NoReturn:
        raise ModelError(f"{self.path} is damaged: {reason}; train that part again, or restore the file")
