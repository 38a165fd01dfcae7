"""Which planes are floor, wall, ceiling or object."""

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.surfaces.planes import Planes

_SURELY_SHELL = 0.2  # a region that is not planar is an object, unless that is less likely than this


def assign_roles(planes: Planes, maps: CompleteEvidence) -> Array:
    """The likeliest role that each plane's slope and height allow."""
    up = planes.normals @ maps.axes[1]
    votes = planes.means(maps.roles) if "roles" in maps.given else _by_geometry(planes, maps)
    allowed = np.ones((len(planes), 4), bool)
    allowed[:, FLOOR], allowed[:, WALL], allowed[:, CEILING] = up > 0.9, np.abs(up) < 0.8, up < -0.25
    allowed[:, FLOOR] &= planes.means(maps.elevation)[:, 0] < 0.5
    allowed[:, :OBJECT] &= (planes.planar | (votes[:, OBJECT] < _SURELY_SHELL))[:, None]
    roles = ((votes + np.array([0, 0, 0, 0.01])) * allowed).argmax(-1)
    floors = roles == FLOOR
    if floors.any() and "depth" in maps.given:  # a bed or a table top, well above the real floor
        level = planes.offsets[np.where(floors, planes.shares * planes.offsets**2, 0).argmax()]
        roles[floors & (planes.offsets < 0.72 * level)] = OBJECT
    return roles


def _by_geometry(planes: Planes, maps: CompleteEvidence) -> Array:
    """The room's shell is the planes that little lies behind."""
    if "depth" not in maps.given:
        up, height = planes.normals @ maps.axes[1], planes.means(maps.directions[..., 1])[:, 0]
        rims = np.zeros(planes.labels.shape)
        rims[[0, -1]] = 1
        lowest = np.arange(len(planes)) == np.where(up > 0.9, planes.shares * -height, -1).argmax()
        shell = np.where(
            up > 0.9,
            lowest,
            (planes.means(rims)[:, 0] > 0) | (planes.means(maps.directions[..., 1] > 0)[:, 0] > 0.15),
        )
    else:
        points = maps.rays * maps.depth[..., None]
        shell = (points[::3, ::3].reshape(-1, 3) @ planes.p.T > 1.2).mean(0) < 0.04
    return np.column_stack([shell & planes.planar] * 3 + [np.full(len(planes), 0.5)])
