"""Which planes are floor, wall, ceiling or object."""

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import CEILING, FLOOR, OBJECT, WALL
from sceneparse.evidence.view import View
from sceneparse.surfaces.planes import Planes


def assign_roles(planes: Planes, view: View) -> Array:
    """The likeliest role that each plane's slope and height allow."""
    up = planes.normals @ view.camera.axes[1]
    votes = _by_geometry(planes, view) if view.maps.roles is None else planes.means(view.maps.roles)
    allowed = np.ones((len(planes), 4), bool)
    allowed[:, FLOOR], allowed[:, WALL], allowed[:, CEILING] = up > 0.9, np.abs(up) < 0.8, up < -0.25
    roles = ((votes + np.array([0, 0, 0, 0.01])) * allowed).argmax(-1)
    floors = roles == FLOOR
    if floors.any() and view.maps.depth is not None:  # a bed or a table top, well above the real floor
        level = planes.offsets[np.where(floors, planes.shares * planes.offsets**2, 0).argmax()]
        roles[floors & (planes.offsets < 0.72 * level)] = OBJECT
    return roles


def _by_geometry(planes: Planes, view: View) -> Array:
    """The room's shell is the planes that little lies behind."""
    if view.maps.depth is None:
        up, height = planes.normals @ view.camera.axes[1], planes.means(view.directions[..., 1])[:, 0]
        rims = np.zeros(planes.labels.shape)
        rims[[0, -1]] = 1
        lowest = np.arange(len(planes)) == np.where(up > 0.9, planes.shares * -height, -1).argmax()
        shell = np.where(up > 0.9, lowest, (planes.means(rims)[:, 0] > 0) | (height > 0))
    else:
        points = view.rays * view.maps.depth[..., None]
        shell = (points[::3, ::3].reshape(-1, 3) @ planes.p.T > 1.2).mean(0) < 0.04
    return np.column_stack([shell & planes.planar] * 3 + [np.full(len(planes), 0.5)])
