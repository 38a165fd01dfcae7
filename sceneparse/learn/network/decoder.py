"""The decoder: a U-Net over the image, joined by the encoder's features, that says what things are."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.core.classes import CLASSES
from sceneparse.evidence.head_inputs import SHARPENING
from sceneparse.learn.network.layers import WIDTH, Block, Reader, convolve, enlarged, spread
from sceneparse.learn.network.sharpener import Sharpener

GEOMETRY = {"normals": 3, "log_depth": 1, "edges": 3, "embedding": 10}  # the head's maps that are sharpened
_THINGS = {"classes": len(CLASSES), "instances": 6}
_SIZES = GEOMETRY | _THINGS
_MIDDLE, _COARSE, _FINE = 96, 40, 12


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
        self.sharpener = Sharpener()
        with torch.no_grad():
            for layer in (self.out_middle, self.out_coarse):
                layer.weight *= 0.3
            for layer in (self.see_fine, self.see_coarse):
                layer.weight *= 2.4  # keeps the image's contrast through the layers

    def forward(self, features: Tensor, image: Tensor, *geometry: Tensor) -> tuple[Tensor, ...]:
        """The finished maps: normals, depth, edges, embedding, classes and instances."""
        maps = self.sharpener(image, self.coarse(features, image, *geometry))
        return (
            functional.normalize(maps["normals"], dim=-1),
            maps["log_depth"][..., 0].exp(),
            maps["edges"].sigmoid(),
            maps["embedding"],
            maps["classes"].softmax(-1),
            maps["instances"],
        )

    def coarse(self, features: Tensor, image: Tensor, *geometry: Tensor) -> dict[str, Tensor]:
        """All maps at the head's resolution."""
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
        maps = torch.cat([normals, log_depth, edges, rough + self.out_coarse(context)], -1)
        return dict(zip(_SIZES, maps.split(list(_SIZES.values()), -1), strict=True))
