"""The surface graph as the room's stages read it, from one photo or from many, in the plan frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import Array
from sceneparse.core.records import Role

MEASURED_ENOUGH = 0.25  # of a surface or of a survey, for a sensor's word to count


class Plane(NamedTuple):
    """`normal . X + offset = 0`, with the normal toward those who saw it."""

    normal: Array
    offset: float


@dataclass(frozen=True, eq=False)
class Points:
    """Samples of surfaces, one to a row.

    Attributes:
        places, normals: (n, 3).
        eyes: (n, 3) where each was seen from.
        weights: the steradians that each stands for. What several views saw counts once.
        classes: (n, 24) the probability of each of `CLASSES`.
        measured: whether a sensor placed it.
        surfaces: the id of its surface.
    """

    places: Array
    normals: Array
    eyes: Array
    weights: Array
    classes: Array
    measured: Array
    surfaces: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array | slice) -> "Points":
        return Points(*(getattr(self, column.name)[rows] for column in fields(self)))

    @staticmethod
    def joined(parts: Sequence["Points"]) -> "Points":
        return Points(*(np.concatenate([getattr(p, column.name) for p in parts]) for column in fields(Points)))

    @cached_property
    def rays(self) -> Array:
        """From each eye to its place."""
        return self.places - self.eyes

    def share(self, *names: str) -> Array:
        """The probability that each is of one of these classes."""
        return self.classes @ np.array([name in names for name in CLASSES], np.float32)

    def nearness(self, plane: Plane) -> Array:
        """How many times further each point is than where its ray meets the plane; 0 if it never does."""
        normal = plane.normal.astype(np.float32)
        return (self.rays @ -normal / (self.eyes @ normal + np.float32(plane.offset)).clip(1e-3)).clip(0)


@dataclass(frozen=True, eq=False)
class SeenSurface:
    """A node of the graph.

    Attributes:
        plane: the one that it lies on, or the best fit if it is not `planar`.
        points: never empty.
        ground: for a floor, the shape on the plan of what was seen of it.
        instance: the mean of the evidence's embedding of objects, which means something in one photo only.
    """

    id: int
    role: Role
    planar: bool
    plane: Plane
    points: Points
    ground: shapely.Geometry = field(default_factory=shapely.Polygon)
    instance: Array | None = None

    @cached_property
    def weight(self) -> float:
        return float(self.points.weights.sum())

    @cached_property
    def classes(self) -> Array:
        """The mean probability of each of `CLASSES`."""
        return self.points.weights @ self.points.classes / self.weight


@dataclass(frozen=True, eq=False)
class View:
    """Where one photo looked.

    Attributes:
        eye: its camera's place.
        axes: 3x3, which takes directions of its camera frame to the plan frame.
        field: what it shows of the plane z = 1 of its camera frame.
    """

    eye: Array
    axes: Array
    field: shapely.Geometry

    def sees(self, places: Array, margin: float = 0) -> Array:
        """Whether each place lies in its field, and at least `margin` of the field's side inside the edge."""
        x, y, z = ((places - self.eye) @ self.axes).T
        inner = self.field.buffer(-margin * self.field.area**0.5, join_style="mitre") if margin else self.field
        return (z > 0) & shapely.contains_xy(inner, x / z.clip(1e-6), y / z.clip(1e-6))


@dataclass(frozen=True, eq=False)
class Survey:
    """Attributes:
    graph: each node has its `SeenSurface` as "seen". Each edge has "spans": the radians of its border that are
        of each `Kind`.
    views: enough of the photos to cover all that was seen.
    """

    graph: nx.Graph
    views: tuple[View, ...]

    @cached_property
    def surfaces(self) -> dict[int, SeenSurface]:
        return dict(self.graph.nodes(data="seen"))

    @cached_property
    def points(self) -> Points:
        return self.points_of(self.surfaces)

    @cached_property
    def is_measured(self) -> bool:
        return bool(np.average(self.points.measured, weights=self.points.weights) > MEASURED_ENOUGH)

    @cached_property
    def floor(self) -> SeenSurface | None:
        """The floor of which most was seen."""
        return max(self.with_role(Role.FLOOR), key=lambda surface: surface.weight, default=None)

    def with_role(self, role: Role) -> list[SeenSurface]:
        return [surface for surface in self.surfaces.values() if surface.role == role]

    def points_of(self, surfaces: Iterable[int]) -> Points:
        return Points.joined([self.surfaces[number].points for number in surfaces])

    def leaves_the_views(self, places: Array) -> bool:
        """Whether something that has these places runs on past the edge of what was photographed."""
        for view in self.views:
            places = places[~view.sees(places, margin=0.022)]
            if len(places) < 2:
                return False
        return True
