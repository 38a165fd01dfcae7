"""Lessons as other cameras see them, under other light."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.geometry import Size
from sceneparse.learn.network.layers import Maps, resampled
from sceneparse.learn.network.lessons import CHANNELS


def warped_images(images: Sequence[Tensor], homographies: Tensor, size: Size) -> Tensor:
    """(views, height, width, 3) from 0 to 255. Each homography leads from a view to its image, both -1 to 1."""
    places = _mapped(homographies, (2 * size[0], 2 * size[1]))  # drawn large, then averaged, as photos are
    views = [
        functional.grid_sample(image.permute(2, 0, 1)[None].float(), own[None], "bilinear", "border", False)
        for image, own in zip(images, places[..., :2] / places[..., 2:], strict=True)
    ]
    return functional.avg_pool2d(torch.cat(views), 2).permute(0, 2, 3, 1)


def warped_targets(targets: Sequence[Tensor], homographies: Tensor, turns: Tensor, size: Size) -> Maps:
    """The maps of `CHANNELS`, from the nearest pixel of each lesson's packed `targets`."""
    places = _mapped(homographies, size)
    sides = torch.tensor([own.shape[1::-1] for own in targets])[:, None, None]
    x, y = ((places[..., :2] / places[..., 2:] + 1) / 2 * sides).long().clamp(min=0).minimum(sides - 1).unbind(-1)
    pixels = y * sides[..., 0] + x
    packed = torch.stack([own.flatten(0, 1)[index] for own, index in zip(targets, pixels, strict=True)])
    parts = zip(CHANNELS, packed.split(list(CHANNELS.values()), -1), strict=True)
    maps = {name: values.float().squeeze(-1) for name, values in parts}
    return maps | {
        "normals": (maps["normals"][..., None, :] * turns[:, None, None]).sum(-1),
        "depth": maps["depth"] / places[..., 2],
        "edges": maps["edges"] / 255,
        "kinds": maps["kinds"] / 255,
    }


def _mapped(homographies: Tensor, size: Size) -> Tensor:
    """(views, height, width, 3): where each pixel's centre goes."""
    x, y = ((torch.arange(n) + 0.5) / n * 2 - 1 for n in size)
    across, down, offset = homographies[:, None, None].unbind(-1)
    return x[:, None] * across + offset + y[:, None, None] * down


def recoloured(images: Tensor) -> Tensor:
    """Another exposure, lighting, white balance, sharpness and noise for each image."""

    def normal(mean: float, spread: float, *shape: int) -> Tensor:
        return mean + spread * torch.randn(len(images), *shape or (1, 1, 1))

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(images), 1, 1, 1)

    def blurred(colours: Tensor, factor: float) -> Tensor:
        return resampled(resampled(colours, (math.ceil(size[0] / factor), math.ceil(size[1] / factor))), size)

    size = images.shape[2], images.shape[1]
    colours = (images / 255).clamp(min=0) ** normal(-0.05, 0.25).exp()
    grey, cast = colours.mean(-1, keepdim=True), colours.mean((1, 2), keepdim=True).clamp(min=0.01)
    tints, turn = colours - grey, normal(0, 1.5) * (uniform(0, 1) < 0.25)
    tints = tints * turn.cos() + (tints.roll(1, -1) - tints.roll(-1, -1)) * turn.sin() / 3**0.5  # of the hue
    colours = grey + tints * uniform(0.3, 1.6)
    colours = colours * (cast.mean(-1, keepdim=True) / cast) ** uniform(0, 0.9) * normal(0.02, 0.06, 1, 1, 3).exp()
    colours = colours * resampled(normal(0, 0.12, 3, 4, 1), size).exp()
    colours = (colours - 0.5) * uniform(0.75, 1.3) + normal(0.5, 0.04)
    colours = colours + uniform(-0.6, 0.6) * (colours - blurred(colours, 1.6))
    colours = colours + uniform(-0.2, 0.4) * (colours - blurred(colours, 20))
    return (colours + torch.randn_like(colours) * 0.02 * uniform(0, 1) ** 3).clamp(0, 1) * 255
