"""The empty room, solved from a survey: its outline on the plan, and its levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from sceneparse.core.geometry import Array, homogeneous
from sceneparse.room.levels import Levels, levels_of, refitted
from sceneparse.room.lines import wall_lines
from sceneparse.room.plan_cells import PlanCells, plan_cells
from sceneparse.room.polygons import areal
from sceneparse.room.survey import Points, Survey, View
from sceneparse.room.votes import votes_of

_POINTS_A_VIEW, _MOST_POINTS = 3000, 20_000  # that vote
_FARTHEST = 500.0  # times a ray's depth of one metre


@dataclass(frozen=True, eq=False)
class Outline:
    """Attributes:
    polygon: clockwise, so that the room lies to the right of each side. It is closed where nothing was seen too.
    """

    polygon: shapely.Polygon
    levels: Levels

    @cached_property
    def sides(self) -> Array:
        """(n, 2, 2): the start and the end of each."""
        corners = shapely.get_coordinates(self.polygon)
        return np.stack([corners[:-1], corners[1:]], 1)

    def left_by(self, points: Points) -> tuple[Array, Array]:
        """The side through which each point's ray leaves, and how many times further the point is than that."""
        eyes, rays = (np.ascontiguousarray(a[:, :2].T) for a in (points.eyes, points.rays))
        sides, nearest = np.zeros(len(points), int), np.full(len(points), 1e-6, np.float32)
        for number, (start, end) in enumerate(self.sides.astype(np.float32)):
            run = end - start
            outward = np.array([-run[1], run[0]])
            before = outward @ start - outward @ eyes
            nearness = (outward @ rays) / before.clip(1e-9)
            along = (run @ eyes - run @ start + run @ rays / nearness.clip(1e-6)) / (run @ run)
            first = (before > 0) & (nearness > nearest) & (np.abs(along - 0.5) < 0.5001)
            sides[first], nearest[first] = number, nearness[first]
        return sides, nearest

    def in_sight(self, view: View) -> shapely.Geometry:
        """The part of the plan that a view would look across if the room were empty."""
        starts, ends = (self.sides[:, end] - view.eye[:2] for end in (0, 1))
        facing = starts[:, 0] * ends[:, 1] - starts[:, 1] * ends[:, 0] < -1e-9
        sight = self.polygon.intersection(looked_across(view, self.levels))
        if facing.all():
            return areal(sight)
        # A side that turns its back on the camera has the outside before it, so what follows it is hidden.
        behind = self.sides[~facing]
        far = view.eye[:2] + (behind[:, ::-1] - view.eye[:2]) * 1e4
        shadows = shapely.make_valid(shapely.polygons(np.concatenate([behind, far], 1)))
        return areal(sight.difference(shapely.union_all(shadows[shapely.area(shadows) > 0])))


def looked_across(view: View, levels: Levels) -> shapely.Geometry:
    """The part of the plan that a view would look across if there were no walls."""
    rays = homogeneous(shapely.get_coordinates(view.field)) @ view.axes.T
    nearness = [
        rays @ -plane.normal / max(plane.normal @ view.eye + plane.offset, 1e-3) for plane in levels.planes
    ]
    ends = view.eye + rays / np.max(nearness, 0).clip(1 / _FARTHEST)[:, None]
    return shapely.convex_hull(shapely.linestrings(np.vstack([view.eye, ends])[:, :2]))


def voters(survey: Survey) -> Points:
    """An even sample of the points, which stands for them all."""
    step = -(-len(survey.points) // min(_POINTS_A_VIEW * len(survey.views), _MOST_POINTS))
    points = survey.points[np.arange(0, len(survey.points), step)]
    points.weights[:] *= step
    return points


def solve_outline(survey: Survey, weights: Array) -> tuple[Outline, PlanCells]:
    """Walls are found under the surfaces' floor and ceiling; if they then suggest other heights, once more."""
    points = voters(survey)
    (lines, beams), eyes = wall_lines(survey, points), np.array([view.eye[:2] for view in survey.views])

    def under(levels: Levels) -> tuple[Outline, PlanCells]:
        in_view = shapely.union_all([looked_across(view, levels) for view in survey.views])
        cells = plan_cells(lines, votes_of(points, levels, lines, beams, survey.is_measured), eyes, in_view)
        return Outline(cells.outline(cells.solved(weights)), levels), cells

    outline, cells = under(levels_of(survey, points))
    rest = points[~np.isin(points.surfaces, beams)]
    at_wall = rest.eyes[:, 2] + rest.rays[:, 2] / outline.left_by(rest)[1]
    levels = refitted(outline.levels, survey.floor is not None, rest, at_wall)
    return (outline, cells) if levels is outline.levels else under(levels)
