"""A parse's metres: from something that the user knows, or from things of a usual height.

The logarithm of the factor that corrects the scene is inferred on a grid, under a prior for the evidence's own
error. A scale that the picture or a sensor contradicts is doubted.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sceneparse.core.doubts import with_doubts
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.parsed import Parsed
from sceneparse.room.heights import THINGS, ceiling_height, floor_share, heights, weight_of

SCALE_PRIORS = "scale-priors"
# The arrays of that part. A thing has its median height in scenes of true scale, the log spread of that, and the
# share of strays. The rest are relative errors.
_LAYOUT = dict.fromkeys(THINGS, (3,)) | {
    "evidence": (3,),  # root mean square, of its scale: in whole views, in crops, and with no floor in view
    "shape": (1,),  # mean, of depths once the scale is right
    "lens": (1,),  # what an estimated focal length adds to that
    "floor": (1,),  # mean, of a scale that is set by a floor which fills the photo
}
Priors = Mapping[str, Array]

STRAY_SPREAD = 0.4
FLOOR_POWER = -0.3  # the error of a floor's height goes with this power of its share of the photo
SLIVER = 0.025  # of the photo
_MEASURED_ERROR = 0.02
_GRID = np.linspace(-1.2, 1.2, 241)
_CEILINGS = 1.7, 20.0  # metres
# Factors by which a known length may differ from a sensor's depth, from a few of its points, and from the picture.
_SENSOR_SLACK, _POINTS_SLACK, _PICTURE_SLACK = 1.07, 1.35, 3.0
_SCALE_DOUBT = "The scale is doubtful: "


def scale_priors(model: Model | None = None) -> Priors:
    """Those of the model, or else the shipped ones."""
    return (model or Model.open()).arrays(SCALE_PRIORS).shaped(_LAYOUT)


def with_estimated_scale(parsed: Parsed, priors: Priors | None = None) -> Parsed:
    """The parse at its likeliest scale, with the `scale_error` that remains. Measured depth is left as it is.

    Evidence with no depth has its scale from the camera's height, which is then kept too.
    """
    if parsed.evidence.measured is not None:
        return replace(parsed, scale_error=_MEASURED_ERROR)
    if parsed.evidence.depth is None:
        return parsed
    priors, found, likelihood = priors or scale_priors(), heights(parsed), np.ones_like(_GRID)
    for name, metres in found.items():
        usual, spread, strays = priors[name]
        likelihood *= _robust(_GRID + np.log(metres / usual), spread, strays) ** weight_of(name, metres)
    return _likeliest(parsed, likelihood, priors, bool(found))


def with_known_scale(
    parsed: Parsed, factor: float, priors: Priors | None = None, error: float | None = None, check: bool = True
) -> Parsed:
    """The parse with its lengths multiplied by a factor that the user vouches for.

    Args:
        parsed: at any scale. Doubts about that scale are dropped.
        factor: the known length over the parse's own.
        priors: by default the shipped ones.
        error: the mean relative error of `factor`; by default that of a height above the floor, if there is one.
        check: whether a factor that the picture or the measured depth contradicts is doubted.
    """
    priors, scaled, change = priors or scale_priors(), parsed.scaled(factor), abs(np.log(factor))
    kept = tuple(doubt for doubt in parsed.doubts if not doubt.startswith(_SCALE_DOUBT))
    if parsed.evidence.measured is not None:
        scaled = replace(scaled, scale_error=min(float(np.hypot(_MEASURED_ERROR, change)), 1))
        return with_doubts(scaled, kept + _against_sensor(factor) * check)
    if error is None:
        error = _floor_error(parsed, priors) if parsed.floor else float(priors["shape"][0])
    scaled = with_doubts(replace(scaled, scale_error=_total_error(parsed, error, priors)), kept)
    if check and kept == parsed.doubts and change > np.log(_PICTURE_SLACK) and parsed.evidence.depth is not None:
        finding = f"the given length makes the room {factor:.3g} times the size that the photo suggests."
        return _doubted(scaled, f"{finding} Is it in metres?")
    return with_room_checked(scaled) if check else scaled


def with_camera_height(parsed: Parsed, metres: float, priors: Priors, check: bool, has_points: bool) -> Parsed:
    """The parse with its floor so far below the camera. It must have a floor.

    A sliver of floor may lie at quite the wrong distance. It never overrules a sensor, and without one it is only
    one more opinion of the scale; the sliver itself is then moved. `has_points` says that a sensor
    measured a few pixels, which have set the evidence's scale.
    """
    assert parsed.floor
    factor, plane = metres / parsed.floor.offset, parsed.floor.plane
    if check and has_points:
        parsed = with_doubts(parsed, parsed.doubts + _against_sensor(factor, _POINTS_SLACK))
    plain_mistake = abs(np.log(factor)) > np.log(_PICTURE_SLACK)
    if floor_share(parsed) > SLIVER or parsed.evidence.depth is None or plain_mistake:
        return with_known_scale(parsed, factor, priors, check=check)
    if parsed.evidence.measured is not None:
        return with_doubts(with_estimated_scale(parsed), parsed.doubts + _against_sensor(factor) * check)
    opinion = _robust(_GRID - np.log(factor), np.sqrt(np.pi / 2) * _floor_error(parsed, priors), 0.2)
    scaled = _likeliest(parsed, opinion, priors, True)
    surfaces = tuple(
        replace(s, offset=metres, area=s.area * (metres / s.offset) ** 2) if s.plane == plane else s
        for s in scaled.surfaces
    )
    scaled = replace(scaled, surfaces=surfaces, camera=scaled.camera.at_height(metres))
    return with_room_checked(scaled) if check else scaled


def with_room_checked(parsed: Parsed) -> Parsed:
    """The parse, doubted if no room has such a ceiling."""
    ceiling = ceiling_height(parsed)
    if ceiling is None or _CEILINGS[0] < ceiling < _CEILINGS[1]:
        return parsed
    return _doubted(parsed, f"the ceiling comes out {ceiling:.3g} m high. Check the lens and any given length.")


def without_floor(parsed: Parsed) -> Parsed:
    """The parse, doubted because the camera's height was given in vain."""
    return _doubted(
        parsed, "no floor is in view, so the camera's height could not set it. Rescale by a known length."
    )


def _doubted(parsed: Parsed, finding: str) -> Parsed:
    return with_doubts(parsed, (*parsed.doubts, _SCALE_DOUBT + finding))


def _against_sensor(factor: float, slack: float = _SENSOR_SLACK) -> tuple[str, ...]:
    finding = f"The given length or height contradicts the measured depth: it is {factor:.3g} times as great."
    return (finding,) * bool(abs(np.log(factor)) > np.log(slack))


def _likeliest(parsed: Parsed, likelihood: Array, priors: Priors, has_floor: bool) -> Parsed:
    """The parse at the mean of the posterior, given the `likelihood` of each log factor on the grid.

    The network has seen the same doors and ceilings, so in a familiar room they add little to what it knows. The
    error that is stated is that of an unfamiliar one.
    """
    familiar, unfamiliar, floorless = priors["evidence"]
    wary = likelihood * _normal(_GRID, unfamiliar if has_floor else floorless)
    shift = np.average(_GRID, weights=wary + likelihood * _normal(_GRID, familiar))
    error = np.average(np.abs(_GRID - shift), weights=wary)
    return replace(parsed.scaled(float(np.exp(shift))), scale_error=_total_error(parsed, error, priors))


def _floor_error(parsed: Parsed, priors: Priors) -> float:
    return float(priors["floor"][0] * max(floor_share(parsed), 1e-3) ** FLOOR_POWER)


def _total_error(parsed: Parsed, of_scale: float, priors: Priors) -> float:
    of_lens = priors["lens"][0] * (parsed.camera.source == "estimated")
    return min(float(np.linalg.norm([of_scale, priors["shape"][0], of_lens])), 1)


def _robust(error: Array, spread: float, strays: float) -> Array:
    return (1 - strays) * _normal(error, spread) + strays * _normal(error, STRAY_SPREAD) + 1e-9


def _normal(error: Array, spread: float) -> Array:
    return np.exp(-0.5 * (error / spread) ** 2) / spread
