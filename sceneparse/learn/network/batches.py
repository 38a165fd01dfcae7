"""Stored samples, stacked into the arrays of one training step."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components

from sceneparse.core.geometry import Array, Size, dot, means_by_label, size_of, unit
from sceneparse.evidence.head_inputs import TYPICAL_FOCAL, head_inputs

BATCH = 8
_TARGETS = ("valid", "normals", "depth", "edges", "roles", "bare", "planarity")


def epoch(samples: list[tuple[Path, Size]], random: np.random.Generator) -> list[list[Path]]:
    """All samples once, in shuffled batches of one size each."""
    by_size = defaultdict(list)
    for index in random.permutation(len(samples)):
        by_size[samples[index][1]].append(samples[index][0])
    batches = [paths[i : i + BATCH] for paths in by_size.values() for i in range(0, len(paths), BATCH)]
    return [batches[index] for index in random.permutation(len(batches))]


def load_batch(paths: list[Path], hidden: Array) -> dict[str, Array]:
    """Where `hidden`, a view with a centred camera is shown without its focal length."""
    views = [_load(path, hide) for path, hide in zip(paths, hidden, strict=True)]
    return {name: np.stack([view[name] for view in views]) for name in views[0]}


def _load(path: Path, hide: bool) -> dict[str, Array]:
    with np.load(path) as stored:
        sample = dict(stored)
    K, size = sample["K"], size_of(sample["image"])
    centred = np.abs(K[:2, 2] / size - 0.5).max() < 0.06
    view = head_inputs(sample["features"], sample["image"], None if hide and centred else K)
    view |= {name: sample[name].astype(np.float32) for name in _TARGETS}
    rays = head_inputs(sample["features"], sample["image"], K)["rays"] if hide else view["rays"]
    points = rays / rays[..., 2:] * view["depth"][..., None]
    planes = _coplanar_merged(sample["planes"] + 1, view["normals"], points, view["roles"])
    instances = np.where(sample["planes"] >= 0, planes, -2 - sample["classes"])
    return view | {"instances": instances, "log_focal": np.array(np.log(K[0, 0] / TYPICAL_FOCAL), np.float32)}


def _coplanar_merged(patches: Array, normals: Array, points: Array, roles: Array) -> Array:
    """One number for the pieces of a wall on both sides of a lamp."""
    _, patches = np.unique(patches, return_inverse=True)
    means = means_by_label(patches, np.dstack([normals, points, roles.clip(0)]), patches.max() + 1)
    normal, centre, role = unit(means[:, :3]), means[:, 3:6], means[:, 6].round()
    gap = np.abs(dot(normal[:, None], centre[:, None] - centre)) / centre[:, 2].clip(0.1)
    joined = (normal @ normal.T > 0.99) & (np.maximum(gap, gap.T) < 0.025) & (role[:, None] == role)
    return connected_components(joined, directed=False)[1][patches]
