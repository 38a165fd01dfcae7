"""The plan frame: u and v are metres on the floor, as in the floor's homography, and the third axis is height."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sceneparse.core.geometry import Array, unit
from sceneparse.core.parsed import Parsed


@dataclass(frozen=True, eq=False)
class PlanFrame:
    """Attributes:
    axes: 3x3, the directions u, v and up in the camera frame, one to a row.
    eye: the camera's place in the plan frame.
    """

    axes: Array
    eye: Array

    def from_camera(self, points: ArrayLike) -> Array:
        return np.asarray(points) @ self.axes.T + self.eye

    def to_camera(self, points: ArrayLike) -> Array:
        return (np.asarray(points) - self.eye) @ self.axes


def plan_frame(parsed: Parsed) -> PlanFrame:
    """Level with the floor's own plane, which measured depth may tilt a little against the room frame."""
    x, y, _ = parsed.camera.axes
    floor = parsed.floor
    up, height = (floor.normal, floor.offset) if floor and floor.normal @ y > 0.8 else (y, parsed.camera.height)
    u = unit(x - up * (up @ x))
    axes = np.array([u, np.cross(up, u), up], float)
    return PlanFrame(axes, np.append(axes[:2] @ y * parsed.camera.height, height))
