"""All that is decided from one survey, each part when it is first needed, in the survey's own lengths."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import Array
from sceneparse.core.records import Role
from sceneparse.room.faces import Shell, shell_of
from sceneparse.room.frame import PlanFrame
from sceneparse.room.grouping import category_of
from sceneparse.room.names import part_name, shell_name, thing_name
from sceneparse.room.objects import find_objects
from sceneparse.room.openings import FoundOpening, find_openings
from sceneparse.room.outline import Outline, solve_outline
from sceneparse.room.records import SceneObject
from sceneparse.room.survey import SeenSurface, Survey

_MOSTLY = 0.8  # of a surface that is named for an opening


@dataclass(frozen=True, eq=False)
class Reading:
    """Attributes:
    groups: the surfaces of each object, by its id.
    frame: where the records' own frames lie on the plan.
    weights: a model's part "room".
    """

    survey: Survey
    groups: Mapping[int, tuple[int, ...]]
    frame: PlanFrame
    weights: Mapping[str, Array]

    @cached_property
    def outline(self) -> Outline:
        return solve_outline(self.survey, self.weights["outline"])[0]

    @cached_property
    def shell(self) -> Shell:
        return shell_of(self.survey, self.outline, self.frame)

    @cached_property
    def openings(self) -> list[FoundOpening]:
        return find_openings(self.survey, self.shell, self.outline.levels.floor)

    @cached_property
    def objects(self) -> tuple[SceneObject, ...]:
        faces, levels = self.shell.faces, self.outline.levels
        return find_objects(self.survey, self.groups, faces, levels, self.weights["sizes"], self.frame)

    @cached_property
    def height(self) -> float | None:
        """From the floor to the highest ceiling in view."""
        shell, points = self.shell, self.survey.points
        overhead = np.isin(shell.met, [face.id for face in shell.faces if face.role == Role.CEILING])
        if self.survey.floor is None or not overhead.any():
            return None
        rays = points.rays[overhead, :2] / shell.nearness[overhead, None]
        return float(self.outline.levels.ceiling_over(points.eyes[overhead, :2] + rays.astype(float)).max())

    @cached_property
    def owners(self) -> dict[int, int]:
        """The object of each surface that has one."""
        return {surface: number for number, group in self.groups.items() for surface in group}

    @cached_property
    def holdings(self) -> dict[int, dict[int, float]]:
        """For each surface, the share of it that each of its openings takes, by the opening's number."""
        held: dict[int, dict[int, float]] = {number: {} for number in self.survey.surfaces}
        for number, found in enumerate(self.openings):
            if found.opening.kind == "doorway":  # what shows through it is not in it
                counts = dict.fromkeys(found.opening.wall.surfaces, 0)
            else:
                counts = Counter(self.survey.points.surfaces[found.rows].tolist())
            for surface, count in counts.items():
                share = count / len(self.survey.surfaces[surface].points)
                if count > 0.2 * len(found.rows) or share > 0.5 or not count:
                    held[surface][number] = share
        return held

    def name_of(self, surface: SeenSurface) -> str:
        """A wall with a door in it is a wall: only what is nearly all one opening is named for that."""
        if (owner := self.owners.get(surface.id)) is not None:
            group = self.groups[owner]
            thing = thing_name(category_of(self.survey.surfaces[number] for number in group))
            return part_name(thing, surface.plane.normal, surface.planar and len(group) > 1)
        fixture = CLASSES[surface.classes.argmax()]
        if surface.classes.max() > 0.6 and surface is not self.survey.floor:
            if fixture in ("door", "window", "mirror"):
                held = self.holdings[surface.id].items()
                if sum(share for n, share in held if self.openings[n].opening.kind == fixture) > _MOSTLY:
                    return fixture
            elif fixture in ("picture", "rug", "curtain", "trim"):
                return fixture
        return "object" if surface.role == Role.OBJECT else shell_name(surface.role, surface.plane.normal)
