"""DINOv2 of any size in torch, so that its later blocks can be tuned."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from sceneparse.core.geometry import Array
from sceneparse.evidence.encoder import DEVIATION, MEAN, PATCH, TAPPED_BLOCKS, positions_of

_MEAN, _DEVIATION = torch.from_numpy(MEAN), torch.from_numpy(DEVIATION)
_FIRST_TUNED = 2


class Transformer(nn.Module):
    def __init__(self, checkpoint: Mapping[str, Array]) -> None:
        super().__init__()
        self._embeddings = {name: array for name, array in checkpoint.items() if name.startswith("embeddings")}
        self._projection = torch.tensor(checkpoint["embeddings.patch_embeddings.projection.weight"])
        self.blocks = nn.ModuleList(nn.ParameterDict() for name in checkpoint if name.endswith("norm1.bias"))
        for name in sorted(name for name in checkpoint if name.startswith("encoder.layer.")):
            _, _, block, own = name.split(".", 3)
            tuned = int(block) >= _FIRST_TUNED and "layer_scale" not in own
            self.blocks[int(block)][own.replace(".", "/")] = nn.Parameter(torch.tensor(checkpoint[name]), tuned)

    def checkpoint(self) -> dict[str, Array]:
        """The present weights, under their published names."""
        return self._embeddings | {
            f"encoder.layer.{number}.{name.replace('/', '.')}": values.detach().numpy()
            for number, block in enumerate(self.blocks)
            for name, values in block.items()
        }

    def forward(self, images: Tensor) -> Tensor:
        """(views, rows, columns, features) for (views, height, width, 3) from 0 to 255."""
        patches = functional.conv2d(
            ((images - _MEAN) / _DEVIATION).permute(0, 3, 1, 2), self._projection, stride=PATCH
        )
        rows, columns = patches.shape[2:]
        x = functional.pad(patches.flatten(2).mT, (0, 0, 1, 0)) + torch.tensor(
            positions_of(self._embeddings, (columns, rows))
        )
        taps = []
        for number, block in enumerate(self.blocks):
            x = _block(block, x)
            if (number + 1) % (len(self.blocks) // len(TAPPED_BLOCKS)) == 0:
                taps.append(functional.layer_norm(x[:, 1:], x.shape[2:], eps=1e-6))
        return torch.cat(taps, -1).unflatten(1, (rows, columns))


def _block(weights: nn.ParameterDict, x: Tensor) -> Tensor:
    def linear(x: Tensor, layer: str) -> Tensor:
        return functional.linear(x, weights[f"{layer}/weight"], weights[f"{layer}/bias"])

    def normalized(x: Tensor, layer: str) -> Tensor:
        return functional.layer_norm(x, x.shape[2:], weights[f"{layer}/weight"], weights[f"{layer}/bias"], 1e-6)

    seen = normalized(x, "norm1")
    query, key, value = (
        linear(seen, f"attention/attention/{name}").unflatten(-1, (-1, 64)).transpose(1, 2)
        for name in ("query", "key", "value")
    )
    attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
    x = torch.addcmul(x, linear(attended, "attention/output/dense"), weights["layer_scale1/lambda1"])
    hidden = functional.gelu(linear(normalized(x, "norm2"), "mlp/fc1"))
    return torch.addcmul(x, linear(hidden, "mlp/fc2"), weights["layer_scale2/lambda1"])
