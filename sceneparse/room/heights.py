"""The heights above the floor of things whose size is usual."""

import cv2
import numpy as np
import shapely

from sceneparse.core.classes import CHANNEL
from sceneparse.core.dense import label_map, points_on, ray_map
from sceneparse.core.geometry import Array, even_span, means_by_label, resized_labels, size_with_area
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import Role
from sceneparse.room.doors import door_share

THINGS = ("camera", "ceiling", "door", "worktop", "table")
_LOWEST_TOP, _SURE_TOP = 0.55, 0.62  # metres; a coffee table or a night stand may be of any height
_PIXELS = 96 * 72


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


def weight_of(thing: str, metres: float) -> float:
    """0 to 1. A low top fades out, so that the scale does not jump as it passes for a table or a coffee table."""
    return float(np.interp(metres, [_LOWEST_TOP, _SURE_TOP], [0, 1])) if thing in ("worktop", "table") else 1.0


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


def ceiling_height(parsed: Parsed) -> float | None:
    """Metres from the floor to the highest point of a ceiling in view."""
    floor, ceilings = parsed.floor, [s for s in parsed.surfaces if s.role == Role.CEILING and s.planar]
    if floor is None or not ceilings:
        return None
    points = [points_on(parsed, s, shapely.get_coordinates(s.polygon)) for s in ceilings]
    return float(floor.offset + np.max(np.vstack(points) @ floor.normal))


def floor_share(parsed: Parsed) -> float:
    """The share of the picture that shows the floor's plane."""
    floor, solid = parsed.floor, parsed.solid_surfaces
    own = sum(s.polygon.area for s in solid if floor and s.plane == floor.plane)
    return own / sum(s.polygon.area for s in solid)
