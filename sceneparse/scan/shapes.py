"""Each node's role and plane in the world, from the keyframes that show it."""

from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array, sums_by_label, unit
from sceneparse.core.records import Role
from sceneparse.scan.frames import ROLES
from sceneparse.scan.keyframes import NONE, Keyframe

FACET = 0.012  # steradians
_WIDTH = 11 + len(ROLES)


@dataclass(eq=False)
class Shape:
    """Sums over a node's patches, each weighted by its steradians, so that two shapes add up."""

    sums: Array

    @property
    def weight(self) -> float:
        return self.sums[0]

    @property
    def centre(self) -> Array:
        return self.sums[1:4] / self.sums[0]

    @property
    def normal(self) -> Array:
        return self.sums[4:7] / max(np.linalg.norm(self.sums[4:7]), 1e-12)

    @property
    def measured(self) -> float:
        return self.sums[7] / self.sums[0]

    @property
    def reach(self) -> float:
        """The mean distance from which it was seen."""
        return self.sums[8] / self.sums[0]

    @property
    def planar(self) -> bool:
        return bool(self.sums[9] > self.sums[0] / 2)

    @property
    def confidence(self) -> float:
        return self.sums[10] / self.sums[0]

    @property
    def role(self) -> Role:
        return ROLES[self.sums[11:_WIDTH].argmax()]

    @property
    def facet(self) -> "Shape | None":
        """That of its large, flat patches alone, whose plane is sure; None if it has none."""
        return Shape(self.sums[_WIDTH:]) if self.sums[_WIDTH] else None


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
