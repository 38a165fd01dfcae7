"""Gradient steps, the same for the teacher and for the network that is shipped."""

import torch
from torch import Tensor, nn

from sceneparse.learn.network.muon import Muon
from sceneparse.learn.network.network import Network

_WARM_UP = 0.02  # of the steps
_GRADIENT_NORM = 3.0
_FIRST_BLOCK = 0.17  # its rate over that of the last


class Optimizer:
    """Muon for new hidden matrices and AdamW for the rest. Rates rise briefly, then fall to zero."""

    def __init__(self, network: Network, rate: float, encoder_rate: float, steps: int) -> None:
        """`rate` is that of the head and the decoder, and `encoder_rate` that of the encoder's last block."""
        named = [pair for part in (network.head, network.decoder) for pair in part.named_parameters()]
        hidden = {p for name, p in named if p.ndim > 1 and not name.startswith(("out", "focal"))}
        groups = [{"params": [p for _, p in named if p not in hidden], "lr": rate}]
        for depth, block in enumerate(blocks := network.encoder.blocks[::-1]):
            groups.append(
                {"params": block.parameters(), "lr": encoder_rate * _FIRST_BLOCK ** (depth / len(blocks))}
            )
        self.parts = (
            Muon([p for _, p in named if p in hidden], rate, 0.1),
            torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True),
        )
        self._parameters, self._steps = list(network.parameters()), steps
        self._peaks = [group["lr"] for group in self._groups()]

    def step(self, number: int, loss: Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, _GRADIENT_NORM)
        for group, peak in zip(self._groups(), self._peaks, strict=True):
            group["lr"] = peak * min(1, (number + 1) / self._steps / _WARM_UP, 1.25 * (1 - number / self._steps))
        for optimizer in self.parts:
            optimizer.step()
            optimizer.zero_grad()

    def _groups(self) -> list[dict]:
        return [group for optimizer in self.parts for group in optimizer.param_groups]
