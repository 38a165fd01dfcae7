"""The loss of the whole network on whole views, of which a teacher may label some."""

from collections.abc import Iterator

import torch
from torch import Tensor

from sceneparse.learn.network.batches import Batch, Step, batches_of
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.losses import focal_loss, geometry_loss, things_loss
from sceneparse.learn.network.network import Network
from sceneparse.learn.network.truths import lesson_geometry, lesson_things, teacher_truth
from sceneparse.learn.network.warping import recoloured


def view_losses(
    network: Network, steps: list[Step], frozen: int, teacher: Network | None, numbers: range
) -> Iterator[Tensor]:
    """The loss of each of those steps. No gradient reaches the encoder in the first `frozen`."""
    batches = batches_of([steps[number] for number in numbers], network.encoder.mean.device)
    for number, batch in zip(numbers, batches, strict=True):
        torch.manual_seed(steps[number].seed)
        yield _loss(network, batch, number < frozen, teacher)


def _loss(network: Network, batch: Batch, frozen: bool, teacher: Network | None) -> Tensor:
    """The teacher sees each photo as it is, and the network sees it recoloured."""
    cameras, targets, count = batch.cameras, batch.targets, len(batch.targets["valid"])
    coarse, fine = network(recoloured(batch.images), cameras["rays"], cameras["lens"], frozen)
    (own_coarse, taught_coarse), (own_fine, taught_fine) = _parted(coarse, count), _parted(fine, count)
    loss = focal_loss(coarse, cameras) + geometry_loss(own_coarse, lesson_geometry(targets))
    loss = loss + things_loss(own_fine, lesson_things(targets, own_fine))
    if teacher is None:
        return loss
    with torch.no_grad():
        photos = (values[count:] for values in (batch.images, cameras["true_rays"], cameras["true_lens"]))
        geometry, things = teacher_truth(*teacher(*photos))
    return loss + geometry_loss(taught_coarse, geometry) + things_loss(taught_fine, things)


def _parted(maps: Maps, count: int) -> tuple[Maps, Maps]:
    """Of the first `count` views, and of the others."""
    parts = [values.split([count, len(values) - count]) for values in maps.values()]
    first, second = (dict(zip(maps, side, strict=True)) for side in zip(*parts, strict=True))
    return first, second
