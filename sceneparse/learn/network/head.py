"""The trainable head: encoder features, image detail and rays in; dense evidence out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.evidence.encoder import FEATURES
from sceneparse.evidence.head_inputs import OUTPUTS_PER_PATCH

_WIDTH, _MIDDLE, _FINE = 160, 64, 32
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


def _convolve(layer: nn.Module, x: Tensor) -> Tensor:
    """Everything here is channels-last, which is also the layout that convolves fastest on a CPU."""
    return layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _spread(x: Tensor, factor: int) -> Tensor:
    """Trades channels for resolution."""
    batch, rows, columns, _ = x.shape
    x = x.reshape(batch, rows, columns, factor, -1).transpose(2, 3)
    return x.reshape(batch, rows * factor, columns * factor, -1)


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x.permute(0, 3, 1, 2), scale_factor=2.0, mode="bilinear").permute(0, 2, 3, 1)


class _Block(nn.Module):
    """Mixes over the whole picture by attention, or over a neighbourhood by convolution."""

    def __init__(self, attends: bool) -> None:
        super().__init__()
        self.attends = attends
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(2))
        self.gather = nn.Linear(_WIDTH, 3 * 96) if attends else nn.Linear(_WIDTH, 64)
        self.scatter = nn.Linear(96, _WIDTH) if attends else nn.Conv2d(64, _WIDTH, 3, padding=1)
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        gathered = self.gather(self.norms[0](x))
        if self.attends:
            query, key, value = gathered.flatten(1, 2).unflatten(-1, (3, 3, 32)).permute(2, 0, 3, 1, 4).unbind(0)
            mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            x = x + self.scatter(mixed).reshape(x.shape)
        else:
            x = x + _convolve(self.scatter, gathered.relu())
        return x + self.mlp(self.norms[1](x))


class Head(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        """`mean` and `deviation` are those of each feature over the training set."""
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("deviation", deviation)
        self.read = nn.Linear(FEATURES, _WIDTH)
        self.camera = nn.Sequential(nn.Linear(5, 64), nn.GELU(), nn.Linear(64, _WIDTH))
        self.blocks = nn.Sequential(*(_Block(attends) for attends in (False, True, False, True, False)))
        self.norm = nn.LayerNorm(_WIDTH)
        self.focal = nn.Linear(_WIDTH, 1)
        self.see_fine = nn.Conv2d(3, 16, 4, 2, 1)
        self.see_middle = nn.Conv2d(16, _MIDDLE, 4, 2, 1)
        self.to_middle = nn.Linear(_WIDTH, 4 * _MIDDLE)
        self.middle = nn.Sequential(nn.ReLU(), nn.Conv2d(_MIDDLE, 32, 3, padding=1), nn.ReLU(),
                                    nn.Conv2d(32, _MIDDLE, 3, padding=1))  # fmt: skip
        self.smooth = nn.Linear(_WIDTH, _MIDDLE)
        self.to_fine = nn.Linear(_MIDDLE, 4 * 16)
        self.fine = nn.Conv2d(32, _FINE, 3, padding=1)
        self.out_middle = nn.Linear(_MIDDLE, sum(_CHANNELS.values()))
        self.out_fine = nn.Linear(_FINE, sum(_CHANNELS.values()))
        with torch.no_grad():
            self.out_middle.weight *= 0.3
            self.out_fine.weight *= 0.3

    def forward(self, features: Tensor, detail: Tensor, rays: Tensor, lens: Tensor) -> tuple[Tensor, ...]:
        patch_rays = _convolve(nn.AvgPool2d(OUTPUTS_PER_PATCH), rays)
        camera = torch.cat([patch_rays * 3, lens[:, None, None] + 0 * patch_rays[..., :2]], -1)
        x = self.norm(self.blocks(self._read(features) + self.camera(camera)))
        seen = _convolve(self.see_fine, detail).relu()
        middle = _spread(self.to_middle(x), 2) + _doubled(self.smooth(x)) + _convolve(self.see_middle, seen)
        middle = middle + _convolve(self.middle, middle)
        fine = _convolve(self.fine, torch.cat([_spread(self.to_fine(middle), 2).relu(), seen], -1)).relu()
        maps = _doubled(self.out_middle(middle)) + self.out_fine(fine)
        normals, log_uncertainty, log_range, *rest = maps.split(list(_CHANNELS.values()), -1)
        log_depth = log_range + 1 + rays[..., 2:].log() + 0.5 * lens[:, None, None, :1]
        return _from_ray_frame(normals, rays), log_uncertainty, log_depth, *rest, self.focal(x.mean((1, 2)))

    def _read(self, features: Tensor) -> Tensor:
        weight = self.read.weight / self.deviation
        if self.training:  # whole features drop out: there are few rooms, and they are easily memorized
            kept = functional.dropout(torch.ones(len(features), FEATURES, 1), 0.2)
            weights = weight.T * kept
            read = features.flatten(1, 2) @ weights - (self.mean @ weights)[:, None] + self.read.bias
            return functional.dropout(read.reshape(*features.shape[:3], -1), 0.05)
        return functional.linear(features - self.mean, weight, self.read.bias)


def _from_ray_frame(local: Tensor, rays: Tensor) -> Tensor:
    """A patch shows its slant to the ray through it; the shortest turn from z to that ray gives the normal."""
    x, y, z = local.unbind(-1)
    a, b, c = rays.unbind(-1)
    z = z - 0.5
    along = a * x + b * y
    shift = z - along / (1 + c)
    return functional.normalize(torch.stack([x + a * shift, y + b * shift, c * z - along], -1), dim=-1)
