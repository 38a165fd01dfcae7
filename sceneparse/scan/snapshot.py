"""All that is read from a scan as it stands, each part when it is first needed. Later frames leave it as it is."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import shapely

from sceneparse.core.classes import CLASSES
from sceneparse.core.geometry import Array, dot, unit
from sceneparse.core.records import DOUBTFUL, OCCLUDING, Role
from sceneparse.room.frame import SCAN_FRAME
from sceneparse.room.free_floor import free_floor
from sceneparse.room.interior import Interior
from sceneparse.room.names import shell_name
from sceneparse.room.reading import Reading
from sceneparse.room.survey import SeenSurface, Survey
from sceneparse.scan.charts import Chart, outline_of
from sceneparse.scan.fusion import Fusion
from sceneparse.scan.grounding import grounded
from sceneparse.scan.keyframes import Keyframe
from sceneparse.scan.nodes import IN_FRONT, KINDS, SPANS, Nodes
from sceneparse.scan.records import ScanSurface
from sceneparse.scan.surveying import groups_of, survey_of
from sceneparse.scene.graph import surface_graph
from sceneparse.surfaces.description import facing_of

_SLANT = 0.2  # a surface seen more nearly edge-on than this counts as no larger
_LEVEL_WORLD = np.cos(np.radians(5))  # an axis of the world this near to up is meant to be up
_REACH, _LEAST_REACH = 2.3, 5  # times the usual distance of what was seen, and metres
_MOSTLY = 0.8
_FOLDED = 0.1  # of a border, for its surfaces to touch


class Snapshot:
    """Lengths are the scan's own until `stretch` multiplies them."""

    def __init__(self, fusion: Fusion) -> None:
        self.room = grounded(fusion)
        survey = survey_of(self.room, fusion.nodes)
        self.reading = Reading(survey, groups_of(survey, fusion.nodes), SCAN_FRAME, fusion.weights)
        self.trusted = bool(np.median([key.frame.reliability for key in fusion.keyframes]) >= DOUBTFUL)
        self.still = fusion.is_still
        self._sightings = {number: tuple(sorted(fusion.nodes[number].sightings)) for number in survey.surfaces}
        self._edges = dict(_edges(survey.graph, fusion.nodes))

    @cached_property
    def _reach(self) -> float:
        return max(
            _LEAST_REACH, _REACH * float(np.median(np.linalg.norm(self.reading.survey.points.rays, axis=1)))
        )

    @cached_property
    def _least_belief(self) -> int:
        """Where frames are many, a predicted point must have been shown by two."""
        return 2 if np.mean([(key.belief > 2).mean() for key in self.room.keyframes]) > 0.5 else 1

    def sure_of(self, key: Keyframe) -> Array:
        """The pixels to draw. A camera that moves can do better than far points and a sensor's gaps."""
        if self.still:
            return key.belief > 0
        sensed = key.frame.measured.ravel() if key.frame.is_measured else key.belief >= self._least_belief
        return (key.belief > 0) & sensed & (key.frame.depth.ravel() * key.scale < self._reach)

    def outline_of(self, seen: SeenSurface, chart: Chart) -> shapely.Geometry:
        showing = {key: self.sure_of(key) for key in self.room.keyframes if seen.id in key.nodes}
        return outline_of(seen.id, chart, seen.points.places, showing)

    def pose(self, given: Array, stretch: float) -> Array:
        placed = self.room.placed(given)
        placed[:3] = SCAN_FRAME.axes.T @ placed[:3] * (1, 1, 1, stretch)
        return placed

    def to_map(self, stretch: float) -> Array:
        """3x3, from places on the plan to the poses' world, seen from above with its x to the right."""
        axes, origin = self.room.axes, self.room.origin * stretch / self.room.metre
        up = axes[2].round() if np.abs(axes[2]).max() > _LEVEL_WORLD else axes[2]
        right = np.eye(3)[int(abs(up[0]) > 0.9)]
        right = unit(right - up * (up @ right))
        return np.vstack([np.array([right, np.cross(up, right)]) @ np.array([*axes[:2], origin]).T, [0, 0, 1]])

    def surfaces(self, stretch: float) -> Iterator[ScanSurface]:
        for number, seen in self.reading.survey.surfaces.items():
            points, (normal, offset) = seen.points, seen.plane
            squares = dot(points.rays, points.rays)
            areas = (
                points.weights * squares / (np.abs(dot(points.normals, points.rays)) / squares**0.5).clip(_SLANT)
            )
            misses = points.places[points.measured] @ normal + offset
            yield ScanSurface(
                id=number,
                polygon=shapely.Polygon(),
                normal=normal @ SCAN_FRAME.axes,
                offset=offset * stretch,
                planar=seen.planar,
                plane=number,
                area=float(areas.sum()) * stretch**2,
                confidence=float(self.room.shapes[number].confidence),
                role=seen.role,
                facing=facing_of(normal @ SCAN_FRAME.axes),
                measured=float(points.measured.mean()),
                residual=float(np.sqrt(np.mean(misses**2))) * stretch if len(misses) else None,
                name=self._name_of(seen),
                object=self.reading.owners.get(number),
                centre=areas @ points.places / areas.sum() @ SCAN_FRAME.axes * stretch,
                sightings=self._sightings[number],
            )

    def _name_of(self, seen: SeenSurface) -> str:
        """Its classes alone say whether it is an opening, since finding the openings solves the whole room."""
        fixture = CLASSES[seen.classes.argmax()]
        if fixture not in ("door", "window", "mirror") or seen.id in self.reading.owners:
            return self.reading.name_of(seen)
        if seen.classes.max() > _MOSTLY:
            return fixture
        return "object" if seen.role == Role.OBJECT else shell_name(seen.role, seen.plane.normal)

    def graph(self, surfaces: list[ScanSurface]) -> nx.Graph:
        graph = surface_graph(surfaces, {}, self.reading)
        graph.add_edges_from((*pair, edge) for pair, edge in self._edges.items())
        return graph


class ScanInterior(Interior):
    def __init__(self, snapshot: Snapshot, stretch: float, scale_error: float) -> None:
        super().__init__(snapshot.reading, stretch, scale_error, snapshot.trusted)
        self.snapshot = snapshot

    @cached_property
    def free_floor(self) -> shapely.Geometry:
        """Only now do the keyframes vote on the outline of the floor."""
        survey, graph = self.reading.survey, self.reading.survey.graph.copy()
        for floor in survey.with_role(Role.FLOOR):
            if floor.plane.normal[2] > 0.9:
                chart = Chart.of(floor.plane)
                seen = self.snapshot.outline_of(floor, chart)
                ground = shapely.transform(seen, lambda flat, chart=chart: chart.lifted(flat)[:, :2])
                graph.nodes[floor.id]["seen"] = replace(floor, ground=ground)
        return free_floor(Survey(graph, survey.views), self.stretch, self.extent, self.objects, self.scale_error)


def _edges(graph: nx.Graph, nodes: Nodes) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
    for a, b in graph.edges:
        ours, theirs = nodes[a].pairs[b], nodes[b].pairs[a]
        shares = ours[SPANS] / ours[SPANS].sum()
        most = int(shares.argmax())
        yield (
            (a, b),
            {
                "kind": KINDS[most],
                "front": (a if ours[IN_FRONT] >= theirs[IN_FRONT] else b) if most == OCCLUDING else None,
                "touches": bool(1 - shares[OCCLUDING] > _FOLDED),
                "votes": {kind: span for kind, span in zip(KINDS, ours[SPANS].tolist(), strict=True) if span},
            },
        )
