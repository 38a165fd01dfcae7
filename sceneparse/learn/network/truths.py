"""What the network's maps should be: by a lesson, or by a teacher, in one form that the losses read."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.classes import CHANNEL
from sceneparse.evidence.head_inputs import COARSE_PER_PATCH, FINE_PER_PATCH
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.lessons import CREDIT

_STEP = FINE_PER_PATCH // COARSE_PER_PATCH
_APART = 10  # times a group's number, it is an embedding
_TEACHER_SHARPNESS = 1.5  # of its logits


@dataclass(frozen=True)
class Truth:
    # At the head's size.
    valid: Tensor
    normals: Tensor
    log_depth: Tensor
    planarity: Tensor
    broad_edges: Tensor
    # At the decoder's size.
    classes: Tensor  # probabilities
    edges: Tensor
    embedding: Tensor
    plane_weights: Tensor
    # At the size of the decoder's instances.
    instances: Tensor
    instance_weights: Tensor


def lesson_truth(targets: Maps, fine: Maps) -> Truth:
    """Where a label allows several classes, the decoder's own `fine` maps say how they share it."""
    coarse = {name: values[:, 1::_STEP, 1::_STEP] for name, values in targets.items()}
    instances = functional.interpolate(
        targets["instances"][:, None], fine["instances"].shape[1:3], mode="nearest-exact"
    )[:, 0]
    return Truth(
        valid=coarse["valid"],
        normals=coarse["normals"],
        log_depth=coarse["depth"].clamp(min=0.01).log(),
        planarity=coarse["planarity"],
        broad_edges=coarse["edges"],
        classes=(fine["classes"].detach() + _log_credit(instances.device)[targets["labels"].long()]).softmax(-1),
        edges=targets["kinds"] * grown(borders(targets["surfaces"]), 1)[..., None],
        embedding=_APART * targets["surfaces"][..., None],
        plane_weights=targets["valid"] * (0.35 + 0.65 * targets["planarity"]),
        instances=_APART * instances[..., None],
        instance_weights=(instances > 0).float(),
    )


def teacher_truth(coarse: Maps, fine: Maps) -> Truth:
    """From the maps of the teacher's head and decoder."""
    classes, planarity = (_TEACHER_SHARPNESS * fine["classes"]).softmax(-1), coarse["planarity"][..., 0].sigmoid()
    things = 1 - classes[..., : CHANNEL["ceiling"] + 1].sum(-1)
    return Truth(
        valid=torch.ones_like(planarity),
        normals=coarse["normals"],
        log_depth=coarse["log_depth"][..., 0],
        planarity=planarity,
        broad_edges=coarse["edges"].sigmoid(),
        classes=classes,
        edges=fine["edges"].sigmoid(),
        embedding=fine["embedding"],
        plane_weights=0.35 + 0.65 * functional.interpolate(planarity[:, None], scale_factor=_STEP)[:, 0],
        instances=fine["instances"],
        instance_weights=functional.adaptive_avg_pool2d(things, fine["instances"].shape[1:3]),
    )


@cache
def _log_credit(device: torch.device) -> Tensor:
    return torch.tensor(CREDIT, device=device).log()


def borders(labels: Tensor) -> Tensor:
    """1 on both sides of every change of label."""
    across, down = (labels.diff(dim=axis).ne(0).float() for axis in (2, 1))
    sides = [functional.pad(across, pad) for pad in ((1, 0), (0, 1))]
    return torch.stack(sides + [functional.pad(down, pad) for pad in ((0, 0, 1, 0), (0, 0, 0, 1))]).amax(0)


def grown(mask: Tensor, pixels: int) -> Tensor:
    return functional.max_pool2d(mask, 2 * pixels + 1, 1, pixels)
