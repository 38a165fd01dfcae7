"""Holds given poses against the motions that the pictures show, and names the likely mistake."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np
from scipy.spatial.transform import Rotation

from sceneparse.core.errors import InputError
from sceneparse.core.geometry import Array
from sceneparse.intake.depth_check import OVERRULE
from sceneparse.placing.adjusting import Cameras, adjusted
from sceneparse.placing.glimpses import Glimpse
from sceneparse.placing.links import degrees_of, link_between

Motions = dict[tuple[int, int], Array]  # from the first photo's camera frame to the second's

_RUNS, _RUN_LENGTH = 6, 3  # of photos that are compared
_TELLING_DEGREES = 6.0
_DEGREES, _METRES, _SHARE = 1.0, 0.05, 0.2  # expected errors of a motion that the pictures show
_SUSPECT, _HOPELESS, _CLEARLY = 1.6, 7.0, 0.55  # mean misfits, and the share of one that a cure must leave
_TELLING_METRES, _OTHER_UNIT = 0.12, 2.5
_OPENGL, _Y_UP = np.diag([1.0, -1, -1, 1]), np.diag([1.0, -1, 1, 1])
_ROS = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def _scalar_first(pose: Array) -> Array:
    mended = pose.copy()
    mended[:3, :3] = Rotation.from_quat(np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), -1)).as_matrix()
    return mended


_DIRECTIONS: dict[str, Callable[[Array], Array]] = {
    "": lambda pose: pose,
    "map the world to the camera: invert each": np.linalg.inv,
    "come from quaternions in the order w x y z: put w last": _scalar_first,
}
_AXES: dict[str, Callable[[Array], Array]] = {
    "": lambda pose: pose,
    "use OpenGL's camera axes, as ARKit and ARCore do: use pose @ diag(1, -1, -1, 1)": lambda pose: pose @ _OPENGL,
    "be left-handed, as Unity's are: use F @ pose @ F, with F = diag(1, -1, 1, 1)": lambda pose: (
        _Y_UP @ pose @ _Y_UP
    ),
    "be those of a body with x ahead and z up: give the camera's optical frame": lambda pose: pose @ _ROS,
}
_SHIFTS = {0: ""} | {
    shift: f"be off by {'a frame' if abs(shift) == 1 else 'two frames'}: photo i goes with pose i{shift:+}"
    for shift in (1, -1, 2, -2)
}


def seen_motions(poses: Sequence[Array | None], glimpse: Callable[[int], Glimpse]) -> tuple[Motions, float]:
    """Between a few of the photos, as their pictures show them; and the zoom that their shared lens needs."""
    pairs = sorted({pair for run in _runs(poses) for pair in pairwise(run)})
    numbers = sorted({number for pair in pairs for number in pair})
    glimpses = [glimpse(number) for number in numbers]
    ends = [(numbers.index(first), numbers.index(second)) for first, second in pairs]
    found = (link_between((a, b), glimpses[a], glimpses[b], neighbours=True) for a, b in ends)
    if not (links := [link for link in found if link]):
        return {}, 1.0
    cameras = adjusted(Cameras.along(links, len(numbers)), glimpses, links, on_axes=False)
    own = [cameras.pose(index, glimpses[index].turn) for index in range(len(numbers))]
    motions = {(numbers[a], numbers[b]): np.linalg.inv(own[b]) @ own[a] for a, b in (link.ends for link in links)}
    return motions, cameras.zoom


def check_poses(poses: Sequence[Array | None], motions: Motions, metric: bool) -> None:
    """Raises `InputError` if the pictures contradict the poses."""
    if not motions:
        return
    misfit, unit = _misfit(poses, motions)
    cures: list[str] = []
    if misfit > max(_SUSPECT, _HOPELESS / len(motions)):  # a few motions can fit a cure by chance
        least = _CLEARLY * misfit
        for (direction, turned), (axes, relabelled), shift in product(_DIRECTIONS.items(), _AXES.items(), _SHIFTS):
            mended = {
                n: relabelled(turned(pose))
                for pair in motions
                for n in pair
                if 0 <= n + shift < len(poses) and (pose := poses[n + shift]) is not None
            }
            own, own_unit = _misfit([mended.get(n) for n in range(len(poses))], motions)
            own_cures = list(filter(None, (direction, axes, _SHIFTS[shift])))
            # Of cures that fit alike, the simplest is the likeliest.
            if own < _HOPELESS and (cost := own * 1.3 ** (len(own_cures) - 1)) < least:
                least, cures, unit = cost, own_cures, own_unit
        if not cures and misfit > _HOPELESS:
            raise InputError(
                "poses: the pictures do not move as they say. They must be these photos', in the same order, "
                f"each from OpenCV's camera frame (x right, y down, z forward) to the world. {OVERRULE}"
            )
    if metric and abs(np.log(unit)) > np.log(_OTHER_UNIT):
        named = {1000: "millimetres", 100: "centimetres"}
        per_metre = min(named, key=lambda count: abs(np.log(count * unit)))
        cures.append(
            f"be in {named[per_metre]}: divide their positions by {per_metre}"
            if abs(np.log(per_metre * unit)) < np.log(_OTHER_UNIT)
            else f"have a unit of about {unit:.2g} m: give metres, or `metric_poses=False` if it is unknown"
        )
    if cures:
        raise InputError(f"poses: by the pictures, they seem to {'; and to '.join(cures)}. {OVERRULE}")


def _runs(poses: Sequence[Array | None]) -> list[list[int]]:
    """Short runs of photos, spread over all, that lie far enough apart to show a motion.

    How far a camera turned is the same under every mistake but a shift, so the poses may say that.
    """
    known = {number: pose for number, pose in enumerate(poses) if pose is not None}
    numbers, longest = list(known), int(np.clip(len(known) // 20, 1, 30))
    runs = []
    for index in np.unique((np.arange(_RUNS) + 0.3) * len(numbers) // _RUNS).astype(int).tolist():
        runs.append([numbers[index]])
        for _ in range(_RUN_LENGTH - 1):
            here, later = known[numbers[index]], range(index + 1, min(index + longest + 1, len(numbers)))
            if later:
                turned = (n for n in later if degrees_of(_between(here, known[numbers[n]])) > _TELLING_DEGREES)
                runs[-1].append(numbers[index := next(turned, later[-1])])
    return runs


def _between(first: Array, second: Array) -> Array:
    return np.linalg.inv(second) @ first


def _misfit(poses: Sequence[Array | None], motions: Motions) -> tuple[float, float]:
    """In expected errors, at the best scale; and that scale, in metres to a unit, or 1 if nothing moved."""
    pairs = [
        (_between(first, second), motion)
        for (a, b), motion in motions.items()
        if (first := poses[a]) is not None and (second := poses[b]) is not None
    ]
    if len(pairs) <= len(motions) / 3:
        return np.inf, 1.0
    stated, seen = np.array(pairs).swapaxes(0, 1)
    degrees = np.array([degrees_of(_between(*pair)) for pair in pairs])
    strides, seen_strides = (np.linalg.norm(own[:, :3, 3], axis=-1) for own in (stated, seen))
    unit, metres = 1.0, np.zeros(len(pairs))
    # An IMU's poses have no positions, and a turn on the spot shows none.
    if strides.mean() > 1e-6 and max(strides.mean(), seen_strides.mean()) > _TELLING_METRES:
        unit = max(seen_strides.mean(), 0.01) / strides.mean()
        metres = np.linalg.norm(unit * stated[:, :3, 3] - seen[:, :3, 3], axis=-1)
    errors = np.sort(np.hypot(degrees / _DEGREES, metres / (_METRES + _SHARE * seen_strides)))
    return float(errors[: len(errors) - len(errors) // 5].mean()), unit  # a few links may be wrong themselves
