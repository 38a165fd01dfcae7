"""How far the network's maps are from a lesson's."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.classes import CATEGORIES, CLASSES
from sceneparse.core.records import SAME_PLANE_DISTANCE
from sceneparse.evidence.head_inputs import COARSE_PER_PATCH, FINE_PER_PATCH
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.lessons import CREDIT
from sceneparse.learn.reference import UNKNOWN

THINGS_TARGETS = ("labels", "surfaces", "instances", "valid", "planarity", "kinds")  # what `things_loss` reads
_STEP = FINE_PER_PATCH // COARSE_PER_PATCH
_LOG_CREDIT = torch.from_numpy(CREDIT).clamp(min=1e-30).log()
# Outlines depend on whether a pixel is furniture, not on what furniture it is.
_GROUP_OF = {"floor": 0, "wall": 1, "ceiling": 2, "rug": 3} | dict.fromkeys((*CATEGORIES, "curtain"), 4)
_GROUPS = functional.one_hot(torch.tensor([_GROUP_OF.get(name, 5) for name in CLASSES])).float()
_NEAR_OUTLINES = 8  # times the weight of other pixels
_HOPELESS = 0.02  # a probability: an outline is not to be bent around what is misnamed outright
_SURE = 0.982  # the probability of one group that a distance of zero stands for
_SAMPLE = 256  # pixels, of which every pair is compared


def geometry_loss(out: Maps, targets: Maps, cameras: Maps) -> Tensor:
    """Of the head's maps, and of its focal length where the camera was hidden."""
    valid, normals, depth, planarity, edges, surfaces = (
        targets[name][:, 1::_STEP, 1::_STEP]
        for name in ("valid", "normals", "depth", "planarity", "edges", "surfaces")
    )
    angle = (out["normals"] * normals).sum(-1).clamp(-0.99995, 0.99995).acos()
    error, spread = out["log_depth"][..., 0] - depth.clamp(min=0.01).log(), out["log_uncertainty"][..., 0]
    bias = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    slopes = sum(_mean((error[a] - error[b]).abs(), valid[a] * valid[b]) for a, b in _neighbours(3))
    measured = valid * (surfaces != UNKNOWN)  # a model's own labels would teach it to be too sure
    inner = 1 - _grown(1 - measured, 1)  # edges beside missing depth are made up
    return (
        4 * _mean(angle, valid * (1 + planarity))
        + 0.15 * _mean(angle.detach() * (-spread).exp() + spread, measured)
        + 2 * _mean(error.abs(), valid)
        + 3 * _mean((error - bias).abs(), valid)
        + 2 * slopes
        + _mean(_cross_entropy(out["edges"], edges).mean(-1), inner)
        + 0.4 * _mean(_cross_entropy(out["planarity"][..., 0], planarity), measured)
        + 0.6 * _mean((out["log_focal"][:, 0] - cameras["log_focal"]).abs(), 1 - cameras["lens"][:, 1])
    )


def things_loss(out: Maps, targets: Maps) -> Tensor:
    """Of the decoder's maps."""
    surfaces = targets["surfaces"]
    weights = targets["valid"] * (surfaces != UNKNOWN) * (0.35 + 0.65 * targets["planarity"])
    size = out["instances"].shape[1:3]
    instances = functional.interpolate(targets["instances"][:, None], size, mode="nearest-exact")[:, 0]
    planes, things = (out["embedding"], surfaces, weights), (out["instances"], instances, (instances > 0).float())
    edges = targets["kinds"] * _grown(_borders(surfaces), 1)[..., None]
    return (
        _class_loss(out["classes"], targets["labels"].long())
        + 3 * _mean(_cross_entropy(out["edges"], edges).mean(-1), weights)
        + 1.8 * _near_pairs(*planes, (1, 3, 9), stride=3)
        + 1.4 * _far_pairs(*planes)
        + 0.3 * (_near_pairs(*things, (2, 7), stride=1) + _far_pairs(*things))
    )


def _class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Where a label allows several classes, the decoder's own opinion says how they share it."""
    logs, meant = logits.log_softmax(-1), (logits.detach() + _LOG_CREDIT[labels]).softmax(-1)
    said, meant_groups = logs.exp(), meant @ _GROUPS
    outlines = 1 + (_NEAR_OUTLINES - 1) * _grown(_borders(meant_groups.argmax(-1)), 3)
    by_group = _mean(-(meant_groups * (said @ _GROUPS + _HOPELESS).log()).sum(-1), outlines)
    logs, said, meant = (maps[:, 1::3, 1::3].flatten(0, 2) for maps in (logs, said, meant))
    # Dice's overlap counts each class alike, however rare it is.
    overlaps = (2 * (said * meant).sum(0) + 50) / ((said.square() + meant.square()).sum(0) + 50)
    return 1.5 * by_group - 0.35 * (meant * logs).sum(-1).mean() + 0.3 * (1 - overlaps.mean())


def _near_pairs(embedding: Tensor, groups: Tensor, weights: Tensor, gaps: tuple[int, ...], stride: int) -> Tensor:
    """Two pixels' embeddings are close when they are of one group. `gaps` count strides."""
    top, left = torch.randint(stride, (2,)).tolist()
    embedding, groups, weights = (
        m[:, top::stride, left::stride].contiguous() for m in (embedding, groups, weights)
    )
    losses = []
    for a, b in (pair for gap in gaps for pair in _neighbours(gap)):
        logits = SAME_PLANE_DISTANCE**2 - (embedding[a] - embedding[b]).square().sum(-1)
        losses.append(_mean(_cross_entropy(logits, _SURE * (groups[a] == groups[b])), weights[a] * weights[b]))
    return torch.stack(losses).mean()


def _far_pairs(embedding: Tensor, groups: Tensor, weights: Tensor) -> Tensor:
    picks = torch.randint(weights[0].numel(), (_SAMPLE,))
    points, groups, weights = (maps.flatten(1, 2)[:, picks] for maps in (embedding, groups, weights))
    same, lengths = _SURE * (groups[:, None] == groups[..., None]), points.square().sum(-1)
    weights = weights / same.sum(-1) ** 0.4  # or the few large groups would be all that counts
    logits = SAME_PLANE_DISTANCE**2 - lengths[:, None] - lengths[..., None] + 2 * points @ points.mT
    return _mean(_cross_entropy(logits, same), weights[:, None] * weights[..., None])


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _neighbours(gap: int) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """Indices of the pixels that are so far apart: down, and across."""
    every, first, second = slice(None), slice(-gap), slice(gap, None)
    return [((every, first), (every, second)), ((every, every, first), (every, every, second))]


def _borders(labels: Tensor) -> Tensor:
    """1 on both sides of every change of label."""
    across, down = (labels.diff(dim=axis).ne(0).float() for axis in (2, 1))
    sides = [functional.pad(across, pad) for pad in ((1, 0), (0, 1))]
    return torch.stack(sides + [functional.pad(down, pad) for pad in ((0, 0, 1, 0), (0, 0, 0, 1))]).amax(0)


def _grown(mask: Tensor, pixels: int) -> Tensor:
    side = 2 * pixels + 1
    return functional.max_pool2d(functional.max_pool2d(mask, (1, side), 1, (0, pixels)), (side, 1), 1, (pixels, 0))
