"""The decoder: a U-Net over the image, joined by the encoder's features, that says what things are.

It names things at a quarter of its resolution. Each fine pixel then takes a mixture of the nine
coarse ones around it, weighted by a learned likeness. Only the classes teach those weights, since
a sensor's edges are ragged; so outlines that people drew sharpen the planes too.
"""

import torch
from torch import Tensor, nn

from sceneparse.core.classes import CLASSES
from sceneparse.evidence.head_inputs import FINE_PER_PATCH
from sceneparse.learn.network.layers import WIDTH, Block, Maps, Reader, convolve, enlarged, spread

_COARSE = {"edges": 3, "embedding": 10, "classes": len(CLASSES), "instances": 6}
_CORRECTED = ("edges", "classes")  # a line, or a chair's leg, may be in no coarse pixel
_FULL, _HALF, _QUARTER, _KEY = 16, 32, 64, 8
_BLOCK = 4  # fine pixels on the side of a coarse one


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, side, stride, (side - stride) // 2)
    nn.init.kaiming_normal_(layer.weight)  # keeps the image's contrast through the layers
    return nn.Sequential(layer, nn.ReLU())


def _residual(width: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.ReLU(), _convolution(width, hidden), nn.Conv2d(hidden, width, 3, padding=1))


class Decoder(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        """`mean` and `deviation` are those of each feature over the training set."""
        super().__init__()
        self.read = nn.Sequential(
            Reader(mean, deviation), Block(attends=False), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, _QUARTER)
        )
        self.see_full, self.see_half = _convolution(3, _FULL), _convolution(_FULL, _HALF, 2, 2)
        self.see_quarter = nn.Sequential(_convolution(_HALF, _HALF, 4, 2), nn.Conv2d(_HALF, _QUARTER, 1))
        self.quarter = nn.ModuleList(_residual(_QUARTER, 32) for _ in range(2))
        self.to_half, self.mix_half = nn.Conv2d(_QUARTER, _HALF, 1), _convolution(_HALF, _HALF)
        self.to_full, self.mix_full = nn.Conv2d(_HALF, _FULL, 1), _convolution(_FULL, _FULL)
        self.out_coarse = nn.Linear(_QUARTER, sum(_COARSE.values()))
        self.out_fine = nn.ModuleDict({name: nn.Linear(_FULL, _COARSE[name], False) for name in _CORRECTED})
        self.out_key, self.out_query = nn.Linear(_QUARTER, _KEY + 1), nn.Conv2d(_FULL, _KEY, 1, bias=False)
        inside = (torch.cartesian_prod(*[torch.arange(_BLOCK)] * 2) - (_BLOCK - 1) / 2) / _BLOCK
        distances = torch.cdist(inside, torch.cartesian_prod(*[torch.arange(-1.0, 2)] * 2))
        self.out_nearness = nn.Parameter(-(distances.flatten() ** 2))
        with torch.no_grad():
            for layer in (self.out_coarse, self.out_key, *self.out_fine.values()):
                layer.weight *= 0.2

    def forward(self, features: Tensor, image: Tensor) -> tuple[Tensor, ...]:
        """Edges, embedding, classes and instances, as `Evidence` holds them. Instances stay coarse."""
        maps = self.raw(features, image)
        return maps["edges"].sigmoid(), maps["embedding"], maps["classes"].softmax(-1), maps["instances"]

    def raw(self, features: Tensor, image: Tensor) -> Maps:
        """The same maps, with edges and classes as logits."""
        full = convolve(self.see_full, image)
        half = convolve(self.see_half, full)
        quarter = enlarged(self.read(features), FINE_PER_PATCH // _BLOCK) + convolve(self.see_quarter, half)
        for layers in self.quarter:
            quarter = quarter + convolve(layers, quarter)
        half = convolve(self.mix_half, half + enlarged(convolve(self.to_half, quarter)))
        full = convolve(self.mix_full, full + enlarged(convolve(self.to_full, half)))

        edges, embedding, classes, instances = self.out_coarse(quarter).split(list(_COARSE.values()), -1)
        weights = self._mixture(convolve(self.out_query, full), self.out_key(quarter))
        return {
            "edges": enlarged(edges, _BLOCK) + self.out_fine["edges"](full),
            "embedding": _mixed(weights.detach(), embedding),
            "classes": _mixed(weights, classes) + self.out_fine["classes"](full),
            "instances": instances,
        }

    def _mixture(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(views, rows, columns, fine pixels, neighbours): each neighbour's share. A key ends with its trust."""
        views, rows, columns, _ = keys.shape
        keys, trust = keys.split([_KEY, 1], -1)
        keys = keys + convolve(nn.AvgPool2d(_BLOCK), queries)
        queries = queries.reshape(views, rows, _BLOCK, columns, -1).transpose(2, 3)
        logits = queries.reshape(views, rows, columns, _BLOCK**2, _KEY) @ _around(keys).transpose(3, 4)
        # That is less half the squared distance from query to key, but for this and a term that softmax ignores.
        offsets = _around(trust - keys.square().sum(-1, keepdim=True) / 2).flatten(3)
        # onnxruntime multiplies far faster than it broadcasts along a short axis.
        offsets = offsets @ torch.eye(9).tile(_BLOCK**2) + self.out_nearness
        return (logits + offsets.reshape(logits.shape)).softmax(-1)


def _mixed(weights: Tensor, coarse: Tensor) -> Tensor:
    return spread((weights @ _around(coarse)).flatten(3), _BLOCK)


def _around(maps: Tensor) -> Tensor:
    """(views, rows, columns, 9, channels): each pixel's neighbourhood, row by row."""
    views, rows, columns, channels = maps.shape
    steps = torch.arange(-1, 2)
    row, column = ((torch.arange(n)[:, None] + steps).clamp(0, n - 1) for n in (rows, columns))
    gathered = maps.flatten(1, 2).index_select(1, (row[:, None, :, None] * columns + column[:, None]).flatten())
    return gathered.reshape(views, rows, columns, 9, channels)
