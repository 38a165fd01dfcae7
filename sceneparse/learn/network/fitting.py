"""Fits the network: first on the frozen encoder's features, then together with the encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from sceneparse.core.files import replacing
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import Encoder, read_checkpoint
from sceneparse.evidence.encoder_tuning import difference
from sceneparse.evidence.head_inputs import SHARPENING
from sceneparse.evidence.network import DECODED, DECODER, HEAD, TUNING, encoder_checkpoint
from sceneparse.learn.cache import cached, key_of
from sceneparse.learn.network import losses
from sceneparse.learn.network.batches import Batch, plan_batches
from sceneparse.learn.network.decoder import GEOMETRY, Decoder, split_maps
from sceneparse.learn.network.head import OUTPUTS, Head
from sceneparse.learn.network.muon import Muon
from sceneparse.learn.network.onnx_files import exported, restore
from sceneparse.learn.network.transformer import Transformer

_HEAD_INPUTS = ("features", "detail", "rays", "lens")
_FIRST_RATE = 3e-3
_TUNING_RATES = {"head": 7e-4, "decoder": 1.5e-3}
_LAST_BLOCK_RATE, _RATE_PER_BLOCK = 6e-5, 0.85
_WINDOW = 0.5  # of each side: the part of a view on which the fine maps are fitted
_STEPS_PER_CHECKPOINT = 50


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """They are slow to train with; but the switch is the processor's, and affects all other arithmetic too."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_subnormals()
def fit_network(
    real: list[Path],
    rendered: list[Path],
    rounds: Sequence[tuple[int, int]],
    tuning_views: int,
    start: Model | None,
    seed: int,
    folder: Path,
    threads: int,
) -> dict[str, bytes | Mapping[str, Array]]:
    """The network's parts by name. A rerun resumes from its checkpoints in `folder`.

    Each of `rounds` is so many views of every real lesson, for so many epochs, with the encoder frozen.
    They fit the parts that `start` lacks, if it lacks any. Tuning then fits everything, on fresh views.
    """
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    checkpoint = encoder_checkpoint(start) if start else read_checkpoint()
    encoder = Encoder(checkpoint, threads)

    def frozen_features(batch: Batch) -> Tensor:
        def encode() -> dict[str, Array]:
            return {"features": np.stack([encoder(image) for image in batch.load()["pixels"]]).astype(np.float16)}

        path = folder / "features" / f"{key_of(start and start.checksums, batch.key)}.npz"
        return torch.from_numpy(cached(path, encode)["features"]).float()

    sample = plan_batches(real, [], 1, random)[:20]
    features = torch.cat([frozen_features(batch).flatten(0, 2)[::7] for batch in sample])
    statistics = features.mean(0), features.std(0) + 0.02
    network = nn.ModuleDict({"head": Head(*statistics), "decoder": Decoder(*statistics)})
    network = network.to(memory_format=torch.channels_last)
    new = []
    for name, part in zip(network, (HEAD, DECODER), strict=True):
        if start and start.has(part):
            restore(network[name], start.read(part))
        else:
            new.append(name)

    key = key_of(start and start.checksums)
    for views, epochs in rounds:
        batches = plan_batches(real, [], views, random)
        steps = [batches[i] for _ in range(epochs) for i in random.permutation(len(batches))]
        rates = dict.fromkeys(new, _FIRST_RATE) or _TUNING_RATES
        key = _fit(network, rates, steps, frozen_features, folder, key, "fitting on the frozen encoder")
    if steps := plan_batches(real, rendered, tuning_views, random):
        network["encoder"] = Transformer(checkpoint)
        _fit(network, _TUNING_RATES, steps, None, folder, key, "tuning the encoder")
        checkpoint = network["encoder"].checkpoint()

    inputs = {name: values[:1] for name, values in _tensors(sample[0].load()).items()}
    inputs["features"] = frozen_features(sample[0])[:1]
    coarse = dict(zip(OUTPUTS, network["head"](*(inputs[name] for name in _HEAD_INPUTS)), strict=True))
    fine = {name: inputs[name] for name in ("features", "image")} | {f"coarse_{n}": coarse[n] for n in GEOMETRY}
    return {
        HEAD: exported(network["head"], {name: inputs[name] for name in _HEAD_INPUTS}, OUTPUTS),
        DECODER: exported(network["decoder"], fine, DECODED),
        TUNING: difference(checkpoint, read_checkpoint()),
    }


def _fit(
    network: nn.ModuleDict,
    rates: Mapping[str, float],
    steps: list[Batch],
    frozen_features: Callable[[Batch], Tensor] | None,
    folder: Path,
    history: str,
    title: str,
) -> str:
    """Fits the parts that have `rates`, and any encoder. Returns a key for the network's new state."""
    for name in ("head", "decoder"):
        network[name].train(name in rates).requires_grad_(name in rates)
    optimizers = _optimizers(network, rates)
    peaks = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
    key = key_of(history, [batch.key for batch in steps])
    checkpoint, done = folder / f"network-{key}.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip((network, *optimizers), states, strict=True):
            part.load_state_dict(state)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    progress = tqdm(range(done, len(steps)), title, len(steps), initial=done, disable=None)
    for step in progress:
        torch.manual_seed(steps[step].seed + step)
        arrays = steps[step].load()
        features = frozen_features(steps[step]) if frozen_features else network["encoder"](arrays["pixels"])
        parts = _losses(network, _tensors(arrays) | {"features": features})
        network.zero_grad()
        torch.stack([losses.WEIGHTS[name] * loss for name, loss in parts.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        for group, rate in zip(groups, peaks, strict=True):  # a short warm-up, a plateau, and a long fall to zero
            group["lr"] = rate * min(1, (step + 1) / 40, 1.25 * (1 - step / len(steps)))
        for optimizer in optimizers:
            optimizer.step()
        progress.set_postfix({name: f"{loss.item():.3f}" for name, loss in parts.items()}, refresh=False)
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == len(steps):
            with replacing(checkpoint) as partial:
                torch.save([step + 1, *(part.state_dict() for part in (network, *optimizers))], partial)
    return key


def _optimizers(network: nn.ModuleDict, rates: Mapping[str, float]) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices of head and decoder, and AdamW for the rest."""
    optimizers, groups = [], []
    for part, rate in rates.items():
        named = dict(network[part].named_parameters())
        hidden = [
            name for name, p in named.items() if p.ndim > 1 and not name.startswith(("out", "focal", "near"))
        ]
        optimizers.append(Muon([named.pop(name) for name in hidden], rate, 0.1))
        groups.append({"params": list(named.values()), "lr": rate})
    for depth, block in enumerate(network["encoder"].blocks[::-1] if "encoder" in network else ()):
        groups.append({"params": list(block.parameters()), "lr": _LAST_BLOCK_RATE * _RATE_PER_BLOCK**depth})
    return [*optimizers, torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)]


def _losses(network: nn.ModuleDict, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    out = dict(zip(OUTPUTS, network["head"](*(batch[name] for name in _HEAD_INPUTS)), strict=True))
    maps, context, seen = network["decoder"].coarse(batch["features"], batch["image"], *(out[n] for n in GEOMETRY))
    fine = {name: values for name, values in batch.items() if values.shape[:3] == batch["valid"].shape}
    coarse = batch | {name: values[:, 1::SHARPENING, 1::SHARPENING] for name, values in fine.items()}

    def window(values: Tensor, factor: int = SHARPENING) -> Tensor:
        return values[:, factor * top : factor * (top + rows), factor * left : factor * (left + columns)]

    rows, columns = (round(_WINDOW * side) for side in maps.shape[1:3])
    top, left = (
        int(torch.randint(side - part + 1, ()))
        for side, part in zip(maps.shape[1:3], (rows, columns), strict=True)
    )
    sharpened = network["decoder"].sharpened(window(maps, 1), window(context, 1), window(seen))
    return (
        (losses.head_losses(out, coarse) if network["head"].training else {})
        | losses.coarse_losses(split_maps(maps), coarse)
        | losses.fine_losses(sharpened, {name: window(values) for name, values in fine.items()})
    )


def _tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).float() for name, array in arrays.items() if name != "pixels"}
