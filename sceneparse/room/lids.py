"""The floor and the ceilings, which close the room below and above.

A plane is written here as the vector p for which `ray . p` is the inverse depth of its point on a
ray of the plan frame. Of several planes, a ray meets first the one with the greatest value.
"""

from itertools import combinations

import numpy as np

from sceneparse.core.geometry import Array, largest
from sceneparse.core.parsed import Parsed
from sceneparse.core.records import CEILING, FLOOR, WALL, Role
from sceneparse.room.samples import Samples

_LEVEL = np.cos(np.radians(8))
_SLOPED = -np.sin(np.radians(20))  # a wall that leans in further than this is a ceiling
_PRICE = 0.006  # of a ceiling plane, in whole photos
_NEAR_ENOUGH = 0.04  # a surface's own plane is kept if the best height is this close


def floor_plane(parsed: Parsed, samples: Samples) -> Array:
    """With no floor in view, it is put under all that is."""
    drop = samples.frame.eye[2]
    if parsed.floor is None:
        drop -= min(0.0, np.percentile(samples.points[..., 2], 0.5))
    return np.array([0, 0, -1 / drop])


def ceiling_planes(parsed: Parsed, samples: Samples) -> list[Array]:
    """The few planes, of those that surfaces lie on, whose lower envelope agrees best with the pixels."""
    candidates: dict[int, Array] = {}
    overhead = np.zeros(len(parsed.surfaces), bool)
    for surface in parsed.solid_surfaces:
        normal, own = samples.frame.axes @ surface.normal, samples.labels == surface.id
        leans = surface.role == Role.WALL and surface.planar and normal[2] < _SLOPED
        if (leans or (surface.role == Role.CEILING and normal[2] < -0.25)) and own.any():
            overhead[surface.id] = True
            rise = np.median(samples.points[own, 2]) - samples.frame.eye[2]
            if normal[2] > -_LEVEL and surface.planar:
                candidates.setdefault(surface.plane, -normal / surface.offset)
            elif rise > 0.05:
                candidates.setdefault(surface.plane, np.array([0, 0, 1 / rise]))
    planes = list(candidates.values())[:5]
    if not planes:
        return []
    rays, above = samples.rays.reshape(-1, 3), overhead[samples.labels].ravel()
    nearness = rays @ np.transpose(planes) * samples.depth.reshape(-1, 1)
    aligned = samples.normals.reshape(-1, 3) @ np.transpose([-p / np.linalg.norm(p) for p in planes]) > 0.98
    agrees = above[:, None] * (0.6 * aligned + 0.4 * (np.abs(nearness - 1) < 0.08))
    cuts = 0.5 * (~above & samples.solid.ravel())[:, None] * (nearness > 1.25)  # through the room's contents

    def worth(chosen: tuple[int, ...]) -> float:
        first = np.array(chosen)[nearness[:, chosen].argmax(1)]
        return (agrees - cuts)[np.arange(len(first)), first].mean() - _PRICE * len(chosen)

    subsets = [chosen for count in (1, 2, 3) for chosen in combinations(range(len(planes)), count)]
    return [planes[number] for number in max(subsets, key=worth)]


def lid_depth(planes: list[Array], rays: Array) -> Array:
    """Where each ray first meets one of the planes."""
    return 1 / largest(rays @ np.transpose(planes)).clip(1e-9)


def level_lid(samples: Samples, wall_depth: Array, role: int, guess: Array | None) -> Array | None:
    """The level plane that best parts the walls from the floor or the ceiling, or `guess` if that is as good."""
    sign = -1 if role == FLOOR else 1
    reach = sign * samples.rays[..., 2] * wall_depth  # how far above or below the eye each ray meets its wall
    usable = (reach > 0.05) & samples.solid
    order = np.argsort(-reach[usable])
    reach, votes = reach[usable][order], (samples.roles[..., role] - samples.roles[..., WALL])[usable][order]
    gains = np.append(0, votes.cumsum()) / usable.size
    best = int(gains.argmax())
    if guess is None:
        worthwhile = role != CEILING or gains[best] > _PRICE / 3
        return np.array([0, 0, sign / reach[best - 1]]) if best and worthwhile else None
    kept = gains[np.searchsorted(-reach, -1 / abs(guess[2]))]
    if not best or gains[best] - kept < _PRICE / 3 or abs(reach[best - 1] * abs(guess[2]) - 1) < _NEAR_ENOUGH:
        return guess
    return np.array([0, 0, sign / reach[best - 1]])
