"""Fits the network, and before it any teacher, on a GPU if there is one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import CHECKPOINT, read_checkpoint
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

TEACHER, TEACHER_REVISION = "facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"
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

    with _fast_arithmetic(threads):
        torch.manual_seed(seed)
        sample, teacher = next(batches_of([Step(tuple(real[:: len(real) // 16 + 1]), (), seed)], device)), None
        if schedule.teacher:
            teacher = Network(teacher_checkpoint(), sample.images)
            steps, path = planned([], schedule.teacher), folder / f"teacher-{key()}.pt"
            optimizer = Optimizer(teacher, (), _TEACHER_RATE, len(steps))
            descend(teacher, optimizer, steps, round(_TEACHER_FROZEN * len(steps)), None, path)

        network = Network(encoder_checkpoint(start) if start else read_checkpoint(), sample.images)
        continued = _restored(network, start) if start else []
        views = schedule.frozen + schedule.tuned
        # The teacher labels some frames too: other views of them than it was fitted on.
        steps = planned([*photos, *real[:: 3 if photos else 1]] if teacher else [], views)
        path = folder / f"network-{key(schedule, [p.name for p in photos], start and start.checksums)}.pt"
        optimizer = Optimizer(network, continued, _ENCODER_RATE, len(steps))
        descend(network, optimizer, steps, round(len(steps) * schedule.frozen / views), teacher, path)
        return parts_of(network, sample)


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
    network, image = network.cpu(), sample.images[:1].cpu()
    features, camera = (
        {"features": network.encoder(image)},
        {n: sample.cameras[n][:1].cpu() for n in ("rays", "lens")},
    )
    return {
        HEAD: exported(network.head, features | {"detail": at_scale(image, DETAIL_PER_PATCH)} | camera, OUTPUTS),
        DECODER: exported(network.decoder, features | {"image": at_scale(image, FINE_PER_PATCH)}, DECODED),
        TUNING: difference(network.encoder.checkpoint(), read_checkpoint()),
    }
