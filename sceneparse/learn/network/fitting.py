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
from sceneparse.learn.network.batches import Batch, plan_batches
from sceneparse.learn.network.decoder import GEOMETRY, Decoder
from sceneparse.learn.network.head import OUTPUTS, Head
from sceneparse.learn.network.losses import Maps, coarse_losses, head_losses
from sceneparse.learn.network.onnx_files import exported, restore
from sceneparse.learn.network.optimizing import Optimizer
from sceneparse.learn.network.sharpening import fit_sharpener
from sceneparse.learn.network.transformer import Transformer

Features = Callable[[Batch], Tensor]

_HEAD_INPUTS = ("features", "detail", "rays", "lens")
_FIRST_RATE = 3e-3
_TUNING_RATES = {"head": 7e-4, "decoder": 1.5e-3}
_LAST_BLOCK_RATE, _RATE_PER_BLOCK = 6e-5, 0.85
_SHARPENING_BATCHES = 200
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

    key, seen = key_of(start and start.checksums), sample
    for views, epochs in rounds:
        seen = plan_batches(real, [], views, random)
        steps = [seen[i] for _ in range(epochs) for i in random.permutation(len(seen))]
        rates = dict.fromkeys(new, _FIRST_RATE) or _TUNING_RATES
        key = _fit(network, rates, steps, frozen_features, folder, key, "fitting on the frozen encoder")
    if "decoder" in new:
        own = np.random.default_rng([seed, 1])
        batches = seen[:_SHARPENING_BATCHES] + plan_batches(rendered[:_SHARPENING_BATCHES], [], 1, own)
        _sharpen(network, batches, frozen_features, own, folder / f"sharpener-{key_of(key, len(batches))}.npz")
    if steps := plan_batches(real, rendered, tuning_views, random):
        network["encoder"] = Transformer(checkpoint)
        _fit(network, _TUNING_RATES, steps, None, folder, key, "tuning the encoder")
        checkpoint = network["encoder"].checkpoint()

    inputs = {name: values[:1] for name, values in _tensors(sample[0].load()).items()}
    inputs["features"] = frozen_features(sample[0])[:1]
    coarse, _ = _coarse_maps(network, inputs, inputs["features"])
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
    frozen_features: Features | None,
    folder: Path,
    history: str,
    title: str,
) -> str:
    """Fits the parts that have `rates`, and any encoder. Returns a key for the network's new state."""
    for name in ("head", "decoder"):
        network[name].train(name in rates).requires_grad_(name in rates)
    blocks = network["encoder"].blocks[::-1] if "encoder" in network else ()
    pretrained = [(block, _LAST_BLOCK_RATE * _RATE_PER_BLOCK**depth) for depth, block in enumerate(blocks)]
    optimizer = Optimizer([(network[name], rate) for name, rate in rates.items()], pretrained, len(steps))
    key = key_of(history, [batch.key for batch in steps])
    checkpoint, done = folder / f"network-{key}.pt", 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip((network, *optimizer.optimizers), states, strict=False):
            part.load_state_dict(state)
    for step in tqdm(range(done, len(steps)), title, len(steps), initial=done, disable=None):
        torch.manual_seed(steps[step].seed + step)
        arrays = steps[step].load()
        features = frozen_features(steps[step]) if frozen_features else network["encoder"](arrays["pixels"])
        batch = _tensors(arrays)
        head, coarse = _coarse_maps(network, batch, features)
        fine = [name for name, values in batch.items() if values.shape[:3] == batch["valid"].shape]
        truth = batch | {name: batch[name][:, 1::SHARPENING, 1::SHARPENING] for name in fine}
        optimizer.step(step, coarse_losses(coarse, truth) | (head_losses(head, truth) if "head" in rates else {}))
        if (finished := step + 1 == len(steps)) or (step + 1) % _STEPS_PER_CHECKPOINT == 0:
            parts = [network] if finished else [network, *optimizer.optimizers]
            with replacing(checkpoint) as partial:
                torch.save([step + 1, *(part.state_dict() for part in parts)], partial)
    return key


def _sharpen(
    network: nn.ModuleDict, batches: list[Batch], features: Features, random: np.random.Generator, path: Path
) -> None:
    sharpener = network.eval()["decoder"].sharpener

    @torch.no_grad()
    def maps_of(batch: Batch) -> tuple[Maps, Maps]:
        targets = _tensors(batch.load())
        return _coarse_maps(network, targets, features(batch))[1], targets

    def fit() -> dict[str, Array]:
        fit_sharpener(sharpener, map(maps_of, batches), random)
        return {name: values.numpy() for name, values in sharpener.state_dict().items()}

    sharpener.load_state_dict({name: torch.from_numpy(array) for name, array in cached(path, fit).items()})


def _coarse_maps(network: nn.ModuleDict, batch: Maps, features: Tensor) -> tuple[Maps, Maps]:
    """The head's, and the decoder's."""
    head = dict(zip(OUTPUTS, network["head"](features, *(batch[n] for n in _HEAD_INPUTS[1:])), strict=True))
    return head, network["decoder"].coarse(features, batch["image"], *(head[name] for name in GEOMETRY))


def _tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).float() for name, array in arrays.items() if name != "pixels"}
