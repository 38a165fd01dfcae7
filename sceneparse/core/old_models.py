"""What only model folders of formats 1 and 2 need.

Their `network-boxes`, `network-weights` and `potential-weights` are of potentials that no longer exist.
"""

from collections.abc import Callable, Mapping

import numpy as np

from sceneparse.core.geometry import Array

# The features that each judge has gained since format 2, by the old feature that they stand before.
_NEW_FEATURES = {"affinity": [7], "region": [68] * 8, "relation": [7]}
# The old region judge's IoU also stands in for its IoU with a plane, and sharpened, for finding one.
_VERDICTS, _SHARPENED = [0, 1, 2, 0, 0], np.array([1, 1, 1, 1, 2.5], np.float32)


def _judges(potentials: Mapping[str, Array]) -> dict[str, Array]:
    """They answer as they did, and give the new features no weight."""
    arrays = dict(potentials)
    for judge, places in _NEW_FEATURES.items():
        arrays[f"{judge}.0.matrix"] = np.insert(arrays[f"{judge}.0.matrix"], places, 0, 0)
    return arrays | {
        name: arrays[name][..., _VERDICTS] * _SHARPENED for name in ("region.2.matrix", "region.2.bias")
    }


# For a part that a folder lacks: the old part that it may have instead, and how that is converted.
FORERUNNERS: dict[str, tuple[str, Callable[[Mapping[str, Array]], dict[str, Array]]]] = {
    "judges": ("potentials", _judges)
}
