"""DINOv2-small (Oquab et al. 2023) on onnxruntime, from its published checkpoint."""

import hashlib
import os
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array, Size
from sceneparse.evidence.encoder_weights import WIDTH, graph_weights
from sceneparse.evidence.runtime import start_session

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
CHECKPOINT = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "SCENEPARSE_ENCODER"

PATCH = 14
TAPPED_BLOCKS = (2, 5, 8, 11)
FEATURES = WIDTH * len(TAPPED_BLOCKS)
MEAN, DEVIATION = np.array([123.675, 116.28, 103.53], "f"), np.array([58.395, 57.12, 57.375], "f")
_STANDARD = (np.arange(256, dtype="f")[None, :, None] - MEAN) / DEVIATION


def read_checkpoint() -> dict[str, Array]:
    """The encoder's weights, from the user's folder or the Hugging Face cache."""
    advice = (
        f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{CHECKPOINT} and set "
        f'{FOLDER_VARIABLE} to its folder, or use evidence="primitives", which needs no download'
    )
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, CHECKPOINT)
    else:
        try:
            path = _in_hub_cache()
        except Exception as error:  # the hub's errors come from several libraries and share no base
            raise ModelError(f"cannot fetch {REPOSITORY} ({type(error).__name__}). {advice}") from error
    try:
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}. {advice}") from error
    if checksum != SHA256:
        # The cache links to its files, and would link to the same one again.
        raise ModelError(f"{path.resolve()} has the wrong checksum, so delete it. {advice}")
    return load_file(path)


def _in_hub_cache() -> Path:
    """The checkpoint's place in the hub's documented layout, to which it is downloaded if need be.

    A download call goes online even for a cached file, and just importing one takes a fifth of the loading.
    """
    import huggingface_hub
    from huggingface_hub.constants import HF_HUB_CACHE

    path = Path(HF_HUB_CACHE, f"models--{REPOSITORY.replace('/', '--')}", "snapshots", REVISION, CHECKPOINT)
    return (
        path if path.exists() else Path(huggingface_hub.hf_hub_download(REPOSITORY, CHECKPOINT, revision=REVISION))
    )


def graph_path(quantized: bool) -> Path:
    """The transformer in ONNX, with placeholders for `graph_weights`."""
    return Path(__file__).with_name("encoder-int8.onnx" if quantized else "encoder-float.onnx")


def patches_of(image: Array) -> Array:
    """(1 + rows * columns, 3 * PATCH**2): a row of zeros for the class token, then each patch's colours."""
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    patches = cv2.LUT(image, _STANDARD).reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2)
    return np.pad(patches.reshape(rows * columns, -1), ((1, 0), (0, 0)))


def positions_of(checkpoint: Mapping[str, Array], grid: Size) -> Array:
    """(1 + rows * columns, width): what is added to the projected `patches_of` an image."""
    positions = checkpoint["embeddings.position_embeddings"][0]
    square = (positions[1:] + checkpoint["embeddings.patch_embeddings.projection.bias"]).reshape(37, 37, -1)
    fours = np.split(square, square.shape[-1] // 4, -1)
    parts = [cv2.resize(part, grid, interpolation=cv2.INTER_CUBIC) for part in fours]
    return np.vstack([checkpoint["embeddings.cls_token"][0] + positions[0], *np.dstack(parts)])


class Encoder:
    """Turns an RGB image whose sides are multiples of `PATCH` into (rows, columns, FEATURES)."""

    def __init__(
        self, checkpoint: Mapping[str, Array], threads: int, provider: str = "CPUExecutionProvider"
    ) -> None:
        quantized = provider == "CPUExecutionProvider"  # other providers lack the 8-bit operator
        self._constants = graph_weights(checkpoint, quantized)  # kept, since the session may only borrow them
        self._session = start_session(graph_path(quantized).read_bytes(), threads, provider, self._constants)
        embeddings = {name: array for name, array in checkpoint.items() if name.startswith("embeddings")}
        self._positions = lru_cache(8)(partial(positions_of, embeddings))

    def __call__(self, image: Array) -> Array:
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        inputs = {"patches": patches_of(image)[None], "positions": self._positions((columns, rows))}
        return self._session.run(None, inputs)[0][0, 1:].reshape(rows, columns, FEATURES)
