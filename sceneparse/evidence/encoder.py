"""DINOv2-small (Oquab et al. 2023) on onnxruntime, from its published checkpoint."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load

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
_MEAN, _DEVIATION = np.array([123.675, 116.28, 103.53], "f"), np.array([58.395, 57.12, 57.375], "f")


def read_checkpoint() -> dict[str, Array]:
    """The encoder's weights, from the user's folder or the Hugging Face cache."""
    advice = (
        f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{CHECKPOINT} and set "
        f'{FOLDER_VARIABLE} to its folder, or use evidence="primitives", which needs no download'
    )
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, CHECKPOINT)
    else:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            # A download call goes online even when the file is cached.
            cached = try_to_load_from_cache(REPOSITORY, CHECKPOINT, revision=REVISION)
            path = Path(
                cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, CHECKPOINT, revision=REVISION)
            )
        except Exception as error:  # the hub's errors come from several libraries and share no base
            raise ModelError(f"cannot fetch {REPOSITORY} ({type(error).__name__}). {advice}") from error
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}. {advice}") from error
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise ModelError(f"{path} has the wrong checksum, so delete it. {advice}")
    return load(data)


def graph_path(quantized: bool) -> Path:
    """The transformer in ONNX, with placeholders for `graph_weights`."""
    return Path(__file__).with_name("encoder-int8.onnx" if quantized else "encoder-float.onnx")


class Encoder:
    """Turns an RGB image whose sides are multiples of `PATCH` into (rows, columns, FEATURES)."""

    def __init__(self, threads: int, provider: str = "CPUExecutionProvider") -> None:
        weights = read_checkpoint()
        quantized = provider == "CPUExecutionProvider"  # other providers lack the 8-bit operator
        self._constants = graph_weights(weights, quantized)  # kept, since the session may only borrow them
        self._session = start_session(graph_path(quantized).read_bytes(), threads, provider, self._constants)
        positions = weights["embeddings.position_embeddings"][0]
        class_token = weights["embeddings.cls_token"][0] + positions[0]
        square = (positions[1:] + weights["embeddings.patch_embeddings.projection.bias"]).reshape(37, 37, WIDTH)

        @lru_cache(8)
        def positions_for(grid: Size) -> Array:
            parts = [cv2.resize(part, grid, interpolation=cv2.INTER_CUBIC) for part in np.split(square, 96, -1)]
            return np.vstack([class_token, np.dstack(parts).reshape(-1, WIDTH)])

        self._positions_for = positions_for

    def __call__(self, image: Array) -> Array:
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        patches = ((image - _MEAN) / _DEVIATION).reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2)
        patches = np.pad(
            patches.reshape(1, rows * columns, -1), ((0, 0), (1, 0), (0, 0))
        )  # none for the class token
        (features,) = self._session.run(
            None, {"patches": patches, "positions": self._positions_for((columns, rows))}
        )
        return features[0, 1:].reshape(rows, columns, FEATURES)
