"""The head: encoder features, image detail and rays in; coarse geometry out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.evidence.head_inputs import COARSE_PER_PATCH
from sceneparse.learn.network.layers import WIDTH, Block, Reader, convolve, enlarged, spread

_MIDDLE, _FINE = 64, 32
_CHANNELS = {
    "normals": 3,
    "log_uncertainty": 1,
    "log_depth": 1,
    "edges": 3,
    "roles": 4,
    "bare": 1,
    "planarity": 1,
    "embedding": 10,
}
OUTPUTS = (*_CHANNELS, "log_focal")


class Head(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        """`mean` and `deviation` are those of each feature over the training set."""
        super().__init__()
        self.read = Reader(mean, deviation)
        self.camera = nn.Sequential(nn.Linear(5, 64), nn.GELU(), nn.Linear(64, WIDTH))
        self.blocks = nn.Sequential(*(Block(attends) for attends in (False, True, False, True, False)))
        self.norm = nn.LayerNorm(WIDTH)
        self.focal = nn.Linear(WIDTH, 1)
        self.see_fine = nn.Conv2d(3, 16, 4, 2, 1)
        self.see_middle = nn.Conv2d(16, _MIDDLE, 4, 2, 1)
        self.to_middle = nn.Linear(WIDTH, 4 * _MIDDLE)
        self.middle = nn.Sequential(nn.ReLU(), nn.Conv2d(_MIDDLE, 32, 3, padding=1), nn.ReLU(),
                                    nn.Conv2d(32, _MIDDLE, 3, padding=1))  # fmt: skip
        self.smooth = nn.Linear(WIDTH, _MIDDLE)
        self.to_fine = nn.Linear(_MIDDLE, 4 * 16)
        self.fine = nn.Conv2d(32, _FINE, 3, padding=1)
        self.out_middle = nn.Linear(_MIDDLE, sum(_CHANNELS.values()))
        self.out_fine = nn.Linear(_FINE, sum(_CHANNELS.values()))
        with torch.no_grad():
            self.out_middle.weight *= 0.3
            self.out_fine.weight *= 0.3

    def forward(self, features: Tensor, detail: Tensor, rays: Tensor, lens: Tensor) -> tuple[Tensor, ...]:
        patch_rays = convolve(nn.AvgPool2d(COARSE_PER_PATCH), rays)
        camera = torch.cat([patch_rays * 3, lens[:, None, None] + 0 * patch_rays[..., :2]], -1)
        x = self.norm(self.blocks(self.read(features) + self.camera(camera)))
        seen = convolve(self.see_fine, detail).relu()
        middle = spread(self.to_middle(x), 2) + enlarged(self.smooth(x)) + convolve(self.see_middle, seen)
        middle = middle + convolve(self.middle, middle)
        fine = convolve(self.fine, torch.cat([spread(self.to_fine(middle), 2).relu(), seen], -1)).relu()
        maps = enlarged(self.out_middle(middle)) + self.out_fine(fine)
        normals, log_uncertainty, log_range, *rest = maps.split(list(_CHANNELS.values()), -1)
        log_depth = log_range + 1 + rays[..., 2:].log() + 0.5 * lens[:, None, None, :1]
        return _from_ray_frame(normals, rays), log_uncertainty, log_depth, *rest, self.focal(x.mean((1, 2)))


def _from_ray_frame(local: Tensor, rays: Tensor) -> Tensor:
    """A patch shows its slant to the ray through it; the shortest turn from z to that ray gives the normal."""
    x, y, z = local.unbind(-1)
    a, b, c = rays.unbind(-1)
    z = z - 0.5
    along = a * x + b * y
    shift = z - along / (1 + c)
    return functional.normalize(torch.stack([x + a * shift, y + b * shift, c * z - along], -1), dim=-1)
