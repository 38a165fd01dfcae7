"""The loss of the whole network on whole views."""

from collections.abc import Iterator

import torch
from torch import Tensor

from sceneparse.learn.network.batches import Step, batch_of
from sceneparse.learn.network.losses import geometry_loss, things_loss
from sceneparse.learn.network.network import Network
from sceneparse.learn.network.warping import recoloured


def view_losses(network: Network, steps: list[Step], frozen: int, numbers: range) -> Iterator[Tensor]:
    """The loss of each of those steps. No gradient reaches the encoder in the first `frozen`."""
    for number in numbers:
        torch.manual_seed(steps[number].seed)
        batch = batch_of(steps[number])
        coarse, fine = network(
            recoloured(batch.images), batch.cameras["rays"], batch.cameras["lens"], number < frozen
        )
        yield geometry_loss(coarse, batch.targets, batch.cameras) + things_loss(fine, batch.targets)
