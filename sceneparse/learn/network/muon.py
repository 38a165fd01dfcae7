"""Muon (Jordan et al. 2024) in float32: torch's own works in bfloat16, which many CPUs only emulate."""

from collections import defaultdict

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum whose updates are made orthogonal, for matrices and convolution kernels."""

    def __init__(self, parameters: list[Tensor], lr: float, weight_decay: float) -> None:
        alike = defaultdict(list)  # each shape is updated in one batch
        for parameter in parameters:
            alike[parameter.shape].append(parameter)
        super().__init__([{"params": own} for own in alike.values()], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            parameters = group["params"]
            gradients = torch.stack([parameter.grad for parameter in parameters]).flatten(2)
            state = self.state[parameters[0]]
            state["momentum"] = state.get("momentum", gradients).lerp(gradients, 0.07)
            updates = _orthogonal(gradients.lerp(state["momentum"], 0.93))
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            for parameter, update in zip(parameters, updates, strict=True):
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=rate)


def _orthogonal(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices
