"""Frames in the poses' world, and what each makes of another's points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.scan.frames import Frame

NONE = -1  # in place of a node or of a keyframe
MOST_BELIEF = 4  # so that a thing that stood for long is soon gone when it is seen through


@dataclass(eq=False)
class Keyframe:
    """Attributes:
    serial: counts the views that were added.
    photo: its index in the scan's poses. The views of a panorama share one.
    pose: 4x4, from its camera frame to the world.
    scale: from the frame's lengths to the world's.
    nodes: the node of each of its surfaces.
    belief: for each pixel, the frames that saw its point less those that saw through it, lately.
    rivals: for each pixel, the serial of a keyframe that shows its point better.
    sureness: for each pixel, how many matched points its depth is worth.
    """

    frame: Frame
    serial: int
    photo: int
    pose: Array
    scale: float
    nodes: Array
    belief: Array
    rivals: Array
    sureness: Array

    @property
    def eye(self) -> Array:
        return self.pose[:3, 3]

    @property
    def pixel_nodes(self) -> Array:
        return self.nodes[self.frame.labels.ravel()]

    @property
    def owned(self) -> Array:
        """The pixels whose points stand for the room: believed, and shown better by no other keyframe."""
        return (self.belief > 0) & (self.rivals == NONE) & (self.pixel_nodes != NONE)

    def to_own(self, places: Array) -> Array:
        """Places of the world, in its camera frame and its frame's lengths."""
        return (places - self.eye) @ (self.pose[:3, :3] / self.scale)

    def to_world(self, points: Array) -> Array:
        return points @ (self.scale * self.pose[:3, :3].T) + self.eye


class Overlap(NamedTuple):
    """The pixels of one keyframe whose points lie in another's view.

    Attributes:
        rows, pixels: their flat indices in the first and in the second.
        depths: of the points from the second, in its frame's lengths.
        excess: the log of how many times further they are than what the second sees there.
    """

    rows: Array
    pixels: Array
    depths: Array
    excess: Array


def overlap_of(source: Keyframe, target: Keyframe, step: int = 1) -> Overlap:
    """Of every `step`th pixel."""
    turn = (source.scale / target.scale * source.pose[:3, :3].T @ target.pose[:3, :3]).astype(np.float32)
    points = source.frame.points[::step] @ turn + target.to_own(source.eye).astype(np.float32)
    rows, places = target.frame.pixels_of(points)
    pixels = target.frame.flat(places)
    solid = (source.frame.weights[rows * step] > 0) & (target.frame.weights[pixels] > 0)
    rows, pixels = rows[solid], pixels[solid]
    return Overlap(
        rows * step, pixels, points[rows, 2], np.log(points[rows, 2] / target.frame.depth.ravel()[pixels])
    )


def overlapping(new: Keyframe, keyframes: list[Keyframe], most: int) -> list[Keyframe]:
    """Those that look at most of its points, or from most nearly its own place and direction."""
    if not keyframes:
        return []
    poses = np.array([key.pose for key in keyframes])
    bounds = np.array([key.frame.field.bounds for key in keyframes]).T[..., None]
    places = new.to_world(new.frame.points[::53])
    rays = places - poses[:, None, :3, 3]
    x, y, z = np.moveaxis(rays @ poses[:, :3, :3], -1, 0)
    inside = (x > bounds[0] * z) & (y > bounds[1] * z) & (x < bounds[2] * z) & (y < bounds[3] * z)
    own = places - new.eye
    cosines = (rays * own).sum(-1) / (np.linalg.norm(rays, axis=-1) * np.linalg.norm(own, axis=-1)).clip(1e-12)
    shares = (inside * (1.1 + cosines)).mean(1)
    return [keyframes[row] for row in np.argsort(-shares, kind="stable")[:most] if shares[row] > 0]
