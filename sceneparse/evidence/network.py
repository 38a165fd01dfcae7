"""Evidence from a frozen DINOv2 encoder and a small trained head."""

import threading
from functools import lru_cache

import numpy as np
from scipy.special import expit, softmax

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array, centred_intrinsics, resized, scaling, size_with_area
from sceneparse.core.model import Model
from sceneparse.core.records import Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.encoder import PATCH, Encoder
from sceneparse.evidence.head_inputs import TYPICAL_FOCAL, head_inputs
from sceneparse.evidence.runtime import Session, start_session
from sceneparse.photo import Photo

HEAD = "head.onnx"
_PATCHES = 24 * 18
_LOADING = threading.Lock()
_encoder = lru_cache(2)(Encoder)


@lru_cache(4)
def _head(model: Model, threads: int, provider: str) -> Session:
    try:
        return start_session(model.read(HEAD), threads, provider)
    except ModelError:
        raise
    except Exception as error:  # onnxruntime's errors share no base
        raise ModelError(f"{model.folder / HEAD} is not a usable ONNX model") from error


class NetworkSource:
    """Encodes the photo once; the head, which knows the camera, is cheap to run again."""

    def __init__(self, photo: Photo, model: Model, settings: Settings) -> None:
        with _LOADING:
            self._head = _head(model, settings.threads, settings.provider)
            encoder = _encoder(settings.threads, settings.provider)
        columns, rows = size_with_area(photo.size, _PATCHES)
        self._size, self._photo_size = (columns * PATCH, rows * PATCH), photo.size
        self._image = resized(photo.working, self._size)
        self._features = encoder(self._image)

    def guess(self) -> tuple[Evidence, Array]:
        evidence, focal = self._run(None)
        zoom = np.sqrt(np.prod(self._photo_size) / np.prod(self._size))
        return evidence, centred_intrinsics(focal * zoom, self._photo_size)

    def __call__(self, K: Array) -> Evidence:
        return self._run(scaling(self._photo_size, self._size) @ K)[0]

    def _run(self, K: Array | None) -> tuple[Evidence, float]:
        inputs = {name: array[None] for name, array in head_inputs(self._features, self._image, K).items()}
        names = [output.name for output in self._head.get_outputs()]
        out = {name: array[0] for name, array in zip(names, self._head.run(names, inputs), strict=True)}
        evidence = Evidence(
            normals=out["normals"],
            depth=np.exp(out["log_depth"][..., 0]),
            edges=expit(out["edges"]),
            roles=softmax(out["roles"], -1),
            uncertainty=np.degrees(np.exp(out["log_uncertainty"][..., 0])),
            planarity=expit(out["planarity"][..., 0]),
            embedding=out["embedding"],
            bare=expit(out["bare"][..., 0]),
        )
        return evidence, TYPICAL_FOCAL * float(np.exp(out["log_focal"][0]))
