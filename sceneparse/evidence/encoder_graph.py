"""The encoder's transformer as an ONNX graph, with 8-bit weights on the CPU."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sceneparse.core.geometry import Array
from sceneparse.evidence.encoder import TAPPED_BLOCKS, WIDTH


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


def transformer(weights: dict[str, Array], quantized: bool) -> bytes:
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
