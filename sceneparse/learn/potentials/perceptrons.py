"""Fits a `Perceptron`."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sceneparse.core.geometry import Array
from sceneparse.core.perceptron import LAYERS

_WIDTHS = (64, 32)
_STEPS, _BATCH, _RATE, _DECAY, _NOISE = 3000, 512, 4e-3, 0.05, 0.1


def fit_perceptron(
    name: str, features: Array, targets: Array, weights: Array, outputs: int, seed: int
) -> dict[str, Array]:
    """Its arrays. `targets` are class numbers, or else a column of probabilities for each output."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    mean, deviation = features.mean(0), features.std(0) + 0.02
    x, w = (
        torch.from_numpy(a.astype(np.float32)) for a in ((features - mean) / deviation, weights / weights.mean())
    )
    y = torch.from_numpy(targets.astype(np.int64 if targets.ndim == 1 else np.float32))
    loss = functional.cross_entropy if targets.ndim == 1 else functional.binary_cross_entropy_with_logits
    sizes = x.shape[1], *_WIDTHS, outputs
    layers = [nn.Linear(*sizes[layer : layer + 2]) for layer in range(LAYERS)]
    model = nn.Sequential(*(part for layer in layers for part in (nn.ReLU(), layer)))[1:]
    steps = min(_STEPS, 100 + 30 * len(x) // _BATCH)
    optimizer = torch.optim.AdamW(model.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=steps, pct_start=0.1)
    for rows in torch.randint(len(x), (steps, _BATCH)):
        noisy = x[rows] + _NOISE * torch.randn(
            _BATCH, x.shape[1]
        )  # few rooms are held out, and they are easily memorized
        optimizer.zero_grad()
        (loss(model(noisy), y[rows], reduction="none") * w[rows]).mean().backward()
        optimizer.step()
        schedule.step()
    matrices, biases = (
        [getattr(layer, part).detach().numpy().T for layer in layers] for part in ("weight", "bias")
    )
    matrices[0] = matrices[0] / deviation[:, None]
    biases[0] = biases[0] - mean @ matrices[0]
    parts = {"matrix": matrices, "bias": biases}
    return {
        f"{name}.{i}.{part}": a.astype(np.float32) for part, arrays in parts.items() for i, a in enumerate(arrays)
    }
