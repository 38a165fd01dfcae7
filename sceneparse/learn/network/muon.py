"""Muon (Jordan et al. 2024) in float32: torch's own works in bfloat16, which many CPUs only emulate."""

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum whose updates are made orthogonal, for matrices and convolution kernels."""

    def __init__(self, parameters: list[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                gradient = parameter.grad.flatten(1)
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(gradient))
                update = _orthogonal(gradient.lerp(momentum.lerp_(gradient, 0.07), 0.93))
                parameter.data.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.data.sub_(
                    update.reshape(parameter.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
