"""Gradient steps, the same in every stage of the network's training."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sceneparse.learn.network.muon import Muon

_WARM_UP = 0.02  # of the steps
_GRADIENT_NORM = 3.0
_FIRST_BLOCK = 0.17  # its rate over that of the last


class Optimizer:
    """Muon for hidden matrices and AdamW for the rest. Rates rise briefly, then fall to zero."""

    def __init__(
        self, steps: int, rates: Mapping[nn.Module, float], blocks: Sequence[nn.Module] = (), block_rate: float = 0
    ) -> None:
        """An encoder's `blocks` get AdamW alone: the last at `block_rate`, and earlier ones more slowly."""
        self.steps, self.parts, groups = steps, [], []
        for module, rate in rates.items():
            named = dict(module.named_parameters())
            hidden = [name for name, p in named.items() if p.ndim > 1 and not name.startswith(("out", "focal"))]
            self.parts.append(Muon([named.pop(name) for name in hidden], rate, 0.1))
            groups.append({"params": list(named.values()), "lr": rate})
        for depth, block in enumerate(reversed(blocks)):
            groups.append({"params": block.parameters(), "lr": block_rate * _FIRST_BLOCK ** (depth / len(blocks))})
        self.parts.append(torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True))
        self._peaks = [group["lr"] for group in self._groups()]

    def step(self, number: int, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_([p for group in self._groups() for p in group["params"]], _GRADIENT_NORM)
        for group, peak in zip(self._groups(), self._peaks, strict=True):
            group["lr"] = peak * min(1, (number + 1) / self.steps / _WARM_UP, 1.25 * (1 - number / self.steps))
        for optimizer in self.parts:
            optimizer.step()
            optimizer.zero_grad()

    def _groups(self) -> list[dict]:
        return [group for optimizer in self.parts for group in optimizer.param_groups]
