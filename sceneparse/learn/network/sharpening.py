"""Fits the sharpener on small windows of stored coarse maps, which is far cheaper than whole views."""

from collections.abc import Iterable

import numpy as np
import torch
from tqdm import trange

from sceneparse.evidence.head_inputs import SHARPENING
from sceneparse.learn.network.losses import Maps, fine_losses
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.sharpener import Sharpener

_TARGETS = ("image", "valid", "surfaces", "planarity", "kinds", "labels")
_SIDE, _WINDOWS = 32, 4  # coarse pixels; to a step
_STEPS_PER_VIEW, _RATE = 3, 6e-3


def fit_sharpener(sharpener: Sharpener, batches: Iterable[tuple[Maps, Maps]], random: np.random.Generator) -> None:
    """Each batch is the decoder's coarse maps, and the fine targets."""
    views = [
        ({name: a[i].half() for name, a in coarse.items()}, {name: fine[name][i].half() for name in _TARGETS})
        for coarse, fine in batches
        for i in range(len(fine["image"]))
    ]

    def window() -> tuple[Maps, Maps]:
        coarse, fine = views[random.integers(len(views))]
        top, left = 2 * random.integers((np.array(coarse["classes"].shape[:2]) - _SIDE) // 2 + 1)

        def cut(maps: Maps, factor: int) -> Maps:
            rows, columns = (slice(factor * start, factor * (start + _SIDE)) for start in (top, left))
            return {name: array[rows, columns].float() for name, array in maps.items()}

        return cut(coarse, 1), cut(fine, SHARPENING)

    steps = _STEPS_PER_VIEW * len(views)
    optimizer = Optimizer([(sharpener.requires_grad_(), _RATE)], [], steps)
    for step in trange(steps, desc="fitting the sharpener", disable=None):
        coarse, fine = map(
            torch.utils.data.default_collate, zip(*(window() for _ in range(_WINDOWS)), strict=True)
        )
        optimizer.step(step, fine_losses(sharpener(fine["image"], coarse), fine))
