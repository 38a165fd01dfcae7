"""The decoder: it says what things are, and brings that and the head's geometry to the photo's detail.

A U-Net over the image, joined by the encoder's features, names things at the head's resolution. Each
fine pixel then takes a mixture of the coarse pixels around it, weighted by a learned likeness. All maps
share those weights, so outlines that people drew sharpen depth and normals too.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.core.classes import CLASSES
from sceneparse.evidence.head_inputs import SHARPENING
from sceneparse.learn.network.layers import WIDTH, Block, Reader, convolve, enlarged, spread

GEOMETRY = {"normals": 3, "log_depth": 1, "edges": 3, "embedding": 10}  # the head's maps that are sharpened
_THINGS = {"classes": len(CLASSES), "instances": 6}
_SIZES = GEOMETRY | _THINGS
_MIDDLE, _COARSE, _FINE = 96, 40, 12
_NEIGHBOURS = [(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1)] + [(-3, 0), (3, 0), (0, -3), (0, 3)]


def _residual(width: int, hidden: int) -> nn.Module:
    first, second = nn.Conv2d(width, hidden, 3, padding=1), nn.Conv2d(hidden, width, 3, padding=1)
    return nn.Sequential(nn.ReLU(), first, nn.ReLU(), second)


class Decoder(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.read = Reader(mean, deviation)
        self.blocks = nn.Sequential(Block(False), Block(True))
        self.norm = nn.LayerNorm(WIDTH)
        self.see_fine = nn.Conv2d(3, _FINE, 3, padding=1)
        self.see_coarse = nn.Conv2d(_FINE, _COARSE, SHARPENING, SHARPENING)
        self.see_geometry = nn.Linear(6, _COARSE)
        self.down = _residual(_COARSE, 24)
        self.see_middle = nn.Conv2d(_COARSE, _MIDDLE, 2, 2)
        self.to_middle, self.smooth = nn.Linear(WIDTH, 4 * _MIDDLE), nn.Linear(WIDTH, _MIDDLE)
        self.middle = _residual(_MIDDLE, 48)
        self.to_coarse = nn.Linear(_MIDDLE, _COARSE)
        self.up = _residual(_COARSE, _COARSE)
        self.out_middle = nn.Linear(_MIDDLE, sum(_THINGS.values()))
        self.out_coarse = nn.Linear(_COARSE, sum(_THINGS.values()) + 10)
        self.to_fine = nn.Linear(_COARSE, _FINE)
        self.fine = nn.Conv2d(_FINE, _FINE, 3, padding=1)
        self.query = nn.Conv2d(_FINE, _FINE, 3, padding=1)
        self.out_key = nn.Linear(_COARSE, _FINE + 1)
        self.out_edges = nn.Linear(2 * _FINE + 1, 3)
        inside = (torch.cartesian_prod(*[torch.arange(SHARPENING)] * 2) - (SHARPENING - 1) / 2) / SHARPENING
        distances = torch.cdist(inside, torch.tensor(_NEIGHBOURS).float())
        self.nearness = nn.Parameter(-2 * distances.clamp(max=1.8))
        with torch.no_grad():
            for layer in (self.out_middle, self.out_coarse, self.out_key):
                layer.weight *= 0.3
            for layer in (self.see_fine, self.see_coarse, self.fine, self.query):
                layer.weight *= 2.4  # keeps the image's contrast through the layers

    def forward(self, features: Tensor, image: Tensor, *geometry: Tensor) -> tuple[Tensor, ...]:
        """The finished maps: normals, depth, edges, embedding, classes and instances."""
        maps = self.sharpened(*self.coarse(features, image, *geometry))
        return (
            functional.normalize(maps["normals"], dim=-1),
            maps["log_depth"][..., 0].exp(),
            maps["edges"].sigmoid(),
            maps["embedding"],
            maps["classes"].softmax(-1),
            maps["instances"],
        )

    def coarse(self, features: Tensor, image: Tensor, *geometry: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """All maps at the head's resolution, the features that gave them, and the image's fine features."""
        normals, log_depth, edges, embedding = geometry
        x = self.norm(self.blocks(self.read(features)))
        seen = convolve(self.see_fine, image).relu()
        context = convolve(self.see_coarse, seen) + self.see_geometry(torch.cat([normals, edges.sigmoid()], -1))
        context = context + convolve(self.down, context)
        middle = spread(self.to_middle(x), 2) + enlarged(self.smooth(x)) + convolve(self.see_middle, context)
        middle = middle + convolve(self.middle, middle)
        context = context + enlarged(self.to_coarse(middle))
        context = (context + convolve(self.up, context)).relu()
        rough = torch.cat([embedding, enlarged(self.out_middle(middle))], -1)
        return torch.cat([normals, log_depth, edges, rough + self.out_coarse(context)], -1), context, seen

    def sharpened(self, maps: Tensor, context: Tensor, seen: Tensor) -> dict[str, Tensor]:
        """`coarse`'s maps, or any window of them, at `SHARPENING` times the resolution."""
        fine = (convolve(self.fine, seen) + enlarged(self.to_fine(context), SHARPENING)).relu()
        queries = _blocks(convolve(self.query, fine) + seen)
        shift, trust = self.out_key(context).split([_FINE, 1], -1)
        keys = queries.mean(3) + shift
        # Less the squared distance from query to key, but for a term that the softmax ignores.
        keys = _around(torch.cat([keys, trust - (keys * keys).sum(-1, keepdim=True) / 2], -1))
        weights = (
            queries @ keys[..., :_FINE].transpose(3, 4) + keys[..., None, :, _FINE] + self.nearness
        ).softmax(-1)
        mixed = dict(zip(_SIZES, (weights @ _around(maps)).split(list(_SIZES.values()), -1), strict=True))
        # An edge lies where a pixel mixes coarse ones of different planes.
        codes = split_maps(maps)["embedding"]
        squares = weights @ _around((codes * codes).sum(-1, keepdim=True))
        spread_out = (squares - (mixed["embedding"] * mixed["embedding"]).sum(-1, keepdim=True)).relu().log1p()
        mixed["edges"] = mixed["edges"] + self.out_edges(torch.cat([_blocks(fine), queries.abs(), spread_out], -1))
        return {name: spread(values.flatten(3), SHARPENING) for name, values in mixed.items()}


def split_maps(maps: Tensor) -> dict[str, Tensor]:
    return dict(zip(_SIZES, maps.split(list(_SIZES.values()), -1), strict=True))


def _blocks(fine: Tensor) -> Tensor:
    """(views, rows, columns, SHARPENING**2, channels): the fine pixels within each coarse one."""
    views, rows, columns, channels = fine.shape
    rows, columns = rows // SHARPENING, columns // SHARPENING
    blocks = fine.reshape(views, rows, SHARPENING, columns, -1).transpose(2, 3)
    return blocks.reshape(views, rows, columns, SHARPENING**2, channels)


def _around(coarse: Tensor) -> Tensor:
    """(views, rows, columns, neighbours, channels)."""
    views, rows, columns, channels = coarse.shape
    down, across = torch.tensor(_NEIGHBOURS).T
    row = torch.minimum((torch.arange(rows)[:, None, None] + down).clamp(min=0), torch.as_tensor(rows - 1))
    column = torch.minimum((torch.arange(columns)[:, None] + across).clamp(min=0), torch.as_tensor(columns - 1))
    gathered = coarse.flatten(1, 2).index_select(1, (row * columns + column).flatten())
    return gathered.reshape(views, rows, columns, len(_NEIGHBOURS), channels)
