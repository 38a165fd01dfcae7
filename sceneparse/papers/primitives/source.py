"""The published system's evidence: no download and no neural network."""

from functools import lru_cache

import numpy as np
from scipy.special import softmax

from sceneparse.core.geometry import Array, size_with_area, unit
from sceneparse.core.model import Model
from sceneparse.core.records import Evidence
from sceneparse.evidence.custom import typical_intrinsics
from sceneparse.evidence.depth_edges import ORIENTATIONS
from sceneparse.papers.primitives.transfer import FOLDS, NORMALS, clutter_features, ready_bank, transfer
from sceneparse.photo import Photo

PASTED_PIXELS = 160 * 120
_FOLD_GAIN = 4.0  # a fold is thin, so even detections that agree on one seldom put it on the same pixel


@lru_cache(1)
def _bank(model: Model) -> dict[str, Array]:
    return ready_bank(model.arrays("primitives"))


class PrimitivesSource:
    """Detectors see only appearance, so their evidence is the same for every camera."""

    def __init__(self, photo: Photo, model: Model) -> None:
        self._size = photo.size
        pasted = transfer(photo.working, _bank(model), size_with_area(photo.size, PASTED_PIXELS))
        roles = softmax(clutter_features(photo.working, pasted) @ model.arrays("clutter")["weights"], -1)
        folds = (pasted[..., FOLDS] * _FOLD_GAIN).clip(0, 1)
        by_kind = folds.reshape(*folds.shape[:2], 2, ORIENTATIONS).max(-1)
        agreement = np.linalg.norm(pasted[..., NORMALS], axis=-1).clip(0, 1)
        self._evidence = Evidence(
            normals=unit(pasted[..., NORMALS]),
            edges=np.dstack([by_kind, np.zeros_like(agreement)]),
            roles=roles.astype(np.float32),
            uncertainty=np.degrees(np.arccos(agreement)),
            folds=folds,
        )

    def guess(self) -> tuple[Evidence, Array]:
        return self._evidence, typical_intrinsics(self._size)

    def __call__(self, K: Array) -> Evidence:
        return self._evidence
