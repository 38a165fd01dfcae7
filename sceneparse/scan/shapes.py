"""Each node's role and plane in the world, from the keyframes that show it."""

import math

import numpy as np

from sceneparse.core.geometry import Array, sums_by_label, unit
from sceneparse.scan.frames import ROLES
from sceneparse.scan.keyframes import NONE, Keyframe

FACET = 0.012  # steradians
_WIDTH = 11 + len(ROLES)


class Shape:
    """From sums over a node's patches, each weighted by its steradians, so that two shapes add up.

    Attributes:
        measured: the share of it that a sensor measured.
        reach: the mean distance from which it was seen.
        facet: the shape of its large, flat patches alone, whose plane is sure; None if it has none.
    """

    def __init__(self, sums: Array) -> None:
        self.sums, self.weight = sums, float(sums[0])
        means = (sums[:_WIDTH] / self.weight).tolist()
        self.centre, self.normal = np.array(means[1:4]), np.array(means[4:7]) / max(math.hypot(*means[4:7]), 1e-12)
        self.measured, self.reach, planarity, self.confidence = means[7:11]
        self.planar, self.role = planarity > 0.5, ROLES[means.index(max(means[11:]), 11) - 11]
        self.facet = Shape(sums[_WIDTH:]) if len(sums) > _WIDTH and sums[_WIDTH] else None


def shapes_of(keyframes: list[Keyframe]) -> dict[int, Shape]:
    rows = []
    for key in keyframes:
        frame, patches = key.frame, key.frame.patches
        columns = [
            np.ones(len(patches)),
            key.to_world(patches[:, 1:4]),
            unit(patches[:, 4:7]) @ key.pose[:3, :3].T,
            patches[:, 7],
            key.scale * np.linalg.norm(patches[:, 1:4], axis=1),
            frame.planar,
            frame.confidences,
            frame.roles[:, None] == np.arange(len(ROLES)),
        ]
        sums = np.column_stack(columns) * patches[:, :1]
        rows.append(np.hstack([sums, sums * (frame.planar & (patches[:, 0] > FACET))[:, None]]))
    nodes = np.concatenate([key.nodes for key in keyframes])
    numbers, labels = np.unique(nodes[nodes != NONE], return_inverse=True)
    sums = sums_by_label(labels, np.vstack(rows)[nodes != NONE], len(numbers))
    return {number: Shape(own) for number, own in zip(numbers.tolist(), sums, strict=True)}
