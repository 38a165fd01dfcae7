"""How far the network's maps are from their targets."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.classes import CLASS_ROLES
from sceneparse.core.records import SAME_PLANE_DISTANCE
from sceneparse.learn.network.lessons import CREDIT
from sceneparse.learn.network.sharpener import GROUPS

Maps = dict[str, Tensor]

WEIGHTS = {
    "normals": 4.0,
    "uncertainty": 0.15,
    "depth": 1.5,
    "shape": 3.0,
    "slopes": 4.0,
    "edges": 2.0,
    "roles": 0.2,
    "planarity": 0.4,
    "near planes": 1.5,
    "far planes": 2.0,
    "focal": 0.3,
    "classes": 0.6,
    "near instances": 0.5,
    "far instances": 0.5,
    "fine groups": 1.0,
    "fine classes": 0.15,
    "fine edges": 1.0,
    "fine planes": 0.3,
}
_CREDIT = torch.from_numpy(CREDIT)
_ROLES = torch.tensor(CLASS_ROLES)[_CREDIT.argmax(1)]
_GROUP_CREDIT = (_CREDIT[..., None] * GROUPS).amax(1)
_GROUP_CREDIT[_GROUP_CREDIT < 1] *= 0.3  # or it would hedge between groups, which blurs them
_HOPELESS = 0.03  # a probability: the sharpener is not to mend what is misnamed outright
_NEAR_OUTLINES = 8  # times the weight of other pixels


def head_losses(out: Maps, truth: Maps) -> Maps:
    valid, angle = truth["valid"], _angles(out, truth)
    spread = out["log_uncertainty"][..., 0]
    error = out["log_depth"][..., 0] - truth["depth"].log()
    bias = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    inner = 1 - _grown(1 - valid, 1)  # edges beside missing depth are made up
    edges = _cross_entropy(out["edges"], truth["edges"]) * (1 + 2 * truth["edges"])
    roles = functional.cross_entropy(
        out["roles"].flatten(0, 2), _ROLES[truth["labels"].long()].flatten(), reduction="none"
    )
    return {
        "normals": _mean(angle, valid * (1 + truth["planarity"])),
        "uncertainty": _mean(angle.detach() * (-spread).exp() + spread, valid),
        "depth": _mean(error.abs(), valid),
        "shape": _mean((error - bias).abs(), valid),
        "slopes": sum(_mean((error[a] - error[b]).abs(), valid[a] * valid[b]) for a, b in _neighbours(3, 2)) / 2,
        "edges": _mean(edges.mean(-1), inner),
        "roles": _mean(roles, truth["labels"].flatten() >= 0),
        "planarity": _mean(_cross_entropy(out["planarity"][..., 0], truth["planarity"]), valid),
        "focal": _mean((out["log_focal"][:, 0] - truth["log_focal"]).abs(), 1 - truth["lens"][:, 1]),
    }


def coarse_losses(out: Maps, truth: Maps) -> Maps:
    """Of the decoder's maps, before they are sharpened."""
    planes = out["embedding"], truth["surfaces"], _plane_weights(truth)
    things = out["instances"], truth["instances"], (truth["instances"] > 0).float()
    return {
        "classes": _class_losses(out["classes"].softmax(-1), _CREDIT[truth["labels"].long()]).mean(),
        "near planes": _near_pairs(*planes, (3, 9)),
        "far planes": _far_pairs(*planes),
        "near instances": _near_pairs(*things, (3, 9)),
        "far instances": _far_pairs(*things),
    }


def fine_losses(out: Maps, truth: Maps) -> Maps:
    """Of the sharpener's maps."""
    valid, labels, classes = truth["valid"], truth["labels"].long(), out["classes"].softmax(-1)
    outlines = 1 + (_NEAR_OUTLINES - 1) * _grown(_borders(_GROUP_CREDIT.argmax(1)[labels]), 2)
    edges = truth["kinds"] * _borders(truth["surfaces"])[..., None]
    return {
        "fine groups": _mean(_class_losses(classes @ GROUPS, _GROUP_CREDIT[labels], _HOPELESS), outlines),
        "fine classes": _class_losses(classes, _CREDIT[labels], _HOPELESS).mean(),
        "fine edges": _mean((_cross_entropy(out["edges"], edges) * (1 + 2 * edges)).mean(-1), valid),
        "fine planes": _near_pairs(out["embedding"], truth["surfaces"], _plane_weights(truth) * outlines, (4,)),
    }


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")


def _angles(out: Maps, truth: Maps) -> Tensor:
    return (
        (functional.normalize(out["normals"], dim=-1) * truth["normals"]).sum(-1).clamp(-0.99995, 0.99995).acos()
    )


def _class_losses(probabilities: Tensor, credit: Tensor, least: float = 1e-7) -> Tensor:
    return -((probabilities * credit).sum(-1) + least).log()


def _plane_weights(truth: Maps) -> Tensor:
    return truth["valid"] * (0.35 + 0.65 * truth["planarity"])


def _borders(labels: Tensor) -> Tensor:
    across, down = (labels.diff(dim=axis).ne(0).float() for axis in (2, 1))
    sides = [functional.pad(across, pad) for pad in ((1, 0), (0, 1))]
    return torch.stack(sides + [functional.pad(down, pad) for pad in ((0, 0, 1, 0), (0, 0, 0, 1))]).amax(0)


def _grown(mask: Tensor, pixels: int) -> Tensor:
    return functional.max_pool2d(mask, 2 * pixels + 1, 1, pixels)


def _neighbours(gap: int, stride: int) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    start = int(torch.randint(stride, ()))
    every, whole = slice(None), slice(start, None, stride)
    first, second = slice(start, -gap, stride), slice(start + gap, None, stride)
    return [((every, first, whole), (every, second, whole)), ((every, whole, first), (every, whole, second))]


def _near_pairs(embedding: Tensor, groups: Tensor, weights: Tensor, gaps: tuple[int, ...]) -> Tensor:
    """Two pixels' embeddings are close when they are of one group."""
    losses = []
    for a, b in (pair for gap in gaps for pair in _neighbours(gap, 2)):
        logits = SAME_PLANE_DISTANCE**2 - (embedding[a] - embedding[b]).square().sum(-1)
        losses.append(_mean(_cross_entropy(logits, groups[a] == groups[b]), weights[a] * weights[b]))
    return torch.stack(losses).mean()


def _far_pairs(embedding: Tensor, groups: Tensor, weights: Tensor) -> Tensor:
    picks = torch.randperm(weights[0].numel())[:320]
    points, ids, weights = (t.flatten(1, 2)[:, picks] for t in (embedding, groups, weights))
    lengths = points.square().sum(-1)
    logits = SAME_PLANE_DISTANCE**2 - lengths[:, None] - lengths[..., None] + 2 * points @ points.mT
    same = ids[:, None] == ids[..., None]
    weights = weights / same.sum(-1) ** 0.3  # or the few large groups would be all that counts
    return _mean(_cross_entropy(logits, same), weights[:, None] * weights[..., None] * (1 + same))
