"""How far the network's maps are from the truth."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.records import SAME_PLANE_DISTANCE
from sceneparse.learn.network.layers import Maps
from sceneparse.learn.network.truths import Truth, borders, grown

_NEAR_OUTLINES = 5  # times the weight of other pixels
_SAMPLE = 384  # pixels, of which every pair is compared


def map_loss(coarse: Maps, fine: Maps, truth: Truth) -> Tensor:
    """Of the head's maps and the decoder's."""
    return _geometry_loss(coarse, truth) + _things_loss(fine, truth)


def focal_loss(coarse: Maps, cameras: Maps) -> Tensor:
    """Over the views whose camera was hidden."""
    return 0.6 * _mean((coarse["log_focal"][:, 0] - cameras["log_focal"]).abs(), 1 - cameras["lens"][:, 1])


def _geometry_loss(out: Maps, truth: Truth) -> Tensor:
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
        + _mean(_cross_entropy(out["edges"], truth.broad_edges).mean(-1), inner)
        + 0.4 * _mean(_cross_entropy(out["planarity"][..., 0], truth.planarity), valid)
    )


def _things_loss(out: Maps, truth: Truth) -> Tensor:
    outlines = 1 + (_NEAR_OUTLINES - 1) * grown(borders(truth.classes.argmax(-1)), 2)
    logs = out["classes"].log_softmax(-1)
    # Dice's overlap counts each class alike, however rare it is.
    said, meant = logs[:, ::2, ::2].exp().flatten(0, 2), truth.classes[:, ::2, ::2].flatten(0, 2)
    overlaps = (2 * (said * meant).sum(0) + 100) / ((said.square() + meant.square()).sum(0) + 100)
    edges = functional.binary_cross_entropy_with_logits(out["edges"], truth.edges, reduction="none")
    planes = out["embedding"], truth.embedding, truth.plane_weights
    things = out["instances"], truth.instances, truth.instance_weights
    return (
        0.8 * _mean(-(truth.classes * logs).sum(-1), outlines)
        + 0.4 * (1 - overlaps.mean())
        + 3 * _mean(edges.mean(-1), truth.plane_weights)
        + 2.5 * _near_pairs(*planes, (3, 9, 27), 3)
        + 2 * _far_pairs(*planes)
        + 0.4 * (_near_pairs(*things, (2, 7), 1) + _far_pairs(*things))
    )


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
    logits = _sameness(points[:, None], points[:, :, None])
    return _mean(_cross_entropy(logits, same), weights[:, None] * weights[..., None])
