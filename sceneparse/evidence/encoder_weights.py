"""The published checkpoint as the constants of the encoder's ONNX graph."""

from collections.abc import Iterator, Mapping

import numpy as np

from sceneparse.core.geometry import Array

WIDTH, BLOCKS = 384, 12


def graph_weights(checkpoint: Mapping[str, Array], quantized: bool) -> dict[str, Array]:
    """Each linear layer's `matrix` and `bias`. A quantized one holds integers, with a `step` for each column."""
    projection = checkpoint["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    weights = {"projection": projection.reshape(-1, WIDTH)}
    for block in range(BLOCKS):
        for layer, matrix, bias in _layers(checkpoint, f"encoder.layer.{block}"):
            if quantized:
                # Seven bits: with eight, sums saturate on processors without VNNI, and results would differ.
                largest = np.maximum(matrix.max(1), -matrix.min(1))
                weights[f"{block}.{layer}.step"] = step = largest.clip(1e-12) / np.float32(63)
                matrix /= step[:, None]
                matrix = np.rint(matrix, out=matrix).astype(np.int8)
            weights |= {f"{block}.{layer}.matrix": matrix.T, f"{block}.{layer}.bias": bias}
    return {name: np.ascontiguousarray(array) for name, array in weights.items()}


def _layers(checkpoint: Mapping[str, Array], block: str) -> Iterator[tuple[str, Array, Array]]:
    """One block's linear layers as new arrays, with the norm before or the layer scale after folded into each."""

    def pair(name: str) -> tuple[Array, Array]:
        return checkpoint[f"{block}.{name}.weight"], checkpoint[f"{block}.{name}.bias"]

    after_norms = {name: (f"attention.attention.{name}", "norm1") for name in ("query", "key", "value")}
    for name, (layer, norm) in (after_norms | {"widen": ("mlp.fc1", "norm2")}).items():
        (matrix, bias), (gain, shift) = pair(layer), pair(norm)
        yield name, matrix * gain, bias + matrix @ shift
    for name, layer, number in (("mix", "attention.output.dense", 1), ("narrow", "mlp.fc2", 2)):
        (matrix, bias), scale = pair(layer), checkpoint[f"{block}.layer_scale{number}.lambda1"]
        yield name, matrix * scale[:, None], bias * scale
