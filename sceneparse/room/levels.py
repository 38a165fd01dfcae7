"""The floor and the ceilings, which close the room below and above."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sceneparse.core.geometry import Array
from sceneparse.core.records import Role
from sceneparse.room.survey import Plane, Points, Survey

_LEVEL = np.cos(np.radians(8))
_SLOPED = -np.sin(np.radians(20))  # a wall that leans in further than this is a ceiling
_KNEE = 1.2  # metres; what leans in and ends below this is furniture
_PRICE = 0.006  # of a ceiling plane, in all that was seen
_NEAR_ENOUGH = 0.04  # a surface's own height is kept if the best one is this close
_UP = np.array([0.0, 0, 1])


@dataclass(frozen=True, eq=False)
class Levels:
    """The height of the floor, and the planes whose lower envelope is the ceiling."""

    floor: float
    ceilings: tuple[Plane, ...]

    @property
    def planes(self) -> tuple[Plane, ...]:
        return Plane(_UP, -self.floor), *self.ceilings

    def met_by(self, points: Points) -> tuple[Array, Array]:
        """Which of `planes` each point's ray meets first, and how many times further the point is than that."""
        nearness = np.array([points.nearness(plane) for plane in self.planes])
        return nearness.argmax(0), nearness.max(0)

    def ceiling_over(self, places: Array) -> Array:
        """The ceiling's height at places on the plan; infinite if none was seen."""
        heights = [(places @ plane.normal[:2] + plane.offset) / -plane.normal[2] for plane in self.ceilings]
        return np.min([np.full(places.shape[:-1], np.inf), *heights], 0)


def level_ceiling(height: float) -> Plane:
    return Plane(-_UP, height)


def levels_of(survey: Survey, points: Points) -> Levels:
    """From the surfaces alone. With no floor in view, it is put under all that is."""
    floor = 0.0 if survey.floor else min(0.0, float(np.percentile(points.places[:, 2], 0.5)))
    return Levels(floor, _ceilings(survey, points))


def refitted(levels: Levels, has_floor: bool, points: Points, at_wall: Array) -> Levels:
    """The same `levels`, unless other heights part the walls much better from the floor or a level ceiling.

    Args:
        at_wall: the height at which each point's ray meets its wall.
    """
    shares, eye = points.weights / points.weights.sum(), float(np.median(points.eyes[:, 2]))
    wall = points.share("wall", "trim", "door", "window", "mirror", "picture", "curtain")
    if not has_floor:
        drop = _parting(eye - at_wall, shares * (points.share("floor", "rug") - wall), eye - levels.floor)
        levels = levels if drop is None else replace(levels, floor=eye - drop)
    if len(levels.ceilings) < 2 and not any(plane.normal[:2].any() for plane in levels.ceilings):
        guess = levels.ceilings[0].offset - eye if levels.ceilings else np.inf
        rise = _parting(at_wall - eye, shares * (points.share("ceiling") - wall), guess)
        levels = levels if rise is None else replace(levels, ceilings=(level_ceiling(eye + rise),))
    return levels


def _parting(reaches: Array, votes: Array, guess: float) -> float | None:
    """The reach past which the votes add up to most; None if `guess` is about as good."""
    order = np.argsort(-reaches)[: (reaches > 0.05).sum()]
    reaches, gains = reaches[order], np.append(0, votes[order].cumsum())
    best = int(gains.argmax())
    if not best or gains[best] - gains[np.searchsorted(-reaches, -guess)] < _PRICE / 3:
        return None
    return None if abs(reaches[best - 1] / guess - 1) < _NEAR_ENOUGH else float(reaches[best - 1])


def _ceilings(survey: Survey, points: Points) -> tuple[Plane, ...]:
    """The few planes, of those that surfaces lie on, whose lower envelope agrees best with the points."""
    planes, overhead, eyes = [], [], np.array([view.eye for view in survey.views])
    for surface in sorted(survey.surfaces.values(), key=lambda surface: -surface.weight):
        up = surface.plane.normal[2]
        leans = surface.role == Role.WALL and surface.planar and up < _SLOPED
        leans &= surface.points.places[:, 2].max() > _KNEE
        if leans or (surface.role == Role.CEILING and up < -0.25):
            overhead.append(surface.id)
            sloped = up > -_LEVEL and surface.planar
            plane = surface.plane if sloped else level_ceiling(float(np.median(surface.points.places[:, 2])))
            if (eyes @ plane.normal + plane.offset).min() > 0.05:
                planes.append(plane)
    if not (planes := planes[:5]):
        return ()
    above, shares = np.isin(points.surfaces, overhead), points.weights / points.weights.sum()
    nearness = np.array([points.nearness(plane) for plane in planes])
    aligned = np.array([plane.normal for plane in planes]) @ points.normals.T > 0.98
    agrees = above * (0.6 * aligned + 0.4 * (np.abs(nearness - 1) < 0.08))
    worths = (agrees - 0.5 * ~above * (nearness > 1.25)) * shares  # a plane may not cut through the contents

    def worth(chosen: list[int]) -> float:
        first = nearness[chosen].argmax(0)
        return np.take_along_axis(worths[chosen], first[None], 0).sum() - _PRICE * len(chosen)

    subsets = [list(chosen) for count in (1, 2, 3) for chosen in combinations(range(len(planes)), count)]
    best = max(subsets, key=worth)
    # However little shows of a ceiling, it is one, unless it cuts through more than it explains.
    return tuple(planes[number] for number in best) if worth(best) > -_PRICE else ()
