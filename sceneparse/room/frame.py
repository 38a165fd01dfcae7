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
    pose: 4x4, from the camera frame to the room frame.
    """

    axes: Array
    eye: Array
    pose: Array

    def from_camera(self, points: ArrayLike) -> Array:
        return np.asarray(points) @ self.axes.T + self.eye

    def to_camera(self, points: ArrayLike) -> Array:
        return (np.asarray(points) - self.eye) @ self.axes

    def to_room(self, points: ArrayLike) -> Array:
        return self.to_camera(points) @ self.pose[:3, :3].T + self.pose[:3, 3]

    def scaled(self, factor: float) -> "PlanFrame":
        pose = self.pose.copy()
        pose[:3, 3] *= factor
        return PlanFrame(self.axes, self.eye * factor, pose)


# A scan's records are in its own frame, which takes the place of both the camera's and the room's.
SCAN_FRAME = PlanFrame(np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), np.zeros(3), np.eye(4))


def plan_frame(parsed: Parsed) -> PlanFrame:
    """Level with the floor's own plane, which measured depth may tilt a little against the room frame."""
    x, y, _ = parsed.camera.axes
    floor = parsed.floor
    up, height = (floor.normal, floor.offset) if floor and floor.normal @ y > 0.8 else (y, parsed.camera.height)
    u = unit(x - up * (up @ x))
    axes = np.array([u, np.cross(up, u), up], float)
    return PlanFrame(axes, np.append(axes[:2] @ y * parsed.camera.height, height), parsed.camera.pose)
