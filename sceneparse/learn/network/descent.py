"""The training loop, which resumes from its checkpoint."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.learn.network.batches import Batch, Step, batches_of
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.losses import focal_loss, map_loss
from sceneparse.learn.network.network import Network
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.truths import lesson_truth, teacher_truth
from sceneparse.learn.network.warping import recoloured

_SECONDS_PER_CHECKPOINT = 300


def descend(
    network: Network,
    optimizer: Optimizer,
    steps: list[Step],
    frozen: int,
    teacher: Network | None,
    checkpoint: Path,
) -> None:
    """Fits `network`, whose encoder is left as it is for the first `frozen` steps."""
    done, saved = 0, time.monotonic()
    stateful: list[Any] = [network, *optimizer.parts]
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, "cpu", weights_only=True)
        for part, state in zip(stateful, states, strict=False):
            part.load_state_dict(state)
    network.train()
    batches = batches_of(steps[done:], network.encoder.mean.device)
    for number, batch in enumerate(
        tqdm(batches, checkpoint.stem.split("-")[0], len(steps), initial=done, disable=None), done
    ):
        torch.manual_seed(steps[number].seed)
        optimizer.step(number, _loss(network, batch, number < frozen, teacher))
        if (finished := number + 1 == len(steps)) or time.monotonic() > saved + _SECONDS_PER_CHECKPOINT:
            parts = stateful[: 1 if finished else None]
            with replacing(checkpoint) as partial:
                torch.save([number + 1, *(part.state_dict() for part in parts)], partial)
            saved = time.monotonic()
    network.eval()


def _loss(network: Network, batch: Batch, frozen: bool, teacher: Network | None) -> Tensor:
    """The teacher sees each photo as it is, and the network sees it recoloured."""
    cameras, count = batch.cameras, len(batch.targets["valid"])
    coarse, fine = network(recoloured(batch.images), cameras["rays"], cameras["lens"], frozen)
    (own_coarse, taught_coarse), (own_fine, taught_fine) = _parted(coarse, count), _parted(fine, count)
    loss = focal_loss(coarse, cameras) + map_loss(own_coarse, own_fine, lesson_truth(batch.targets, own_fine))
    if teacher is None:
        return loss
    with torch.no_grad():
        truth = teacher_truth(
            *teacher(*(x[count:] for x in (batch.images, cameras["true_rays"], cameras["true_lens"])))
        )
    return loss + map_loss(taught_coarse, taught_fine, truth)


def _parted(maps: Maps, count: int) -> tuple[Maps, Maps]:
    """Of the first `count` views, and of the others."""
    parts = [values.split([count, len(values) - count]) for values in maps.values()]
    first, second = (dict(zip(maps, side, strict=True)) for side in zip(*parts, strict=True))
    return first, second
