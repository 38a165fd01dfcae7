"""How far the head's outputs are from their targets."""

import torch
from torch import Tensor
from torch.nn import functional

from sceneparse.core.records import SAME_PLANE_DISTANCE

WEIGHTS = {
    "normals": 3.0,
    "uncertainty": 0.15,
    "depth": 1.0,
    "shape": 2.5,
    "slopes": 4.0,
    "edges": 2.0,
    "roles": 0.5,
    "bare": 0.3,
    "planarity": 0.4,
    "near_pairs": 1.5,
    "far_pairs": 2.0,
    "focal": 0.3,
}


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")


def losses(out: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
    valid = batch["valid"]
    angle = (out["normals"] * batch["normals"]).sum(-1).clamp(-0.99995, 0.99995).acos()
    spread = out["log_uncertainty"][..., 0]
    error = out["log_depth"][..., 0] - batch["depth"].log()
    bias = (error * valid).sum((1, 2), keepdim=True) / valid.sum((1, 2), keepdim=True).clamp(min=1)
    inner = -functional.max_pool2d(-valid, 5, 1, 2)  # edges beside missing depth are made up
    edges = _cross_entropy(out["edges"], batch["edges"]) * (1 + 2 * batch["edges"])
    return {
        "normals": _mean(angle, valid * (1 + batch["planarity"])),
        "uncertainty": _mean(angle.detach() * (-spread).exp() + spread, valid),
        "depth": _mean(error.abs(), valid),
        "shape": _mean((error - bias).abs(), valid),
        "slopes": sum(
            _mean((error[a] - error[b]).abs(), valid[a] * valid[b]) for a, b in _neighbours(3)
        ) / 2,
        "edges": _mean(edges.mean(-1), inner),
        "roles": functional.cross_entropy(out["roles"].flatten(0, 2), batch["roles"].flatten().long(),
                                          ignore_index=-1, reduction="sum") / valid.numel(),
        "bare": _mean(_cross_entropy(out["bare"][..., 0], batch["bare"].clamp(0)), batch["bare"] >= 0),
        "planarity": _mean(_cross_entropy(out["planarity"][..., 0], batch["planarity"]), valid),
        "focal": _mean((out["log_focal"][:, 0] - batch["log_focal"]).abs(), 1 - batch["lens"][:, 1]),
    } | _pair_losses(out["embedding"], batch["instances"], valid * (0.35 + 0.65 * batch["planarity"]))  # fmt: skip


def _neighbours(gap: int, stride: int = 2) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    start = int(torch.randint(stride, ()))
    every, whole = slice(None), slice(start, None, stride)
    first, second = slice(start, -gap, stride), slice(start + gap, None, stride)
    return [((every, first, whole), (every, second, whole)), ((every, whole, first), (every, whole, second))]


def _pair_losses(embedding: Tensor, instances: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """Two pixels' embeddings are close when they lie on one plane, or on one heap of clutter."""
    near = 0.0
    for a, b in _neighbours(3, 3) + _neighbours(9, 3):
        same = instances[a] == instances[b]
        logits = SAME_PLANE_DISTANCE**2 - (embedding[a] - embedding[b]).square().sum(-1)
        near = near + _mean(_cross_entropy(logits, same), weights[a] * weights[b]) / 4
    picks = torch.randperm(weights[0].numel())[:256]
    points, ids, weights = (t.flatten(1, 2)[:, picks] for t in (embedding, instances, weights))
    lengths = points.square().sum(-1)
    logits = SAME_PLANE_DISTANCE**2 - lengths[:, None] - lengths[..., None] + 2 * points @ points.mT
    same = ids[:, None] == ids[..., None]
    far = _mean(_cross_entropy(logits, same), weights[:, None] * weights[..., None] * (1 + same))
    return {"near_pairs": near, "far_pairs": far}
