"""What the network's maps should be: by a lesson, or by a teacher, in the one form that the losses read."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.classes import CHANNEL
from sceneparse.evidence.head_inputs import COARSE_PER_PATCH, FINE_PER_PATCH
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.lessons import CREDIT

THINGS_TARGETS = ("labels", "surfaces", "instances", "valid", "planarity", "kinds")  # what `lesson_things` reads
_STEP = FINE_PER_PATCH // COARSE_PER_PATCH
_APART = 10  # times a group's number, it is an embedding
_TEACHER_SHARPNESS = 1.5  # of its logits


@dataclass(frozen=True)
class Geometry:
    """For the head."""

    valid: Tensor
    normals: Tensor
    log_depth: Tensor
    planarity: Tensor
    edges: Tensor


@dataclass(frozen=True)
class Things:
    """For the decoder."""

    classes: Tensor  # probabilities
    edges: Tensor
    embedding: Tensor
    plane_weights: Tensor
    instances: Tensor
    instance_weights: Tensor


def lesson_geometry(targets: Maps) -> Geometry:
    valid, normals, depth, planarity, edges = (
        targets[name][:, 1::_STEP, 1::_STEP] for name in ("valid", "normals", "depth", "planarity", "edges")
    )
    return Geometry(valid, normals, depth.clamp(min=0.01).log(), planarity, edges)


def lesson_things(targets: Maps, fine: Maps) -> Things:
    """Where a label allows several classes, the decoder's own `fine` maps say how they share it."""
    size = fine["instances"].shape[1:3]
    instances = functional.interpolate(targets["instances"][:, None], size, mode="nearest-exact")[:, 0]
    return Things(
        classes=(fine["classes"].detach() + _log_credit(instances.device)[targets["labels"].long()]).softmax(-1),
        edges=targets["kinds"] * grown(borders(targets["surfaces"]), 1)[..., None],
        embedding=_APART * targets["surfaces"][..., None],
        plane_weights=targets["valid"] * _plane_weights(targets["planarity"]),
        instances=_APART * instances[..., None],
        instance_weights=(instances > 0).float(),
    )


def teacher_truth(coarse: Maps, fine: Maps) -> tuple[Geometry, Things]:
    """From the maps of the teacher's head and decoder."""
    classes, planarity = (_TEACHER_SHARPNESS * fine["classes"]).softmax(-1), coarse["planarity"][..., 0].sigmoid()
    things = 1 - classes[..., : CHANNEL["ceiling"] + 1].sum(-1)
    everywhere, log_depth = torch.ones_like(planarity), coarse["log_depth"][..., 0]
    return Geometry(everywhere, coarse["normals"], log_depth, planarity, coarse["edges"].sigmoid()), Things(
        classes=classes,
        edges=fine["edges"].sigmoid(),
        embedding=fine["embedding"],
        plane_weights=_plane_weights(functional.interpolate(planarity[:, None], scale_factor=_STEP)[:, 0]),
        instances=fine["instances"],
        instance_weights=functional.adaptive_avg_pool2d(things, fine["instances"].shape[1:3]),
    )


def _plane_weights(planarity: Tensor) -> Tensor:
    return 0.35 + 0.65 * planarity


@cache
def _log_credit(device: torch.device) -> Tensor:
    return torch.tensor(CREDIT, device=device).clamp(min=1e-30).log()


def borders(labels: Tensor) -> Tensor:
    """1 on both sides of every change of label."""
    across, down = (labels.diff(dim=axis).ne(0).float() for axis in (2, 1))
    sides = [functional.pad(across, pad) for pad in ((1, 0), (0, 1))]
    return torch.stack(sides + [functional.pad(down, pad) for pad in ((0, 0, 1, 0), (0, 0, 0, 1))]).amax(0)


def grown(mask: Tensor, pixels: int) -> Tensor:
    side = 2 * pixels + 1
    return functional.max_pool2d(functional.max_pool2d(mask, (1, side), 1, (0, pixels)), (side, 1), 1, (pixels, 0))
