"""Fits the network: all of it on whole views, then the decoder alone on windows."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from sceneparse.core.errors import ModelError
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import Encoder, read_checkpoint
from sceneparse.evidence.encoder_tuning import difference
from sceneparse.evidence.head_inputs import DETAIL_PER_PATCH, FINE_PER_PATCH
from sceneparse.evidence.network import DECODED, DECODER, HEAD, TUNING, encoder_checkpoint
from sceneparse.learn.cache import key_of
from sceneparse.learn.network.batches import Batch, Step, batch_of, plan_steps
from sceneparse.learn.network.descent import descend
from sceneparse.learn.network.head import OUTPUTS
from sceneparse.learn.network.network import Network, at_scale
from sceneparse.learn.network.onnx_files import exported, restore
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.schedule import Schedule
from sceneparse.learn.network.whole_views import view_losses
from sceneparse.learn.network.windows import encoded_views, fit_on_windows

_RATE, _WINDOW_RATE, _CONTINUING_RATE = 2.5e-3, 5e-3, 4e-4  # of a head or a decoder
_ENCODER_RATE, _RETUNING_RATE = 6e-5, 3e-5  # of the published encoder, and of a tuned one


def fit_network(
    real: list[Path],
    others: Sequence[list[Path]],
    schedule: Schedule,
    start: Model | None,
    seed: int,
    folder: Path,
    threads: int,
) -> dict[str, bytes | Mapping[str, Array]]:
    """The network's parts by name, from stored lessons: those of `real` frames, and each kind of `others`.

    A rerun resumes from its checkpoints in `folder`.
    """

    def planned(views: int) -> list[Step]:
        return plan_steps(real, others, views, np.random.default_rng([seed, views]))

    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    sample = batch_of(Step(tuple(real[:: len(real) // 16 + 1]), seed))
    network = Network(encoder_checkpoint(start) if start else read_checkpoint(), sample.images)
    fitted = _restored(network, start) if start else []
    lessons = [path.name for path in chain(real, *others)]
    history = key_of(lessons, seed, schedule.frozen, schedule.tuned, start and start.checksums)
    if views := schedule.frozen + schedule.tuned:
        steps = planned(views)
        rates = {part: _CONTINUING_RATE if part in fitted else _RATE for part in (network.head, network.decoder)}
        block_rate = _RETUNING_RATE if start and start.has(TUNING) else _ENCODER_RATE
        optimizer = Optimizer(len(steps), rates, network.encoder.blocks, block_rate)
        losses = partial(view_losses, network, steps, round(len(steps) * schedule.frozen / views))
        descend(network, optimizer, losses, folder / f"network-{history}.pt")
    if schedule.windows:
        encode = partial(_as_in_a_parse, Encoder(network.encoder.checkpoint(), threads))
        encoded = encoded_views(planned(schedule.windows[0]), encode, folder / f"views-{history}")
        rate = _CONTINUING_RATE if network.decoder in fitted else _WINDOW_RATE
        checkpoint = folder / f"decoder-{key_of(history, schedule.windows)}.pt"
        fit_on_windows(network.decoder, encoded, schedule.windows[1], rate, seed, checkpoint)
    return _parts(network.eval(), sample)


def _as_in_a_parse(encoder: Encoder, images: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(np.stack([encoder(image) for image in images.round().byte().numpy()]))


def _restored(network: Network, start: Model) -> list[torch.nn.Module]:
    """Those of the head and the decoder that `start` has, now with its weights."""
    modules = {part: own for part, own in ((HEAD, network.head), (DECODER, network.decoder)) if start.has(part)}
    for part, module in modules.items():
        graph = start.read(part)
        try:
            restore(module, graph)
        except Exception as error:  # onnx, the lookup of names and torch each object in their own way
            raise ModelError(f"{start.folder / part} is not a graph that `sceneparse train` wrote") from error
    return list(modules.values())


@torch.no_grad()
def _parts(network: Network, sample: Batch) -> dict[str, bytes | Mapping[str, Array]]:
    image = sample.images[:1]
    features, camera = {"features": network.encoder(image)}, {n: sample.cameras[n][:1] for n in ("rays", "lens")}
    return {
        HEAD: exported(network.head, features | {"detail": at_scale(image, DETAIL_PER_PATCH)} | camera, OUTPUTS),
        DECODER: exported(network.decoder, features | {"image": at_scale(image, FINE_PER_PATCH)}, DECODED),
        TUNING: difference(network.encoder.checkpoint(), read_checkpoint()),
    }
