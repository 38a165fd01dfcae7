"""A second opinion on what things are: the decoder, refitted on DINOv2-large (Oquab et al. 2023).

It takes a second a photo, too long for a parse. But it errs elsewhere than the small encoder, and less.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from torch import Tensor

from sceneparse.core.detail import FINE
from sceneparse.core.geometry import Array, resized, size_of, size_with_area
from sceneparse.core.model import Model
from sceneparse.evidence.encoder import CHECKPOINT, FEATURES, PATCH
from sceneparse.evidence.head_inputs import FINE_PER_PATCH
from sceneparse.evidence.network import DECODER
from sceneparse.learn.cache import key_of
from sceneparse.learn.network.batches import plan_steps
from sceneparse.learn.network.decoder import Decoder
from sceneparse.learn.network.layers import Reader, statistics_of
from sceneparse.learn.network.network import at_scale
from sceneparse.learn.network.onnx_files import restore
from sceneparse.learn.network.transformer import Transformer
from sceneparse.learn.network.windows import encoded_views, fit_on_windows

_REPOSITORY, _REVISION = "facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"
_EPOCHS, _RATE = 3, 1.5e-3


@dataclass(frozen=True)
class LargeReader:
    """The paths of its two parts, which each process loads once."""

    encoder: Path
    decoder: Path

    @torch.no_grad()
    def __call__(self, image: Array) -> Array:
        """Each class's probability, at the decoder's size."""
        encoder, decoder = _loaded(self)
        columns, rows = size_with_area(size_of(image), FINE.patches)
        images = torch.from_numpy(resized(image, (columns * PATCH, rows * PATCH))[None]).float()
        return decoder.raw(encoder(images), at_scale(images, FINE_PER_PATCH))["classes"][0].softmax(-1).numpy()


def fit_large_reader(
    real: list[Path], rendered: list[Path], start: Model, seed: int, folder: Path, threads: int
) -> LargeReader:
    """From one view of each lesson. All but the decoder's first layer start as those of `start`."""
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    history = key_of([path.name for path in real + rendered], seed, start.checksums, _REVISION)
    reader = LargeReader(_published(), folder / f"reader-{history}.pt")
    encoder, steps = _encoder(reader.encoder), plan_steps(real, [rendered], 1, np.random.default_rng(seed))
    views = encoded_views(steps, torch.no_grad()(encoder), folder / f"views-{history}")
    restore(decoder := _decoder(FEATURES), start.read(DECODER))
    sample = torch.cat([view["features"].flatten(0, 1) for view in views[:32]]).float()
    decoder.read[0] = Reader(*statistics_of(sample))
    fit_on_windows(decoder, views, _EPOCHS, _RATE, seed, reader.decoder)
    return reader


def _published() -> Path:
    return Path(hf_hub_download(_REPOSITORY, CHECKPOINT, revision=_REVISION))


def _encoder(path: Path) -> Transformer:
    return Transformer(load_file(path)).eval()


def _decoder(features: int) -> Decoder:
    return Decoder(torch.zeros(features), torch.ones(features)).to(memory_format=torch.channels_last)


@lru_cache(1)
def _loaded(reader: LargeReader) -> tuple[Transformer, Decoder]:
    weights: dict[str, Tensor] = torch.load(reader.decoder, weights_only=True)[1]
    (decoder := _decoder(len(weights["read.0.mean"]))).load_state_dict(weights)
    return _encoder(reader.encoder), decoder.eval()
