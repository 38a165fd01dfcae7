"""The decoder: a U-Net over the image, joined by the encoder's features, that says what things are.

It names things at a quarter of its resolution. Each fine pixel then takes a mixture of the nine
coarse ones around it, weighted by a learned likeness. All maps share those weights, so outlines
that people drew sharpen planes too.
"""

import os

import torch
from torch import Tensor, nn

from sceneparse.core.classes import CLASSES
from sceneparse.evidence.head_inputs import FINE_PER_PATCH
from sceneparse.learn.network.layers import WIDTH, Block, Reader, convolve, enlarged, spread

_FINE = {"edges": 3, "embedding": 10, "classes": len(CLASSES)}
_INSTANCE_CODE = 6
_FULL, _HALF, _QUARTER, _KEY = 16, 32, 64, 8
_BLOCK = 4  # fine pixels on the side of a coarse one
_PER_PATCH = FINE_PER_PATCH // _BLOCK
MODE = os.environ.get("MODE", "key")


def _residual(width: int, hidden: int) -> nn.Module:
    first, second = nn.Conv2d(width, hidden, 3, padding=1), nn.Conv2d(hidden, width, 3, padding=1)
    return nn.Sequential(nn.ReLU(), first, nn.ReLU(), second)


class Decoder(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        """`mean` and `deviation` are those of each feature over the training set."""
        super().__init__()
        self.read = nn.Sequential(Reader(mean, deviation), Block(attends=False), nn.LayerNorm(WIDTH))
        self.see_full = nn.Conv2d(3, _FULL, 3, padding=1)
        self.see_half, self.see_quarter = nn.Conv2d(_FULL, _HALF, 2, 2), nn.Conv2d(_HALF, _QUARTER, 2, 2)
        self.to_quarter, self.smooth = nn.Linear(WIDTH, _PER_PATCH**2 * _QUARTER), nn.Linear(WIDTH, _QUARTER)
        self.quarter = nn.ModuleList(_residual(_QUARTER, 32) for _ in range(2))
        self.to_half, self.half_ = nn.Conv2d(_QUARTER, _HALF, 1), nn.Conv2d(_HALF, _HALF, 3, padding=1)
        self.to_full, self.full = nn.Conv2d(_HALF, _FULL, 1), nn.Conv2d(_FULL, _FULL, 3, padding=1)
        self.out_coarse = nn.ModuleDict({name: nn.Linear(_QUARTER, size) for name, size in _FINE.items()})
        self.out_fine = nn.ModuleDict(
            {
                name: nn.Linear(_FULL, size, False)
                for name, size in _FINE.items()
                if MODE == "plain" or name != "embedding"
            }
        )
        self.out_instances = nn.Linear(_QUARTER, _INSTANCE_CODE)
        self.out_key, self.out_query = nn.Linear(_QUARTER, _KEY + 1), nn.Conv2d(_FULL, _KEY, 1, bias=False)
        inside = (torch.cartesian_prod(*[torch.arange(_BLOCK)] * 2) - (_BLOCK - 1) / 2) / _BLOCK
        self.out_nearness = nn.Parameter(
            -1.5 * torch.cdist(inside, torch.cartesian_prod(*[torch.arange(-1.0, 2)] * 2)).flatten() ** 2
        )
        for layer in (self.see_full, self.see_half, self.see_quarter, self.half_, self.full):
            nn.init.kaiming_normal_(layer.weight)  # keeps the image's contrast through the layers
        with torch.no_grad():
            for layer in (
                self.to_quarter,
                self.out_instances,
                self.out_key,
                *self.out_coarse.values(),
                *self.out_fine.values(),
            ):
                layer.weight *= 0.2

    def forward(self, features: Tensor, image: Tensor) -> tuple[Tensor, ...]:
        """Edges, embedding, classes and instances, as `Evidence` holds them."""
        maps = self.raw(features, image)
        return maps["edges"].sigmoid(), maps["embedding"], maps["classes"].softmax(-1), maps["instances"]

    def raw(self, features: Tensor, image: Tensor) -> dict[str, Tensor]:
        """The same maps, with edges and classes as logits."""
        x = self.read(features)
        full = convolve(self.see_full, image).relu()
        half = convolve(self.see_half, full).relu()
        quarter = spread(self.to_quarter(x), _PER_PATCH) + enlarged(self.smooth(x), _PER_PATCH)
        quarter = quarter + convolve(self.see_quarter, half)
        for layers in self.quarter:
            quarter = quarter + convolve(layers, quarter)
        half = convolve(self.half_, half + enlarged(convolve(self.to_half, quarter))).relu()
        full = convolve(self.full, full + enlarged(convolve(self.to_full, half))).relu()

        coarse = {name: layer(quarter) for name, layer in self.out_coarse.items()}
        maps = {name: enlarged(values, _BLOCK) for name, values in coarse.items()}
        if MODE != "plain":
            weights = self._mixture(convolve(self.out_query, full), self.out_key(quarter))
            for name in ("embedding", "classes"):
                maps[name] = spread((weights @ _around(coarse[name])).flatten(3), _BLOCK)
        maps |= {name: maps[name] + layer(full) for name, layer in self.out_fine.items()}
        return maps | {"instances": self.out_instances(quarter)}

    def _mixture(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(views, rows, columns, fine pixels, neighbours): each neighbour's share. A key ends with its trust."""
        views, rows, columns, _ = keys.shape
        keys, trust = keys.split([_KEY, 1], -1)
        keys = keys + convolve(nn.AvgPool2d(_BLOCK), queries)
        queries = queries.reshape(views, rows, _BLOCK, columns, -1).transpose(2, 3)
        queries = queries.reshape(views, rows, columns, _BLOCK**2, _KEY)
        # Less half the squared distance from query to key, but for a term that the softmax ignores.
        offsets = _around(trust - keys.square().sum(-1, keepdim=True) / 2).flatten(3)
        offsets = offsets @ torch.eye(9, device=keys.device).tile(_BLOCK**2) + self.out_nearness
        logits = queries @ _around(keys).transpose(3, 4)
        return (logits + offsets.reshape(logits.shape)).softmax(-1)


def _around(maps: Tensor) -> Tensor:
    """(views, rows, columns, 9, channels): each pixel's neighbourhood, row by row."""
    views, rows, columns, channels = maps.shape
    steps = torch.arange(-1, 2, device=maps.device)
    row, column = ((torch.arange(n, device=maps.device)[:, None] + steps).clamp(0, n - 1) for n in (rows, columns))
    gathered = maps.flatten(1, 2).index_select(1, (row[:, None, :, None] * columns + column[:, None]).flatten())
    return gathered.reshape(views, rows, columns, 9, channels)
