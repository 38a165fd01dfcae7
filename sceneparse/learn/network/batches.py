"""Random views of stored lessons, as the tensors of one training step after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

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
_LOADERS = 4


@dataclass(frozen=True)
class Step:
    """It gives the same views every time."""

    lessons: tuple[Path, ...]
    photos: tuple[Path, ...]  # to be labelled by a teacher
    seed: int


@dataclass(frozen=True)
class Batch:
    """The views of a step's lessons, then those of its photos."""

    images: Tensor
    cameras: Maps  # `rays` and `lens`, with some hidden; `true_rays`, `true_lens` and `log_focal`
    targets: Maps  # of the lessons alone, at the decoder's size


def plan_steps(
    real: list[Path], rendered: list[Path], photos: list[Path], views: int, batch: int, random: np.random.Generator
) -> list[Step]:
    """So many `views` of each real lesson, `batch` to a step, with as many photos and half as many renders."""
    count = -(-views * len(real) // batch)

    def dealt(paths: list[Path], each: int) -> list[list[Path]]:
        if not (paths and count):
            return [[]] * count
        order = np.concatenate([random.permutation(len(paths)) for _ in range(count * each // len(paths) + 1)])
        return [[paths[i] for i in row] for row in order[: count * each].reshape(count, each)]

    hands = zip(dealt(real, batch), dealt(rendered, (batch + 1) // 2), dealt(photos, batch), strict=True)
    return [Step((*frames, *rooms), tuple(own), int(random.integers(2**62))) for frames, rooms, own in hands]


def batches_of(steps: Sequence[Step], device: torch.device) -> Iterator[Batch]:
    """A GPU keeps the lessons that it has read, and has other processes choose the cameras."""
    fast = device.type == "cuda"
    loader = DataLoader(steps, None, collate_fn=_cameras, num_workers=_LOADERS * fast, pin_memory=fast)
    for step, (size, cameras) in zip(steps, loader, strict=True):
        cameras = {name: values.to(device, non_blocking=True) for name, values in cameras.items()}
        stored = [(_kept if fast else _read)(path, device) for path in (*step.lessons, *step.photos)]
        homographies, turns, count = cameras.pop("homography"), cameras.pop("turn"), len(step.lessons)
        packed, fine = [targets for _, targets in stored[:count]], size_at(size, FINE_PER_PATCH)
        images = warped_images([image for image, _ in stored], homographies, size)
        yield Batch(images, cameras, warped_targets(packed, homographies[:count], turns[:count], fine))


def _read(path: Path, device: torch.device) -> tuple[Tensor, Tensor | None]:
    """A lesson's image, and its maps as one tensor."""
    with np.load(path) as arrays:
        image, *maps = (torch.from_numpy(arrays[n]).to(device) for n in ("image", *CHANNELS) if n in arrays)
    return image, torch.dstack([values.half() for values in maps]) if maps else None


_kept = cache(_read)


@lru_cache(None)
def _camera_of(path: Path) -> tuple[Array, Size]:
    with np.load(path) as arrays:
        return arrays["K"], size_of(arrays["image"])


def _cameras(step: Step) -> tuple[Size, Maps]:
    random = np.random.default_rng(step.seed)
    columns, rows = _GRIDS[random.integers(len(_GRIDS))]
    size = columns * PATCH, rows * PATCH
    views = [view_camera(*_camera_of(path), size, random) for path in (*step.lessons, *step.photos)]
    return size, {
        name: torch.from_numpy(np.array([view[name] for view in views], np.float32)) for name in views[0]
    }


def view_camera(own_K: Array, own_size: Size, size: Size, random: np.random.Generator) -> dict[str, Array]:
    """A random view of `size`: how to draw it from the lesson, and what the head is told of it."""
    turn, K = random_camera(own_K, own_size, size, random)
    if random.random() < 0.5:
        turn, K = mirrored(turn, K, size)
    own_unit, unit = (
        np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ scaling(s, (2, 2)) for s in (own_size, size)
    )
    true = camera_inputs(size, K)
    hidden = random.random() < _HIDDEN_CAMERAS and np.abs(K[:2, 2] / size - 0.5).max() < 0.06
    return (camera_inputs(size, None) if hidden else true) | {
        "true_rays": true["rays"],
        "true_lens": true["lens"],
        "log_focal": np.log(K[0, 0] / TYPICAL_FOCAL),
        "homography": own_unit @ own_K @ turn.T @ np.linalg.inv(unit @ K),
        "turn": turn,
    }
