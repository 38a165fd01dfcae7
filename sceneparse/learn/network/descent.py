"""The training loop, which resumes from its checkpoint."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.learn.network.optimizing import Optimizer

_SECONDS_PER_CHECKPOINT = 300


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """They are slow to train with; but the switch is the processor's, and affects all other arithmetic too."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_subnormals()
def descend(
    module: nn.Module, optimizer: Optimizer, losses: Callable[[range], Iterator[Tensor]], checkpoint: Path
) -> None:
    """Fits `module`. `losses` gives the loss of each step of a range, once the step before it is taken."""
    done, saved, title = 0, time.monotonic(), f"fitting the {checkpoint.stem.split('-')[0]}"
    stateful: list[Any] = [module, *optimizer.parts]
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(stateful, states, strict=False):
            part.load_state_dict(state)
    module.train()
    remaining = tqdm(losses(range(done, optimizer.steps)), title, optimizer.steps, initial=done, disable=None)
    for number, loss in enumerate(remaining, done):
        optimizer.step(number, loss)
        if (finished := number + 1 == optimizer.steps) or time.monotonic() > saved + _SECONDS_PER_CHECKPOINT:
            with replacing(checkpoint) as partial:
                torch.save(
                    [number + 1, *(part.state_dict() for part in stateful[: 1 if finished else None])], partial
                )
            saved = time.monotonic()
    module.eval()
