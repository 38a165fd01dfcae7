"""The head and the decoder as ONNX, and their weights read back from it."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn


def exported(module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    """The graph takes maps of any height and width, and holds each weight under its name."""
    sides = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name, x in inputs.items() if x.ndim == 4}
    names = {"input_names": list(inputs), "output_names": list(outputs), "dynamic_axes": sides}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file := io.BytesIO(),
            dynamo=False,
            do_constant_folding=False,
            **names,
        )
    return file.getvalue()


def restore(module: nn.Module, graph: bytes) -> None:
    """Gives `module` the weights that it was `exported` with."""
    stored = onnx.load_from_string(graph).graph
    arrays = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in stored.initializer}
    for node in stored.node:
        if node.op_type == "Identity" and node.input[0] in arrays:  # equal tensors are stored once
            arrays[node.output[0]] = arrays[node.input[0]]
        elif node.op_type == "MatMul" and node.input[1] in arrays:
            # Format 1 has a linear layer's matrix transposed, and only its node, "/a/a.0/b/MatMul", names it.
            scopes = node.name.split("/")[1:-1] or ["read"]
            path = [a for a, b in zip(scopes, [*scopes[1:], ""], strict=True) if not b.startswith(f"{a}.")]
            arrays[".".join([*path, "weight"])] = arrays[node.input[1]].T
    if "mean" in arrays:  # format 1, which folded the features' deviation into the weights
        deviation = module.read.deviation
        arrays |= {"read.weight": arrays["read.weight"] * deviation, "read.deviation": deviation}
        arrays["read.mean"] = arrays["mean"]
    module.load_state_dict({name: arrays[name] for name in module.state_dict()})
