"""Fits the head on stored samples and exports it to ONNX."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.core.geometry import Array, Size
from sceneparse.learn.cache import key_of
from sceneparse.learn.network.batches import epoch, load_batch
from sceneparse.learn.network.head import OUTPUTS, Head
from sceneparse.learn.network.losses import WEIGHTS, losses
from sceneparse.learn.network.muon import Muon

_INPUTS = ("features", "detail", "rays", "lens")
_RATE = 3e-3
_HIDDEN_CAMERAS = 0.25
_STEPS_PER_CHECKPOINT = 100


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """They are slow to train with; but the switch is the processor's, and affects all other arithmetic too."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_subnormals()
def fit_head(rounds: list[tuple[list[tuple[Path, Size]], int]], seed: int, cache: Path, threads: int) -> bytes:
    """The head in ONNX, after each round's epochs over its samples. A rerun resumes from its checkpoint."""
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    planned = [[paths for _ in range(epochs) for paths in epoch(samples, random)] for samples, epochs in rounds]
    batches, rates = list(chain(*planned)), np.concatenate([_rates(len(steps)) for steps in planned]).tolist()
    features = torch.cat([_tensors(paths)["features"].flatten(0, 2)[::7] for paths in batches[:20]])
    head = Head(features.mean(0), features.std(0) + 0.02).to(memory_format=torch.channels_last)
    matrices = [p for name, p in head.named_parameters() if p.ndim > 1 and not name.startswith(("out", "focal"))]
    others = [p for p in head.parameters() if not any(p is matrix for matrix in matrices)]
    optimizers = Muon(matrices, _RATE, 0.15), torch.optim.AdamW(others, _RATE, (0.9, 0.98), weight_decay=0)

    run = key_of([path.name for paths in batches for path in paths])
    checkpoint, done = cache / f"head-{run}.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip((head, *optimizers), states, strict=True):
            part.load_state_dict(state)
    progress = tqdm(range(done, len(batches)), "fitting the head", len(batches), initial=done, disable=None)
    for step in progress:
        torch.manual_seed(seed * len(batches) + step)
        batch = _tensors(batches[step], _HIDDEN_CAMERAS)
        parts = losses(dict(zip(OUTPUTS, head(*(batch[name] for name in _INPUTS)), strict=True)), batch)
        head.zero_grad()
        torch.stack([WEIGHTS[name] * loss for name, loss in parts.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 3.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rates[step]
            optimizer.step()
        progress.set_postfix(degrees=f"{np.degrees(parts['normals'].item()):.1f}", refresh=False)
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == len(batches):
            with replacing(checkpoint) as partial:
                torch.save([step + 1, *(part.state_dict() for part in (head, *optimizers))], partial)
    return export_head(head, batches[0][0])


def _rates(count: int) -> Array:
    """The learning rate at each step of a round: a short warm-up, a plateau, and a long fall to zero."""
    steps = np.arange(count)
    return _RATE * np.minimum((steps + 1) / 60, 1.25 * (1 - steps / count)).clip(max=1)


def export_head(head: Head, sample: Path) -> bytes:
    batch, model = _tensors([sample]), io.BytesIO()
    sides = {name: {1: f"{name}_rows", 2: f"{name}_columns"} for name in _INPUTS[:3]}
    with warnings.catch_warnings(action="ignore"):
        inputs = tuple(batch[name] for name in _INPUTS)
        torch.onnx.export(
            head.eval(), inputs, model, input_names=_INPUTS, output_names=OUTPUTS, dynamic_axes=sides, dynamo=False
        )
    return model.getvalue()


def _tensors(paths: list[Path], hidden_share: float = 0) -> dict[str, torch.Tensor]:
    batch = load_batch(paths, torch.rand(len(paths)).numpy() < hidden_share)
    return {name: torch.from_numpy(array).float() for name, array in batch.items()}
