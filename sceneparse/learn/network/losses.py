"""How far the network's maps are from the truth."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.classes import CATEGORIES, CLASSES
from sceneparse.core.records import SAME_PLANE_DISTANCE
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.truths import Geometry, Things, borders, grown

_NEAR_OUTLINES = 8  # times the weight of other pixels
_HOPELESS = 0.02  # a probability: an outline is not to be bent around what is misnamed outright
# Outlines depend on whether a pixel is furniture, not on what furniture it is.
_GROUP_OF = {"floor": 0, "wall": 1, "ceiling": 2, "rug": 3} | dict.fromkeys((*CATEGORIES, "curtain"), 4)
_SAMPLE = 256  # pixels, of which every pair is compared


def focal_loss(coarse: Maps, cameras: Maps) -> Tensor:
    """Over the views whose camera was hidden."""
    return 0.6 * _mean((coarse["log_focal"][:, 0] - cameras["log_focal"]).abs(), 1 - cameras["lens"][:, 1])


def geometry_loss(out: Maps, truth: Geometry) -> Tensor:
    """Of the head's maps."""
    valid, spread = truth.valid, out["log_uncertainty"][..., 0]
    angle = (out["normals"] * truth.normals).sum(-1).clamp(-0.99995, 0.99995).acos()
    error = out["log_depth"][..., 0] - truth.log_depth
    bias = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    slopes = sum(_mean((error[a] - error[b]).abs(), valid[a] * valid[b]) for a, b in _neighbours(3, 2))
    inner = 1 - grown(1 - valid, 1)  # edges beside missing depth are made up
    return (
        4 * _mean(angle, valid * (1 + truth.planarity))
        + 0.15 * _mean(angle.detach() * (-spread).exp() + spread, valid)
        + 2 * _mean(error.abs(), valid)
        + 3 * _mean((error - bias).abs(), valid)
        + 2 * slopes
        + _mean(_cross_entropy(out["edges"], truth.edges).mean(-1), inner)
        + 0.4 * _mean(_cross_entropy(out["planarity"][..., 0], truth.planarity), valid)
    )


def things_loss(out: Maps, truth: Things) -> Tensor:
    """Of the decoder's maps."""
    logs, groups = out["classes"].log_softmax(-1), _groups(truth.classes.device)
    said, meant_groups = logs.exp(), truth.classes @ groups
    outlines = 1 + (_NEAR_OUTLINES - 1) * grown(borders(meant_groups.argmax(-1)), 3)
    few_logs, few, meant = (maps[:, 1::3, 1::3].flatten(0, 2) for maps in (logs, said, truth.classes))
    # Dice's overlap counts each class alike, however rare it is.
    overlaps = (2 * (few * meant).sum(0) + 50) / ((few.square() + meant.square()).sum(0) + 50)
    planes = out["embedding"], truth.embedding, truth.plane_weights
    things = out["instances"], truth.instances, truth.instance_weights
    return (
        1.5 * _mean(-(meant_groups * (said @ groups + _HOPELESS).log()).sum(-1), outlines)
        + 0.35 * -(meant * few_logs).sum(-1).mean()
        + 0.3 * (1 - overlaps.mean())
        + 3 * _mean(_cross_entropy(out["edges"], truth.edges).mean(-1), truth.plane_weights)
        + 1.8 * _near_pairs(*planes, (3, 9, 27), 3)
        + 1.4 * _far_pairs(*planes)
        + 0.3 * (_near_pairs(*things, (2, 7), 1) + _far_pairs(*things))
    )


@cache
def _groups(device: torch.device) -> Tensor:
    """(classes, groups)."""
    return functional.one_hot(torch.tensor([_GROUP_OF.get(name, 5) for name in CLASSES])).float().to(device)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _neighbours(gap: int, stride: int) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    start = int(torch.randint(stride, ()))
    every, whole = slice(None), slice(start, None, stride)
    first, second = slice(start, -gap, stride), slice(start + gap, None, stride)
    return [((every, first, whole), (every, second, whole)), ((every, whole, first), (every, whole, second))]


def _sameness(a: Tensor, b: Tensor) -> Tensor:
    """The log odds that two embeddings are of one group."""
    return SAME_PLANE_DISTANCE**2 - (a - b).square().sum(-1)


def _near_pairs(embedding: Tensor, truth: Tensor, weights: Tensor, gaps: tuple[int, ...], stride: int) -> Tensor:
    """`gaps` are multiples of `stride`."""
    top, left = torch.randint(stride, (2,)).tolist()
    embedding, truth, weights = (
        maps[:, top::stride, left::stride].contiguous() for maps in (embedding, truth, weights)
    )
    losses = []
    for a, b in (pair for gap in gaps for pair in _neighbours(gap // stride, 1)):
        same = _sameness(truth[a], truth[b]).sigmoid()
        losses.append(_mean(_cross_entropy(_sameness(embedding[a], embedding[b]), same), weights[a] * weights[b]))
    return torch.stack(losses).mean()


def _far_pairs(embedding: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    picks = torch.randint(weights[0].numel(), (_SAMPLE,), device=weights.device)
    points, truth, weights = (maps.flatten(1, 2).index_select(1, picks) for maps in (embedding, truth, weights))
    same = _sameness(truth[:, None], truth[:, :, None]).sigmoid()
    weights = weights / same.sum(-1) ** 0.4  # or the few large groups would be all that counts
    lengths = points.square().sum(-1)
    logits = SAME_PLANE_DISTANCE**2 - lengths[:, None] - lengths[..., None] + 2 * points @ points.mT
    return _mean(_cross_entropy(logits, same), weights[:, None] * weights[..., None])
