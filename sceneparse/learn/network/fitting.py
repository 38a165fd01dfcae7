"""Fits the network, and before it any teacher, on a GPU if there is one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import CHECKPOINT, Encoder, read_checkpoint
from sceneparse.evidence.encoder_tuning import difference
from sceneparse.evidence.head_inputs import DETAIL_PER_PATCH, FINE_PER_PATCH
from sceneparse.evidence.network import DECODED, DECODER, HEAD, TUNING, encoder_checkpoint
from sceneparse.learn.cache import key_of
from sceneparse.learn.network.batches import Batch, Step, batches_of, plan_steps
from sceneparse.learn.network.descent import descend
from sceneparse.learn.network.head import OUTPUTS
from sceneparse.learn.network.network import Network, at_scale
from sceneparse.learn.network.onnx_files import exported, restore
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.schedule import Schedule
from sceneparse.learn.network.whole_views import view_losses
from sceneparse.learn.network.windows import encoded_views, window_losses, window_steps

TEACHER, TEACHER_REVISION = "facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"
_RATE, _WINDOW_RATE, _CONTINUING_RATE = 2.5e-3, 5e-3, 4e-4  # of a head or a decoder
_ENCODER_RATE, _TEACHER_RATE = 8e-5, 4e-5
_TEACHER_FROZEN = 0.05  # of its steps


@contextmanager
def _fast_arithmetic(threads: int) -> Iterator[None]:
    """Subnormal floats are slow to train with. The switches are the whole process's, so they are set back."""
    precision = torch.get_float32_matmul_precision()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else precision)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(precision)


def teacher_checkpoint() -> dict[str, Array]:
    return load_file(hf_hub_download(TEACHER, CHECKPOINT, revision=TEACHER_REVISION))


def fit_network(
    real: list[Path],
    rendered: list[Path],
    photos: list[Path],
    schedule: Schedule,
    start: Model | None,
    seed: int,
    folder: Path,
    threads: int,
) -> dict[str, bytes | Mapping[str, Array]]:
    """The network's parts by name, from stored lessons. A rerun resumes from its checkpoints in `folder`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def planned(photos: list[Path], views: int) -> list[Step]:
        return plan_steps(real, rendered, photos, views, schedule.batch, np.random.default_rng([seed, views]))

    def key(*more: object) -> str:
        return key_of([path.name for path in (*real, *rendered)], schedule.batch, schedule.teacher, seed, *more)

    def fit_on_views(network: Network, steps: list[Step], frozen: float, encoder_rate: float, name: str) -> None:
        rates = {
            part: _CONTINUING_RATE if part in continued else _RATE for part in (network.head, network.decoder)
        }
        optimizer = Optimizer(len(steps), rates, network.encoder.blocks, encoder_rate)
        losses = partial(view_losses, network, steps, round(frozen * len(steps)), teacher)
        descend(network, optimizer, losses, folder / f"{name}.pt")

    with _fast_arithmetic(threads):
        torch.manual_seed(seed)
        sample = next(batches_of([Step(tuple(real[:: len(real) // 16 + 1]), (), seed)], device))
        network, teacher = Network(encoder_checkpoint(start) if start else read_checkpoint(), sample.images), None
        continued = _restored(network, start) if start else []
        history = key(schedule.frozen, schedule.tuned, [path.name for path in photos], start and start.checksums)
        if views := schedule.frozen + schedule.tuned:
            if schedule.teacher:
                large = Network(teacher_checkpoint(), sample.images)
                fit_on_views(
                    large, planned([], schedule.teacher), _TEACHER_FROZEN, _TEACHER_RATE, f"teacher-{key()}"
                )
                # It labels some frames too: other views of them than it was fitted on.
                teacher, photos = large, [*photos, *real[:: 3 if photos else 1]]
            steps = planned(photos if teacher else [], views)
            fit_on_views(network, steps, schedule.frozen / views, _ENCODER_RATE, f"network-{history}")
            continued.append(network.decoder)
        network.cpu()
        if schedule.windows:
            encoder = Encoder(network.encoder.checkpoint(), threads)
            encoded = encoded_views(planned([], schedule.windows[0]), encoder, folder / f"views-{history}")
            rate = _CONTINUING_RATE if network.decoder in continued else _WINDOW_RATE
            optimizer = Optimizer(window_steps(encoded, schedule.windows[1]), {network.decoder: rate})
            losses = partial(window_losses, network.decoder, encoded, seed=seed)
            descend(network.decoder, optimizer, losses, folder / f"decoder-{key_of(history, schedule.windows)}.pt")
        return parts_of(network.eval(), sample)


def _restored(network: Network, start: Model) -> list[torch.nn.Module]:
    """Those of the head and the decoder that `start` has, now with its weights."""
    modules = {
        part: module for part, module in ((HEAD, network.head), (DECODER, network.decoder)) if start.has(part)
    }
    for part, module in modules.items():
        restore(module, start.read(part))
    return list(modules.values())


@torch.no_grad()
def parts_of(network: Network, sample: Batch) -> dict[str, bytes | Mapping[str, Array]]:
    image = sample.images[:1].cpu()
    features, camera = (
        {"features": network.encoder(image)},
        {n: sample.cameras[n][:1].cpu() for n in ("rays", "lens")},
    )
    return {
        HEAD: exported(network.head, features | {"detail": at_scale(image, DETAIL_PER_PATCH)} | camera, OUTPUTS),
        DECODER: exported(network.decoder, features | {"image": at_scale(image, FINE_PER_PATCH)}, DECODED),
        TUNING: difference(network.encoder.checkpoint(), read_checkpoint()),
    }
