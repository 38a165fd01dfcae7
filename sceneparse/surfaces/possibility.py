"""The last word on planes, once their outlines are known: none reaches infinity or lies under the floor."""

from dataclasses import replace

import numpy as np
import shapely

from sceneparse.core.geometry import Array, dot, rays_through
from sceneparse.core.records import OBJECT
from sceneparse.evidence.view import View
from sceneparse.surfaces.choice import CLUTTER
from sceneparse.surfaces.planes import Planes

_STRETCHED = 0.35, 1.0  # the most that an object, or the shell, lies beyond its evidence on average
_DEEPEST = 40  # the most that one surface's depth may vary, as a ratio
_SUNKEN = 1.1  # camera heights below the camera; outlines are not exact enough to demand 1


def made_possible(
    planes: Planes, roles: Array, floor: int | None, polygons: Array, owners: Array, view: View
) -> Planes:
    p, classes = planes.p.copy(), planes.classes.copy()
    if view.maps.depth is not None:  # seen almost edge-on, a slightly wrong plane is metres off
        inverse = dot(p[planes.labels], view.rays) * view.maps.depth
        excess = planes.means(1 / inverse.clip(0.05) - 1)[:, 0]
        classes[excess > np.where(roles == OBJECT, *_STRETCHED)] = CLUTTER
    corners, polygon = shapely.get_coordinates(polygons, return_index=True)
    rays, owner = rays_through(view.camera.K, corners), owners[polygon]
    for plane in sorted(set(owners), key=lambda plane: plane != floor):
        own = rays[owner == plane]
        inverse = own @ p[plane]
        nearest = max(np.abs(inverse).max(), 1e-3)
        if (
            inverse.min() < nearest / _DEEPEST
        ):  # a region that reaches its plane's vanishing line is not that plane
            p[plane, 2] += nearest / 4 - inverse.min()
            classes[plane] = CLUTTER
        if floor is not None and not planes.measured[plane]:
            p[plane] *= max(1, (own @ p[floor] / (own @ p[plane])).max() / _SUNKEN)
    return replace(planes, p=p, classes=classes)
