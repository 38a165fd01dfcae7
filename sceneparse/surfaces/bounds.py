"""The last word on planes, once their outlines are known: none reaches far past the room or under the floor."""

from dataclasses import replace

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.surfaces.planes import Planes

_DEEPEST = 40  # the most that one surface's depth may vary, as a ratio
_SLIGHT_TILT = 0.08  # radians
_SUNKEN = 1.1  # camera heights below the camera; outlines are not exact enough to demand 1


def within_bounds(planes: Planes, floor: int | None, rays: Array, owners: Array, farthest: Array) -> Planes:
    """`rays` meet the corners of the planes `owners`.

    One that runs past its `farthest` depth is tilted back, and is no plane unless that tilt is slight.
    """
    p, planar = planes.p.copy(), planes.planar.copy()
    for plane in sorted(set(owners), key=lambda plane: plane != floor):
        own = rays[owners == plane]
        inverse = own @ p[plane]
        nearest = max(np.abs(inverse).max(), 1e-3)
        if (lacking := max(nearest / _DEEPEST, 1 / farthest[plane]) - inverse.min()) > 0:
            # Toward the end of a corridor, a plane that is a degree off is metres off.
            planar[plane] &= lacking < _SLIGHT_TILT * np.linalg.norm(p[plane])
            p[plane, 2] += lacking
        if floor is not None and not planes.measured[plane]:
            p[plane] *= max(1, (own @ p[floor] / (own @ p[plane])).max() / _SUNKEN)
    return replace(planes, p=p, planar=planar)
