"""An encoder, a head and a decoder as one module, from views to maps."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from sceneparse.core.geometry import Array
from sceneparse.evidence.head_inputs import DETAIL_PER_PATCH, FINE_PER_PATCH, size_at, standardized
from sceneparse.learn.network.decoder import Decoder
from sceneparse.learn.network.head import OUTPUTS, Head
from sceneparse.learn.network.layers import Maps, resampled, statistics_of
from sceneparse.learn.network.transformer import Transformer


class Network(nn.Module):
    def __init__(self, checkpoint: Mapping[str, Array], sample: Tensor) -> None:
        """The head and the decoder standardize features by those of the `sample` images."""
        super().__init__()
        self.encoder = Transformer(checkpoint).eval()
        with torch.no_grad():
            statistics = statistics_of(self.encoder(sample).flatten(0, 2))
        self.head, self.decoder = Head(*statistics), Decoder(*statistics)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, rays: Tensor, lens: Tensor, frozen: bool = False) -> tuple[Maps, Maps]:
        """The head's maps and the decoder's. No gradient reaches a `frozen` encoder."""
        with torch.set_grad_enabled(torch.is_grad_enabled() and not frozen):
            features = self.encoder(images)
        coarse = self.head(features, at_scale(images, DETAIL_PER_PATCH), rays, lens)
        return dict(zip(OUTPUTS, coarse, strict=True)), self.decoder.raw(
            features, at_scale(images, FINE_PER_PATCH)
        )


def at_scale(images: Tensor, per_patch: int) -> Tensor:
    """The images as the head or the decoder reads them."""
    return standardized(resampled(images, size_at((images.shape[2], images.shape[1]), per_patch)))
