"""Evidence from a tuned DINOv2 encoder, a head for geometry and a decoder for detail."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import expit, softmax

from sceneparse.core.checked_arrays import CheckedArrays, Layout
from sceneparse.core.classes import CHANNEL, CLASS_ROLES
from sceneparse.core.detail import FINE, Detail
from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array, centred_intrinsics, resized, scaling, size_with_area, unit
from sceneparse.core.model import Model
from sceneparse.core.records import FLOOR, Evidence
from sceneparse.core.settings import Settings
from sceneparse.core.threads import meanwhile, thread_count
from sceneparse.evidence.encoder import PATCH, Encoder, read_checkpoint
from sceneparse.evidence.encoder_tuning import difference_fault, with_difference
from sceneparse.evidence.head_inputs import (
    DETAIL_PER_PATCH,
    FINE_PER_PATCH,
    TYPICAL_FOCAL,
    camera_inputs,
    size_at,
    standardized,
)
from sceneparse.evidence.probes import PROBES, ROOMS, FramingCues, read_probes
from sceneparse.evidence.runtime import start_session
from sceneparse.photo import Photo

HEAD, DECODER, TUNING, FRAMING, SCALE = "head.onnx", "decoder.onnx", "tuning", "framing", "scale"
_MAP = "rows", "columns"
_COARSE: Layout = {
    **dict.fromkeys(("normals", "edges"), (*_MAP, 3)),
    **dict.fromkeys(("log_depth", "log_uncertainty", "planarity", "bare"), (*_MAP, 1)),
    "embedding": (*_MAP, "code"),
    "roles": (*_MAP, 4),
    "log_focal": (1,),
}
_FINE: Layout = {
    "edges": (*_MAP, 3),
    "embedding": (*_MAP, "code"),
    "classes": (*_MAP, len(CHANNEL)),
    "instances": ("few rows", "few columns", "instance"),
}
_CORRECTED: Layout = {"log_depth": (1,), "log_uncertainty": (1,)}
DECODED = tuple(_FINE)
_LOADING = threading.Lock()
# From classes to the four roles, and to bare floor, wall or ceiling.
_ROLES = np.eye(4, dtype=np.float32)[list(CLASS_ROLES)]
_BARE = (np.arange(len(CHANNEL)) <= CHANNEL["ceiling"]).astype(np.float32)


def network_checksums(model: Model) -> list[tuple[str, str]]:
    """Those of the files that the network's output depends on."""
    parts = HEAD, DECODER, f"{TUNING}.safetensors"
    return [(name, checksum) for name, checksum in model.holder_of(HEAD).checksums if name in parts]


def encoder_checkpoint(model: Model) -> dict[str, Array]:
    """The encoder that the model's head was fitted on: the published one, unless the model tuned it."""
    model, published = model.holder_of(HEAD), read_checkpoint()
    if not model.has(TUNING):
        return published
    tuning = model.arrays(TUNING)
    if fault := difference_fault(published, tuning):
        tuning.refuse(fault)
    return with_difference(published, tuning)


def head_corrections(model: Model) -> dict[str, float]:
    """What is added to outputs of the model's own head, by their names."""
    arrays = model.arrays(SCALE).shaped(_CORRECTED) if model.has(SCALE) else {}
    return {name: float(arrays[name][0]) for name in _CORRECTED if arrays}


class _Graph:
    """One ONNX file of a model. Whatever is wrong with it raises a `ModelError` that names it."""

    def __init__(self, model: Model, name: str, outputs: Layout, threads: int, provider: str) -> None:
        self._path, self._outputs = model.folder / name, outputs
        try:
            self._session = start_session(model.read(name), threads, provider)
        except ModelError:
            raise
        except Exception as error:  # onnxruntime's errors share no base
            raise ModelError(f"{self._path} is not a usable ONNX model") from error

    def __call__(self, inputs: dict[str, Array]) -> dict[str, Array]:
        names, wanted = list(self._outputs), [given.name for given in self._session.get_inputs()]
        try:
            results = self._session.run(names, {name: inputs[name][None] for name in wanted})
            outputs = {name: array[0] for name, array in zip(names, results, strict=True)}
        except MemoryError:
            raise
        except Exception as error:
            raise ModelError(f"{self._path} does not run on the encoder's features: {error!r:.300}") from error
        return CheckedArrays(outputs, self._path).shaped(self._outputs)


@dataclass(frozen=True)
class _Network:
    encoder: Encoder
    head: _Graph
    decoder: _Graph | None  # a format-1 model has none


def load_network(model: Model, settings: Settings) -> _Network:
    """It is kept for later parses."""
    with _LOADING:
        return _network(model.holder_of(HEAD), settings.threads, settings.provider)


@lru_cache(2)
def _network(model: Model, threads: int, provider: str) -> _Network:
    half = max(1, thread_count(threads) // 2)  # the head and the decoder run side by side
    head = _Graph(model, HEAD, _COARSE, half, provider)
    decoder = _Graph(model, DECODER, _FINE, half, provider) if model.has(DECODER) else None
    return _Network(Encoder(encoder_checkpoint(model), threads, provider), head, decoder)


class NetworkSource:
    """Encodes and decodes the photo once. Only the head knows the camera, and it is cheap to run again."""

    def __init__(self, photo: Photo, model: Model, settings: Settings, detail: Detail = FINE) -> None:
        self._model, self._network = model.holder_of(HEAD), load_network(model, settings)
        self._corrections = head_corrections(self._model)
        columns, rows = size_with_area(photo.size, detail.patches)
        self._size, self._photo_size = (columns * PATCH, rows * PATCH), photo.size
        self._image = resized(photo.working, self._size)
        self._features = self._network.encoder(self._image)
        self._threads = settings.threads
        self._fine: Callable[[], dict[str, Array]] | None = None
        self._outputs: dict[bytes | None, dict[str, Array]] = {}  # of the head, by the camera that it was told
        self._seen_by_head = self._image_at(DETAIL_PER_PATCH)

    def start_decoding(self) -> Callable[[], dict[str, Array]]:
        """Runs the decoder on another core, once; what it returns waits for the maps."""
        if self._fine is None:
            inputs = {"features": self._features, "image": self._image_at(FINE_PER_PATCH)}
            self._fine = meanwhile(partial(_decoded, self._network.decoder, inputs), self._threads)
        return self._fine

    def cues(self) -> FramingCues:
        """How the photo seems framed. A model with no probes for its encoder says that it is upright."""
        if not self._model.has(FRAMING):
            return FramingCues()
        probes = self._model.arrays(FRAMING).shaped(PROBES)
        if len(probes["bias"]) not in (5, 7):
            probes.refuse(f"it has {len(probes['bias'])} outputs, not 7")
        return read_probes(self._features, probes.shaped(ROOMS) if "rooms.basis" in probes else probes)

    def looks_steeply_down(self) -> bool:
        """Whether much floor is in view and faces the camera, so that little shows which way is up."""
        out = self._coarse(None)
        floor = softmax(out["roles"], -1)[..., FLOOR] > 0.5
        return bool(floor.mean() > 0.1 and unit(out["normals"][floor].mean(0))[2] < -0.5)

    def guess(self) -> tuple[Evidence, Array]:
        """Coarse normals, and the intrinsics that the head reads from the picture."""
        out = self._coarse(None)
        return _geometry(out), centred_intrinsics(self._focal(out), self._photo_size)

    def geometry(self, K: Array | None) -> Evidence:
        """The head's coarse maps and roles, without the decoder's. `K` is None for an unknown camera."""
        out = self._coarse(K)
        return replace(_geometry(out), roles=softmax(out["roles"], -1))

    def rough_focal(self, K: Array) -> float:
        """About the focal length of `guess`, at no cost beside the evidence for `K`.

        Being told `K` moves the head's opinion only a little, and away from `K`.
        """
        return self._focal(self._coarse(K))

    def __call__(self, K: Array) -> Evidence:
        fine = self.start_decoding()
        out = self._coarse(K)
        return replace(_geometry(out), **fine() or _without_decoder(out))

    def _image_at(self, per_patch: int) -> Array:
        return standardized(resized(self._image, size_at(self._size, per_patch)).astype(np.float32))

    def _coarse(self, K: Array | None) -> dict[str, Array]:
        if (key := None if K is None else K.tobytes()) not in self._outputs:
            camera = camera_inputs(self._size, None if K is None else scaling(self._photo_size, self._size) @ K)
            out = self._network.head({"features": self._features, "detail": self._seen_by_head} | camera)
            self._outputs[key] = out | {name: out[name] + change for name, change in self._corrections.items()}
        return self._outputs[key]

    def _focal(self, out: dict[str, Array]) -> float:
        zoom = np.sqrt(np.prod(self._photo_size) / np.prod(self._size))
        return float(TYPICAL_FOCAL * np.exp(out["log_focal"][0]) * zoom)


def _decoded(decoder: _Graph | None, inputs: dict[str, Array]) -> dict[str, Array]:
    if decoder is None:
        return {}
    fine = decoder(inputs)
    return fine | {"roles": fine["classes"] @ _ROLES, "bare": fine["classes"] @ _BARE}


def _geometry(out: dict[str, Array]) -> Evidence:
    return Evidence(
        normals=out["normals"],
        depth=np.exp(out["log_depth"][..., 0]),
        uncertainty=np.degrees(np.exp(out["log_uncertainty"][..., 0])),
        planarity=expit(out["planarity"][..., 0]),
    )


def _without_decoder(out: dict[str, Array]) -> dict[str, Array]:
    """The head's own coarse versions of the decoder's maps."""
    edges, roles, bare = expit(out["edges"]), softmax(out["roles"], -1), expit(out["bare"][..., 0])
    return {"edges": edges, "roles": roles, "embedding": out["embedding"], "bare": bare}
