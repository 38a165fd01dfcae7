"""Brings the decoder's coarse maps to the photo's detail.

Each fine pixel first takes a mixture of the blocks around it, weighted by a learned likeness of
appearance. All maps share those weights, so outlines that people drew sharpen planes too. A small
U-Net then reads the image beside the result, and corrects the classes and the edges.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.core.classes import CATEGORIES, CLASSES
from sceneparse.evidence.head_inputs import SHARPENING
from sceneparse.learn.network.layers import convolve, enlarged, spread

_BLOCK, _REACH = 2 * SHARPENING, 2  # fine pixels on a side; blocks to each side
_NEIGHBOURS = torch.cartesian_prod(*[torch.arange(-_REACH, _REACH + 1)] * 2)
_GUIDE, _FINE, _HALF, _QUARTER = 8, 12, 20, 32
_MIXED = {"embedding": 0, "classes": 1, "instances": 1}  # and which gate each has
# Outlines depend on whether a pixel is furniture, not on what furniture it is.
_GROUP_OF = {"floor": 0, "wall": 1, "trim": 1, "ceiling": 2, "rug": 3} | dict.fromkeys((*CATEGORIES, "curtain"), 5)
GROUPS = functional.one_hot(torch.tensor([_GROUP_OF.get(name, 4) for name in CLASSES])).float()
_GROUP_COUNT = GROUPS.shape[1]


def _convolutions(*widths: int, stride: int = 1) -> nn.Module:
    layers = [nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(widths)]
    if stride > 1:
        layers[0] = nn.Conv2d(*widths[:2], 2 * stride, stride, 1)
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))


class Sharpener(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        groups = _GROUP_COUNT
        self.see = _convolutions(3, _GUIDE)
        self.out_guide = nn.Linear(_GUIDE + 3, _GUIDE)
        self.out_trust = nn.Linear(groups + 2, 1)
        inside = (torch.cartesian_prod(*[torch.arange(_BLOCK)] * 2) - (_BLOCK - 1) / 2) / _BLOCK

        self.register_buffer("distances", torch.cdist(inside, _NEIGHBOURS.float()))
        self.falloff = nn.Parameter(torch.tensor([0.2, 0.22]))
        self.gates = nn.Parameter(torch.tensor([-0.2, 0.6]))
        self.fine = nn.Linear(_GUIDE + 2 * groups + 1, _FINE)
        self.down = _convolutions(_FINE, _HALF, stride=2)
        self.bottom = _convolutions(_HALF, _QUARTER, _QUARTER, _HALF, stride=2)
        self.up = _convolutions(_HALF, _HALF)
        self.to_fine = nn.Linear(_HALF, _FINE)
        self.finish = _convolutions(_FINE, _FINE)
        self.out = nn.Linear(_FINE, groups + 3)
        with torch.no_grad():
            self.out_guide.weight *= 0.5
            self.out_guide.weight[:3, -3:] += 2 * torch.eye(3)  # it starts as a bilateral filter
            self.out.weight *= 0.1

    def forward(self, image: Tensor, coarse: dict[str, Tensor]) -> dict[str, Tensor]:
        """The same maps, `SHARPENING` times as wide. Classes and edges are logits."""
        seen = convolve(self.see, image)
        shares = coarse["classes"].softmax(-1) @ GROUPS
        weights, mismatch = self._weights(self.out_guide(torch.cat([seen, image], -1)), _pooled(shares))
        maps = {name: enlarged(values, SHARPENING) for name, values in coarse.items()}
        for name, gate in _MIXED.items():
            mixed = spread((weights @ _around(_pooled(coarse[name]))).flatten(3), _BLOCK)
            maps[name] = maps[name] + self.gates[gate] * (mixed - maps[name])

        before, after = enlarged(shares, SHARPENING), maps["classes"].softmax(-1) @ GROUPS
        fine = self.fine(torch.cat([seen, 2 * after, 4 * (after - before), mismatch], -1))
        half = convolve(self.down, fine)
        half = convolve(self.up, half + enlarged(convolve(self.bottom, half)))
        groups, edges = self.out(convolve(self.finish, fine + enlarged(self.to_fine(half)))).split(
            [_GROUP_COUNT, 3], -1
        )
        return maps | {"classes": maps["classes"] + 2 * groups @ GROUPS.T, "edges": maps["edges"] + edges}

    def _weights(self, guide: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """(views, rows, columns, pixels, neighbours) for each block; and how unlike its mixture each pixel is."""
        views, rows, columns, _ = shares.shape
        queries = guide.reshape(views, rows, _BLOCK, columns, -1).transpose(2, 3)
        queries = queries.reshape(views, rows, columns, _BLOCK**2, _GUIDE)
        keys = queries.mean(3)
        lengths = (keys * keys).sum(-1, keepdim=True)
        variance = (queries * queries).mean(3).sum(-1, keepdim=True) - lengths
        purity = (shares * shares).sum(-1, keepdim=True)
        trust = self.out_trust(torch.cat([shares, 8 * purity, 4 * variance.relu().log1p()], -1))
        around = _around(keys)
        # Less half the squared distance from query to key, but for a term that the softmax ignores.
        logits = queries @ around.transpose(3, 4) + _around(trust - lengths / 2).transpose(3, 4)
        weights = (logits - self.distances * (self.falloff[0] + self.distances * self.falloff[1])).softmax(-1)
        gaps = queries - weights @ around
        return weights, spread((gaps * gaps).sum(-1).log1p(), _BLOCK)


def _pooled(coarse: Tensor) -> Tensor:
    return convolve(nn.AvgPool2d(_BLOCK // SHARPENING), coarse)


def _around(blocks: Tensor) -> Tensor:
    """(views, rows, columns, neighbours, channels)."""
    views, rows, columns, channels = blocks.shape
    down, across = _NEIGHBOURS.T
    row = torch.minimum((torch.arange(rows)[:, None, None] + down).clamp(min=0), torch.as_tensor(rows - 1))
    column = torch.minimum((torch.arange(columns)[:, None] + across).clamp(min=0), torch.as_tensor(columns - 1))
    gathered = blocks.flatten(1, 2).index_select(1, (row * columns + column).flatten())
    return gathered.reshape(views, rows, columns, len(_NEIGHBOURS), channels)
