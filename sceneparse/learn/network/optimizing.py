"""Gradient steps, the same for the teacher and for the network that is shipped."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from sceneparse.learn.network.muon import Muon
from sceneparse.learn.network.network import Network

_RATE, _CONTINUING_RATE = 2.5e-3, 3e-4  # of a head or a decoder
_WARM_UP = 0.02  # of the steps
_GRADIENT_NORM = 3.0
_FIRST_BLOCK = 0.17  # its rate over that of the last


class Optimizer:
    """Muon for new hidden matrices and AdamW for the rest. Rates rise briefly, then fall to zero."""

    def __init__(
        self, network: Network, continued: Collection[nn.Module], encoder_rate: float, steps: int
    ) -> None:
        """`continued` parts have been fitted before. `encoder_rate` is that of the encoder's last block."""
        self.parts, groups = [], []
        for part in (network.head, network.decoder):
            rate, named = _CONTINUING_RATE if part in continued else _RATE, dict(part.named_parameters())
            hidden = [name for name, p in named.items() if p.ndim > 1 and not name.startswith(("out", "focal"))]
            self.parts.append(Muon([named.pop(name) for name in hidden], rate, 0.1))
            groups.append({"params": list(named.values()), "lr": rate})
        for depth, block in enumerate(blocks := network.encoder.blocks[::-1]):
            groups.append(
                {"params": block.parameters(), "lr": encoder_rate * _FIRST_BLOCK ** (depth / len(blocks))}
            )
        self.parts.append(torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True))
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
