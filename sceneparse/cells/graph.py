"""The cell graph: everything that the solver needs, as attributes of one networkx graph."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import networkx as nx
import numpy as np
import shapely

from sceneparse.cells.pencils import pencils_of
from sceneparse.cells.table import CellSource, CellTable
from sceneparse.core.detail import Detail
from sceneparse.core.geometry import Array, Size, scaling, size_of, transformed
from sceneparse.core.model import Model
from sceneparse.core.records import Camera, Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.complete import CompleteEvidence, completed
from sceneparse.evidence.lines import Lines
from sceneparse.photo import Photo
from sceneparse.proposals.candidates import FREE


@dataclass(frozen=True, eq=False)
class Basis:
    """What decoding needs besides the cells. It is `cells.graph["basis"]`."""

    maps: CompleteEvidence
    evidence: Evidence
    camera: Camera
    size: Size
    proposed: range  # the cells that no user added


class CellGraph(nx.Graph):
    """A graph whose copies have potentials and weights of their own."""

    @property
    def edges(self) -> nx.reportviews.EdgeView:
        """Not cached: that would be a cycle, and keep a dropped scene's evidence until a full collection."""
        return nx.reportviews.EdgeView(self)

    def copy(self, as_view: bool = False) -> "CellGraph":
        copy = super().copy(as_view)
        for attributes in () if as_view else (copy.graph, *copy.nodes.values(), *copy.edges.values()):
            attributes.update({name: dict(value) for name, value in attributes.items() if isinstance(value, dict)})
        return copy

    def transformed(self, function: Callable[[Array], Array]) -> "CellGraph":
        """A copy whose polygons' corners are mapped by `function`."""
        copy = super().copy()
        cells = [cell for cell in copy.nodes.values() if isinstance(cell.get("polygon"), shapely.Geometry)]
        for cell, polygon in zip(
            cells, shapely.transform([cell["polygon"] for cell in cells], function), strict=True
        ):
            cell["polygon"] = polygon
        return copy


def cell_graph(
    photo: Photo,
    camera: Camera,
    segments: Array,
    evidence: Evidence,
    model: Model,
    settings: Settings,
    make_cells: Callable[[CellSource], CellTable],
    detail: Detail,
) -> CellGraph:
    """The unsolved cells of a photo. `segments` are in pixels of `photo.working`."""
    maps = completed(evidence, photo.working, camera, photo.size, detail.map_pixels)
    lines = Lines.of(segments, size_of(photo.working), maps)
    pencils = pencils_of(maps, lines, settings)
    table = make_cells(CellSource(evidence, maps, photo.working, lines, pencils, model, settings, detail))
    cells = CellGraph(
        weights={name: float(value[0]) for name, value in table.weights.items()} | dict(settings.weights),
        time_limit=settings.time_limit,
        basis=Basis(maps, evidence, camera, photo.size, range(len(table.polygons))),
    )
    polygons = shapely.transform(table.polygons, lambda xy: transformed(scaling(maps.size, photo.size), xy))
    columns = polygons, table.axes.tolist(), table.planar.tolist(), _rows(table.unaries, len(polygons))
    cells.add_nodes_from(
        (cell, {"polygon": polygon, "axis": None if axis == FREE else axis, "planar": planar, "potentials": own})
        for cell, (polygon, axis, planar, own) in enumerate(zip(*columns, strict=True))
    )
    cells.add_edges_from(_edges(table))
    return cells


def _rows(columns: Mapping[str, Array], count: int) -> list[dict[str, float]]:
    rows: list[dict[str, float]] = [{} for _ in range(count)]
    for name, values in columns.items():
        for row, value in compress(zip(rows, values.tolist(), strict=True), (~np.isnan(values)).tolist()):
            row[name] = value
    return rows


def _edges(table: CellTable) -> Iterator[tuple[int, int, Mapping[str, Any]]]:
    potentials, odds = (_rows(columns, len(table.neighbours)) for columns in (table.pairwise, table.odds))
    for (a, b), own, chances in zip(table.neighbours.tolist(), potentials, odds, strict=True):
        front = a if "occluding" in own else None
        yield a, b, {"potentials": own, "odds": chances, "exclusive": False, "front": front}
    for a, b in table.exclusive.tolist():
        yield a, b, {"potentials": {}, "exclusive": True, "front": None}
