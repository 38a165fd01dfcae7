"""From the poses' world to the plan frame: the room's axes, its floor and its metres."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, unit
from sceneparse.core.records import Role
from sceneparse.room.scale import scale_priors
from sceneparse.room.survey import Plane
from sceneparse.scan.frames import ROLES
from sceneparse.scan.fusion import Fusion
from sceneparse.scan.keyframes import Keyframe
from sceneparse.scan.planes import planes_of
from sceneparse.scan.shapes import Shape, shapes_of

_ON_AN_AXIS = np.cos(np.radians([12, 6, 4]))
_USUAL_SPREAD, _UNAIDED_ERROR = 0.06, 0.1  # of the evidence's scale: in familiar rooms, and as stated
_GIVEN = 0.002  # scenes that agree this well on the camera's height were told it
_LEVEL = np.cos(np.radians(15))
_SHAPE_ERROR, _MEASURED_ERROR = 0.03, 0.02  # what is left when the scale is known
KNOWN_HEIGHT_ERROR = 0.045  # more than that, since no parallax corrects the walls' distances


@dataclass(frozen=True, eq=False)
class Grounded:
    """Attributes:
    keyframes: copies, with their poses in the plan frame and their scales in metres.
    shapes, planes: of each node, in the plan frame.
    axes, origin, metre: the plan frame's directions, one to a row, and its origin and its unit in the world.
    """

    keyframes: list[Keyframe]
    shapes: dict[int, Shape]
    planes: dict[int, Plane]
    axes: Array
    origin: Array
    metre: float
    scale_error: float

    @property
    def camera_height(self) -> float:
        return float(np.mean([key.eye[2] for key in self.keyframes]))

    def placed(self, pose: Array) -> Array:
        """A pose of the world, as one of the plan frame."""
        return _placed(pose, self.axes, self.origin, self.metre)


def grounded(fusion: Fusion) -> Grounded:
    """The origin is on the floor under the first camera, which looks along v as nearly as the walls allow."""
    first = next(pose for pose in fusion.poses if pose is not None)
    axes = _room_axes(fusion, first[:3, 2] - 0.3 * first[:3, 1])
    measured = np.mean([key.frame.is_measured for key in fusion.keyframes]) > 0.5
    least = _MEASURED_ERROR if measured else _SHAPE_ERROR
    found = _grounded(fusion, axes, first[:3, 3], 1, float(np.hypot(fusion.scale_error, least)))
    if measured or (fusion.metric and not fusion.is_still) or main_floor(found.shapes) is None:
        return found
    if fusion.camera_height:
        factor, error = fusion.camera_height / found.camera_height, KNOWN_HEIGHT_ERROR
    elif fusion.is_still:
        factor, error = _usual_factor(found)
    else:
        return found
    return _grounded(fusion, axes, first[:3, 3], factor, error)


def main_floor(shapes: dict[int, Shape]) -> int | None:
    floors = [number for number, shape in shapes.items() if shape.role == Role.FLOOR and shape.normal[2] > _LEVEL]
    return max(floors, key=lambda number: shapes[number].weight, default=None)


def _grounded(fusion: Fusion, axes: Array, eye: Array, factor: float, error: float) -> Grounded:
    """`factor` corrects the frames' lengths, and those of the poses too unless they are metres."""
    metre = 1.0 if fusion.metric else fusion.metre / factor
    keyframes = [
        replace(
            key,
            pose=_placed(key.pose, axes, eye, metre),
            scale=key.scale * factor / (1 if fusion.metric else fusion.metre),
            belief=key.belief.copy(),
            rivals=key.rivals.copy(),
        )
        for key in fusion.keyframes
    ]
    level = _floor_level(keyframes, main_floor(shapes_of(keyframes)))
    for key in keyframes:
        key.pose[2, 3] -= level
    shapes = shapes_of(keyframes)
    planes = planes_of(keyframes, shapes, main_floor(shapes), fusion.is_still)
    return Grounded(keyframes, shapes, planes, axes, eye + level * metre * axes[2], metre, error)


def _placed(pose: Array, axes: Array, origin: Array, metre: float) -> Array:
    placed = np.eye(4)
    placed[:3, :3], placed[:3, 3] = axes @ pose[:3, :3], axes @ (pose[:3, 3] - origin) / metre
    return placed


def _room_axes(fusion: Fusion, ahead: Array) -> Array:
    """Those to which most of the planes are square."""
    up, normals, weights = fusion.up, [], []
    if fusion.known_axes is not None and len(fusion.known_axes) == 3:
        level = np.vstack([fusion.known_axes[:2], -fusion.known_axes[:2]])
        v = level[(level @ ahead).argmax()]
        return np.array([np.cross(v, up), v, up])
    for key in fusion.keyframes:
        frame = key.frame
        shell = frame.roles != ROLES.index(Role.OBJECT)
        normals.append(unit(frame.patches[:, 4:7]) @ key.pose[:3, :3].T)
        weights.append(frame.patches[:, 0] * frame.planar * (1 + 2 * shell) * (1 + 9 * frame.patches[:, 7]))
    directions, trust = np.vstack(normals), np.concatenate(weights)
    across = np.cross(ahead, up)
    across = unit(across if across.any() else np.cross(np.eye(3)[np.abs(up).argmin()], up))
    axes = np.array([across, np.cross(up, across), up])
    u, v, _ = axes @ directions.T
    bearings, angles = np.arctan2(v, u), np.radians(np.arange(-45, 45))
    support = np.exp(8 * np.cos(4 * (bearings - angles[:, None]))) @ (trust * np.hypot(u, v) ** 8)
    axes = Rotation.from_euler("z", -angles[support.argmax()] * support.any()).as_matrix() @ axes
    for least in _ON_AN_AXIS:
        own = directions @ axes.T
        square = np.abs(own).max(1) > least
        # The present axes hold what the planes leave open, as one floor leaves the heading.
        holds = 1e-3 * (trust.sum() + 1e-3) * np.array([1, 1, 1 if fusion.known_axes is None else 1e9])
        targets, sources = np.vstack([own[square].round(), np.eye(3)]), np.vstack([own[square], np.eye(3)])
        axes = Rotation.align_vectors(targets, sources, np.append(trust[square], holds))[0].as_matrix() @ axes
    return axes


def _floor_level(keyframes: list[Keyframe], floor: int | None) -> float:
    """With no floor in view, it is where the scenes guess it, or under all that they show."""
    if floor is None:
        lowest = min(
            np.percentile(key.to_world(key.frame.points)[key.frame.weights > 0, 2], 0.5) for key in keyframes
        )
        return min(
            lowest, float(np.median([key.eye[2] - key.scale * key.frame.camera.height for key in keyframes]))
        )
    patches = [(key, key.frame.patches[key.nodes == floor]) for key in keyframes]
    levels = np.concatenate([key.to_world(own[:, 1:4])[:, 2] for key, own in patches])
    weights = np.concatenate([own[:, 0] * (0.02 + own[:, 7]) for _, own in patches])
    return float(np.quantile(levels, 0.5, weights=weights, method="inverted_cdf"))


def _usual_factor(found: Grounded) -> tuple[float, float]:
    """For a camera that only turns: to the height that the evidence gives it, then toward usual heights.

    Each view's planes were solved apart, and say less of that height than the evidence's depths do.
    """
    frames = [key.frame for key in found.keyframes if key.frame.guessed_height and key.frame.floor_height]
    own = np.log([frame.floor_height or 1 for frame in frames])
    if len(own) < 2 or np.ptp(own) < _GIVEN:
        return 1, max(found.scale_error, float(np.median([key.frame.scale_error for key in found.keyframes])))
    heights = {"camera": found.camera_height}
    factor = np.median([frame.guessed_height for frame in frames]) / found.camera_height
    ceilings = [n for n, shape in found.shapes.items() if shape.role == Role.CEILING and shape.normal[2] < -_LEVEL]
    if ceilings:
        heights["ceiling"] = found.planes[max(ceilings, key=lambda number: found.shapes[number].weight)].offset
    priors = scale_priors()
    shifts = np.array(
        [np.log(priors[name][0] / metres / factor) for name, metres in heights.items() if metres > 0]
    )
    spreads = np.array([priors[name][1] for name, metres in heights.items() if metres > 0])
    weights = 1 / (spreads**2 + shifts**2 / 2)  # a hall is not shrunk to the height of a bedroom
    shift = weights @ shifts / (weights.sum() + _USUAL_SPREAD**-2)
    return float(factor * np.exp(shift)), max(found.scale_error, _UNAIDED_ERROR)
