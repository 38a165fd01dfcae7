"""Fits the decoder alone, on small windows of views that are encoded once.

That takes ten times the steps that whole views do in the same time, and sharp outlines need steps.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.evidence.head_inputs import FINE_PER_PATCH
from sceneparse.learn.network.batches import Step, batch_of
from sceneparse.learn.network.decoder import Decoder
from sceneparse.learn.network.descent import descend
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.losses import THINGS_TARGETS, things_loss
from sceneparse.learn.network.network import at_scale
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.warping import recoloured

_SIDE, _WINDOWS = 8, 8  # patches; to a step
_RIM = 2  # patches by which a window may aim past the frame, so that the frame's rim is seen as often


def encoded_views(steps: list[Step], encode: Callable[[Tensor], Tensor], folder: Path) -> list[Maps]:
    """The features, image and targets of each step's views, mapped from files in `folder`."""
    folder.mkdir(exist_ok=True)
    paths = {step: folder / f"{step.seed}.pt" for step in steps}
    for step in tqdm([step for step in steps if not paths[step].exists()], "encoding views", disable=None):
        torch.manual_seed(step.seed)
        batch = batch_of(step)
        images = recoloured(batch.images)
        maps = {"features": encode(images), "image": at_scale(images, FINE_PER_PATCH)}
        maps |= {name: batch.targets[name] for name in THINGS_TARGETS}
        with replacing(paths[step]) as file:
            torch.save({name: values.half() for name, values in maps.items()}, file)
    stored = [torch.load(path, mmap=True, weights_only=True) for path in paths.values()]
    return [{name: maps[name][view] for name in maps} for maps in stored for view in range(len(maps["image"]))]


def fit_on_windows(
    decoder: Decoder, views: list[Maps], epochs: int, rate: float, seed: int, checkpoint: Path
) -> None:
    """For as many steps as cover the views' area `epochs` times."""
    steps = -(-epochs * sum(view["features"][..., 0].numel() for view in views) // (_WINDOWS * _SIDE**2))
    losses = partial(_window_losses, decoder, views, seed=seed)
    descend(decoder, Optimizer(steps, {decoder: rate}), losses, checkpoint)


def _window_losses(decoder: Decoder, views: list[Maps], numbers: range, seed: int) -> Iterator[Tensor]:
    """The loss of each of those steps."""
    for number in numbers:
        random = np.random.default_rng([seed, number])
        torch.manual_seed(int(random.integers(2**62)))
        chosen = [views[index] for index in random.integers(len(views), size=_WINDOWS)]
        side = min(_SIDE, *(length for view in chosen for length in view["features"].shape[:2]))
        windows = default_collate([_window(view, side, random) for view in chosen])
        windows = {name: values.float() for name, values in windows.items()}
        yield things_loss(decoder.raw(windows["features"], windows["image"]), windows)


def _window(view: Maps, side: int, random: np.random.Generator) -> Maps:
    room = np.subtract(view["features"].shape[:2], side)
    top, left = random.integers(-_RIM, room + _RIM + 1).clip(0, room).tolist()

    def cut(values: Tensor, scale: int) -> Tensor:
        return values[scale * top : scale * (top + side), scale * left : scale * (left + side)]

    return {name: cut(values, 1 if name == "features" else FINE_PER_PATCH) for name, values in view.items()}
