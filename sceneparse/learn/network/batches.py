"""Random views of stored lessons, as the tensors of one training step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sceneparse.core.geometry import Array, Size, scaling, size_of
from sceneparse.evidence.encoder import PATCH
from sceneparse.evidence.head_inputs import FINE_PER_PATCH, TYPICAL_FOCAL, camera_inputs, size_at
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.lessons import CHANNELS
from sceneparse.learn.network.views import mirrored, random_camera
from sceneparse.learn.network.warping import warped_images, warped_targets

# In patches. On a small grid a frame has the scale that its contents would have in a wide photo.
_GRIDS = (*[(24, 18)] * 5, (25, 17), (28, 16), (18, 24), (20, 15), (16, 12), (16, 12))
_HIDDEN_CAMERAS = 0.25
_FRAMES = 3  # views in a step


@dataclass(frozen=True)
class Step:
    """It gives the same views every time."""

    lessons: tuple[Path, ...]
    seed: int


@dataclass(frozen=True)
class Batch:
    images: Tensor
    cameras: Maps  # `rays` and `lens`, with some hidden, and the true `log_focal`
    targets: Maps  # at the decoder's size


def plan_steps(
    real: list[Path], others: Sequence[list[Path]], views: int, random: np.random.Generator
) -> list[Step]:
    """So many `views` of each real lesson. Each step also has one from each of the `others`."""
    count = -(-views * len(real) // _FRAMES)

    def dealt(paths: list[Path], each: int) -> list[list[Path]]:
        if not paths:
            return [[]] * count
        order = np.concatenate([random.permutation(len(paths)) for _ in range(count * each // len(paths) + 1)])
        return [[paths[i] for i in row] for row in order[: count * each].reshape(count, each)]

    hands = zip(dealt(real, _FRAMES), *(dealt(paths, 1) for paths in others), strict=True)
    return [Step(tuple(chain(*hand)), int(random.integers(2**62))) for hand in hands]


def batch_of(step: Step) -> Batch:
    random = np.random.default_rng(step.seed)
    columns, rows = _GRIDS[random.integers(len(_GRIDS))]
    size, images, packed, views = (columns * PATCH, rows * PATCH), [], [], []
    for path in step.lessons:
        with np.load(path) as lesson:
            images.append(torch.from_numpy(image := lesson["image"]))
            packed.append(torch.dstack([torch.from_numpy(lesson[name]).half() for name in CHANNELS]))
            views.append(_view_camera(lesson["K"], size_of(image), size, random))
    cameras = {name: torch.from_numpy(np.array([view[name] for view in views], np.float32)) for name in views[0]}
    homographies, turns = cameras.pop("homography"), cameras.pop("turn")
    targets = warped_targets(packed, homographies, turns, size_at(size, FINE_PER_PATCH))
    return Batch(warped_images(images, homographies, size), cameras, targets)


def _view_camera(own_K: Array, own_size: Size, size: Size, random: np.random.Generator) -> dict[str, Array]:
    """A random view of `size`: how to draw it from the lesson, and what the head is told of it."""
    turn, K = random_camera(own_K, own_size, size, random)
    if random.random() < 0.5:
        turn, K = mirrored(turn, K, size)
    own_unit, unit = (
        np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ scaling(s, (2, 2)) for s in (own_size, size)
    )
    hidden = random.random() < _HIDDEN_CAMERAS and np.abs(K[:2, 2] / size - 0.5).max() < 0.06
    return camera_inputs(size, None if hidden else K) | {
        "log_focal": np.log(K[0, 0] / TYPICAL_FOCAL),
        "homography": own_unit @ own_K @ turn.T @ np.linalg.inv(unit @ K),
        "turn": turn,
    }
