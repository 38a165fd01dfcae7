"""DINOv2-small (Oquab et al. 2023) as an ONNX graph with 8-bit weights, built from its checkpoint."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array, Size
from sceneparse.evidence.runtime import start_session

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
CHECKPOINT = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "SCENEPARSE_ENCODER"

PATCH = 14
WIDTH = 384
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


class _Graph:
    """Collects ONNX nodes. Arrays passed as inputs become constants."""

    def __init__(self, quantized: bool) -> None:
        self.quantized = quantized
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x: str, weight: Array, bias: Array) -> str:
        if not self.quantized:
            return self.add("Add", self.add("MatMul", x, weight.T), bias)
        # Seven bits: with eight, sums saturate on processors without VNNI, and results would differ.
        step = np.abs(weight).max(1).clip(1e-12) / np.float32(63)
        integers = np.rint(weight / step[:, None]).astype(np.int8).T
        return self.add("DynamicQuantizeMatMul", x, integers, step, "", bias, domain="com.microsoft")

    def normalized(self, x: str) -> str:
        return self.add("LayerNormalization", x, np.ones(WIDTH, "f"), epsilon=1e-6)

    def model(self, sources: tuple[str, ...], result: str) -> bytes:
        *inputs, output = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in (*sources, result))
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name


def _block(graph: _Graph, x: str, weights: dict[str, Array]) -> str:
    """One transformer block, with its norms' and layer scales' factors folded into the matrices."""

    def after_norm(normalized: str, norm: str, layer: str) -> str:
        matrix, bias = weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        shifted = bias + matrix @ weights[f"{norm}.bias"]
        return graph.linear(normalized, matrix * weights[f"{norm}.weight"], shifted)

    def before_scale(x: str, layer: str, scale: str) -> str:
        factor = weights[f"{scale}.lambda1"]
        return graph.linear(x, weights[f"{layer}.weight"] * factor[:, None], weights[f"{layer}.bias"] * factor)

    normalized = graph.normalized(x)
    parts = [after_norm(normalized, "norm1", f"attention.attention.{n}") for n in ("query", "key", "value")]
    attended = graph.add("MultiHeadAttention", *parts, num_heads=WIDTH // 64, domain="com.microsoft")
    x = graph.add("Add", x, before_scale(attended, "attention.output.dense", "layer_scale1"))
    hidden = graph.add("Gelu", after_norm(graph.normalized(x), "norm2", "mlp.fc1"))
    return graph.add("Add", x, before_scale(hidden, "mlp.fc2", "layer_scale2"))


def _transformer(weights: dict[str, Array], quantized: bool) -> bytes:
    # Even the patches' projection is in the graph: NumPy's BLAS threads would spin on through the whole run.
    graph, taps = _Graph(quantized), []
    projection = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0).reshape(-1, WIDTH)
    x = graph.add("Add", graph.add("MatMul", "patches", projection), "positions")
    for number in range(max(TAPPED_BLOCKS) + 1):
        prefix = f"encoder.layer.{number}."
        x = _block(graph, x, {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)})
        if number in TAPPED_BLOCKS:
            taps.append(graph.normalized(x))
    return graph.model(("patches", "positions"), graph.add("Concat", *taps, axis=-1))


class Encoder:
    """Turns an RGB image whose sides are multiples of `PATCH` into (rows, columns, FEATURES)."""

    def __init__(self, threads: int, provider: str = "CPUExecutionProvider") -> None:
        weights = read_checkpoint()
        quantized = provider == "CPUExecutionProvider"  # other providers lack the 8-bit operator
        self._session = start_session(_transformer(weights, quantized), threads, provider)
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
