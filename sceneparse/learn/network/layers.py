"""What the head and the decoder are built from."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.core.geometry import Size

Maps = dict[str, Tensor]

WIDTH = 160


def convolve(layer: nn.Module, x: Tensor) -> Tensor:
    """Everything here is channels-last, which is also the layout that convolves fastest on a CPU."""
    return layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def spread(x: Tensor, factor: int) -> Tensor:
    """Trades channels for resolution."""
    batch, rows, columns, _ = x.shape
    x = x.reshape(batch, rows, columns, factor, -1).transpose(2, 3)
    return x.reshape(batch, rows * factor, columns * factor, -1)


def enlarged(x: Tensor, factor: int = 2) -> Tensor:
    return functional.interpolate(x.permute(0, 3, 1, 2), scale_factor=factor, mode="bilinear").permute(0, 2, 3, 1)


def resampled(x: Tensor, size: Size) -> Tensor:
    """At any other size."""
    x = functional.interpolate(
        x.permute(0, 3, 1, 2), size[::-1], mode="bilinear", antialias=size[0] < x.shape[2] / 2
    )
    return x.permute(0, 2, 3, 1)


class Block(nn.Module):
    """Mixes over the whole picture by attention, or over a neighbourhood by convolution."""

    def __init__(self, attends: bool) -> None:
        super().__init__()
        self.attends = attends
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.gather = nn.Linear(WIDTH, 3 * 96) if attends else nn.Linear(WIDTH, 64)
        self.scatter = nn.Linear(96, WIDTH) if attends else nn.Conv2d(64, WIDTH, 3, padding=1)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        gathered = self.gather(self.norms[0](x))
        if self.attends:
            query, key, value = gathered.flatten(1, 2).unflatten(-1, (3, 3, 32)).permute(2, 0, 3, 1, 4).unbind(0)
            mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            x = x + self.scatter(mixed).reshape(x.shape)
        else:
            x = x + convolve(self.scatter, gathered.relu())
        return x + self.mlp(self.norms[1](x))


def statistics_of(features: Tensor) -> tuple[Tensor, Tensor]:
    """A `Reader`'s mean and deviation, from (patches, features)."""
    return features.mean(0), features.std(0) + 0.02


class Reader(nn.Linear):
    """Projects the encoder's features, each standardized by its `mean` and `deviation`."""

    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        super().__init__(len(mean), WIDTH)
        self.register_buffer("mean", mean.clone())
        self.register_buffer("deviation", deviation.clone())

    def forward(self, features: Tensor) -> Tensor:
        centred = features - self.mean
        if self.training:  # whole features drop out: there are few rooms, and they are easily memorized
            centred = centred * functional.dropout(torch.ones_like(centred[:, :1, :1]), 0.1)
        return functional.linear(centred, self.weight / self.deviation, self.bias)
