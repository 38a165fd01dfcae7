"""Writes the encoder's ONNX graphs, without their weights. Run this module after changing it.

They are shipped ready-made because importing onnx would cost every process a second.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sceneparse.core.geometry import Array
from sceneparse.evidence.encoder import TAPPED_BLOCKS, graph_path, read_checkpoint
from sceneparse.evidence.encoder_weights import BLOCKS, WIDTH, graph_weights


class _Graph:
    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[Any] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def linear(self, x: str, layer: str) -> str:
        matrix, step, bias = (f"{layer}.{part}" for part in ("matrix", "step", "bias"))
        if step in self.weights:
            return self.add("DynamicQuantizeMatMul", x, matrix, step, "", bias, domain="com.microsoft")
        return self.add("Add", self.add("MatMul", x, matrix), bias)

    def normalized(self, x: str) -> str:
        return self.add("LayerNormalization", x, "ones", epsilon=1e-6)

    def model(self, sources: tuple[str, ...], result: str) -> bytes:
        *inputs, output = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in (*sources, result))
        constants = [_placeholder(name, array) for name, array in self.weights.items()]
        constants.append(numpy_helper.from_array(np.ones(WIDTH, np.float32), "ones"))
        graph = helper.make_graph(self.nodes, "encoder", inputs, [output], constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def _placeholder(name: str, array: Array) -> TensorProto:
    """A constant whose values the session is given as it starts."""
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="given")
    return tensor


def _block(graph: _Graph, x: str, number: int) -> str:
    normalized = graph.normalized(x)
    parts = [graph.linear(normalized, f"{number}.{name}") for name in ("query", "key", "value")]
    attended = graph.add("MultiHeadAttention", *parts, num_heads=WIDTH // 64, domain="com.microsoft")
    x = graph.add("Add", x, graph.linear(attended, f"{number}.mix"))
    hidden = graph.add("Gelu", graph.linear(graph.normalized(x), f"{number}.widen"))
    return graph.add("Add", x, graph.linear(hidden, f"{number}.narrow"))


def transformer(quantized: bool) -> bytes:
    # Even the patches' projection is in the graph: NumPy's BLAS threads would spin on through the whole run.
    graph, taps = _Graph(graph_weights(read_checkpoint(), quantized)), []
    x = graph.add("Add", graph.add("MatMul", "patches", "projection"), "positions")
    for number in range(BLOCKS):
        x = _block(graph, x, number)
        if number in TAPPED_BLOCKS:
            taps.append(graph.normalized(x))
    return graph.model(("patches", "positions"), graph.add("Concat", *taps, axis=-1))


if __name__ == "__main__":
    for quantized in (True, False):
        graph_path(quantized).write_bytes(transformer(quantized))
