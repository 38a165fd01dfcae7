"""Metres from things whose size is known: ceilings, doors, worktops and tables.

Each gives the height of something above the floor. The logarithm of the factor that corrects the
scene is then inferred on a grid, under a prior for the evidence's own error.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from sceneparse.core.classes import CHANNEL
from sceneparse.core.dense import label_map, ray_map
from sceneparse.core.geometry import Array, even_span, means_by_label, resized_labels, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.room.doors import door_share


@dataclass(frozen=True)
class Usual:
    """A thing's height in scenes of true scale: the median, the log spread, and the share of strays."""

    metres: float
    spread: float
    strays: float


USUAL = {
    "camera": Usual(1.35, 0.17, 0.15),
    "ceiling": Usual(2.62, 0.11, 0.2),
    "door": Usual(2.05, 0.05, 0.2),
    "worktop": Usual(0.88, 0.07, 0.35),
    "table": Usual(0.73, 0.08, 0.55),
}
# The network has seen the same doors and ceilings, so they move its scale only as far as its usual error.
# The error that is stated allows for unfamiliar rooms, and more for a view with no floor.
# They are its root mean square log errors on held-out frames: whole, and as tight crops that pass for whole.
_USUAL_SPREAD, _UNFAMILIAR_SPREAD, _FLOORLESS_SPREAD = 0.08, 0.28, 0.36
_STRAY_SPREAD = 0.4
_SHAPE_ERROR = 0.04  # what is left when the scale is known
_LENS_ERROR = 0.06  # an estimated focal length stretches depths, but not the heights that set the scale
_MEASURED_ERROR = 0.02
_GRID = np.linspace(-1.2, 1.2, 241)
_LOWEST_TOP = 0.55  # metres; a coffee table or a night stand may be of any height
_PIXELS = 96 * 72


def with_estimated_scale(parsed: Parsed) -> Parsed:
    """The parse at its likeliest scale, with the `scale_error` that remains. Measured depth is left as it is.

    Evidence with no depth has its scale from the camera's height, which is then kept too.
    """
    if parsed.evidence.measured is not None:
        return replace(parsed, scale_error=_MEASURED_ERROR)
    if parsed.evidence.depth is None:
        return parsed
    found = heights(parsed)
    shift = float(posterior(found, _USUAL_SPREAD) @ _GRID)
    density = posterior(found, _UNFAMILIAR_SPREAD if found else _FLOORLESS_SPREAD)
    error = np.hypot(density @ np.abs(_GRID - shift), _residual_error(parsed))
    return replace(parsed.scaled(float(np.exp(shift))), scale_error=float(error))


def with_known_scale(parsed: Parsed, factor: float) -> Parsed:
    """The parse with its lengths multiplied by a factor that the user vouches for."""
    measured = parsed.evidence.measured is not None
    return replace(parsed.scaled(factor), scale_error=_MEASURED_ERROR if measured else _residual_error(parsed))


def posterior(found: dict[str, float], spread: float) -> Array:
    """The probability of each log factor on the grid."""
    density = _normal(_GRID, spread)
    for name, metres in found.items():
        usual = USUAL[name]
        error = _GRID + np.log(metres / usual.metres)
        density *= (
            (1 - usual.strays) * _normal(error, usual.spread) + usual.strays * _normal(error, _STRAY_SPREAD) + 1e-9
        )
    return density / density.sum()


def heights(parsed: Parsed) -> dict[str, float]:
    """Metres above the floor of the camera, and of the largest ceiling, door, worktop and table in view."""
    floor = parsed.floor
    if floor is None:
        return {}
    size, count = size_with_area(parsed.size, _PIXELS), len(parsed.surfaces)
    labels, rays = label_map(parsed, size), ray_map(parsed, size)
    planes = np.array([-s.normal / max(s.offset, 1e-6) for s in parsed.surfaces])
    height = floor.offset + rays @ floor.normal / np.einsum("ijk,ijk->ij", planes[labels], rays).clip(1e-2)
    level = means_by_label(labels, height, count)[:, 0]
    large = [s for s in parsed.surfaces if s.planar and s.polygon.area > 0.003 * parsed.size[0] * parsed.size[1]]
    ceilings = [level[s.id] for s in large if s.role == Role.CEILING and s.normal @ floor.normal < -0.97]
    found = {"camera": floor.offset, "ceiling": ceilings[0] if ceilings else 0}
    if parsed.evidence.classes is not None:
        classes = resized_labels(parsed.evidence.classes, size)
        tops = [s.id for s in large if s.role == Role.OBJECT and s.normal @ floor.normal > 0.97]
        for name, kinds in (("worktop", ("cabinet", "sink")), ("table", ("table",))):
            share = means_by_label(labels, classes[..., [CHANNEL[kind] for kind in kinds]].sum(-1), count)[:, 0]
            found[name] = next((level[top] for top in tops if share[top] > 0.5 and level[top] > _LOWEST_TOP), 0)
        found["door"] = _door_height(door_share(classes) > 0.5, height)
    return {name: float(metres) for name, metres in found.items() if metres > 0.05}


def _door_height(doors: Array, height: Array) -> float:
    """That of the largest door whose top is in the photo, or 0."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(doors.view(np.uint8), connectivity=4)
    rim = np.pad(np.zeros((doors.shape[0] - 4, doors.shape[1] - 4), bool), 2, constant_values=True)
    for piece in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:3]:
        own = pieces == piece
        low, high = even_span(height[own])
        if (
            own.mean() > 0.008
            and low < 0.3 * high
            and 1.7 < high < 2.9
            and (height[own & rim] > 0.9 * high).sum() < 3
        ):
            return high
    return 0.0


def _residual_error(parsed: Parsed) -> float:
    return float(np.hypot(_SHAPE_ERROR, _LENS_ERROR * (parsed.camera.source == "estimated")))


def _normal(error: Array, spread: float) -> Array:
    return np.exp(-0.5 * (error / spread) ** 2) / spread
