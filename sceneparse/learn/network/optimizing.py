"""Gradient steps, the same in every stage of the network's training."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from sceneparse.learn.network.losses import WEIGHTS
from sceneparse.learn.network.muon import Muon

_WARM_UP = 40  # steps
_GRADIENT_NORM = 3.0


class Optimizer:
    """Muon for hidden matrices and AdamW for the rest, with a short warm-up, a plateau and a long fall to zero."""

    def __init__(
        self, parts: Iterable[tuple[nn.Module, float]], pretrained: Iterable[tuple[nn.Module, float]], steps: int
    ) -> None:
        """Each part comes with its learning rate. `pretrained` ones get AdamW alone."""
        self.optimizers, groups, self._steps = [], [], steps
        for part, rate in parts:
            named = {name: p for name, p in part.named_parameters() if not name.startswith("sharpener")}
            hidden = [name for name, p in named.items() if p.ndim > 1 and not name.startswith(("out", "focal"))]
            self.optimizers.append(Muon([named.pop(name) for name in hidden], rate, 0.1))
            groups.append({"params": list(named.values()), "lr": rate})
        groups += [{"params": list(part.parameters()), "lr": rate} for part, rate in pretrained]
        self.optimizers.append(torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True))
        self._peaks = [group["lr"] for group in self._groups()]

    def step(self, number: int, losses: Mapping[str, Tensor]) -> None:
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        torch.stack([WEIGHTS[name] * loss for name, loss in losses.items()]).sum().backward()
        nn.utils.clip_grad_norm_([p for group in self._groups() for p in group["params"]], _GRADIENT_NORM)
        for group, peak in zip(self._groups(), self._peaks, strict=True):
            group["lr"] = peak * min(1, (number + 1) / _WARM_UP, 1.25 * (1 - number / self._steps))
        for optimizer in self.optimizers:
            optimizer.step()

    def _groups(self) -> list[dict]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]
