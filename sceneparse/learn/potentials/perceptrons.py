"""Fits a `Perceptron`."""

from itertools import pairwise

import numpy as np
import torch
from scipy.linalg import block_diag
from torch.nn import functional

from sceneparse.core.geometry import Array

_WIDTHS = (64, 32)
_STEPS, _BATCH, _RATE = 3000, 512, 4e-3


def fit_perceptron(
    name: str,
    features: Array,
    targets: Array,
    weights: Array,
    outputs: int,
    seed: int,
    members: int = 1,
    noise: float = 0.1,
    decay: float = 0.05,
) -> dict[str, Array]:
    """Its arrays. `targets` are class numbers, or else a column of probabilities for each output.

    Args:
        members: so many are fitted side by side, and become one wider perceptron that gives their mean.
        noise: deviations added to every feature. Few rooms are held out, and they are easily memorized.
        decay: of the weights, as AdamW takes it.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    mean, deviation = features.mean(0, dtype=float), features.std(0, dtype=float) + 0.02
    x, w = (
        torch.from_numpy(a.astype(np.float32)) for a in ((features - mean) / deviation, weights / weights.mean())
    )
    y = torch.from_numpy(targets.astype(np.int64 if targets.ndim == 1 else np.float32))
    loss = functional.cross_entropy if targets.ndim == 1 else functional.binary_cross_entropy_with_logits
    layers = [
        [((2 * torch.rand(members, rows, after) - 1) / before**0.5).requires_grad_() for rows in (before, 1)]
        for before, after in pairwise((x.shape[1], *_WIDTHS, outputs))
    ]
    steps = min(_STEPS, 100 + 30 * len(x) // _BATCH)
    optimizer = torch.optim.AdamW([a for layer in layers for a in layer], _RATE, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=steps, pct_start=0.1)
    for rows in torch.randint(len(x), (steps, members * _BATCH)):
        values = x[rows].view(members, _BATCH, -1) + noise * torch.randn(_BATCH, x.shape[1])
        for number, (matrix, bias) in enumerate(layers):
            values = torch.baddbmm(bias, values.relu() if number else values, matrix)
        optimizer.zero_grad()
        (loss(values.flatten(0, 1), y[rows], reduction="none") * w[rows]).mean().backward()
        optimizer.step()
        schedule.step()
    (first, middle, last), biases = ([layer[part].detach().numpy() for layer in layers] for part in (0, 1))
    first = np.hstack(first) / deviation[:, None]
    parts = {
        "matrix": (first, block_diag(*middle), np.vstack(last) / members),
        "bias": (biases[0].ravel() - mean @ first, biases[1].ravel(), biases[2].mean((0, 1))),
    }
    return {
        f"{name}.{i}.{part}": a.astype(np.float32) for part, arrays in parts.items() for i, a in enumerate(arrays)
    }
