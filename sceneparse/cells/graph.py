"""The cell graph: everything that the solver needs, as attributes of one networkx graph."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import shapely
from scipy.special import softmax

from sceneparse.cells.fragments import find_fragments
from sceneparse.cells.learned import region_cells
from sceneparse.cells.pencils import pencils_of
from sceneparse.cells.published import grid_cells
from sceneparse.cells.table import CellTable
from sceneparse.core.detail import Detail
from sceneparse.core.geometry import Array, Size, scaling, size_of, transformed
from sceneparse.core.model import Model
from sceneparse.core.perceptron import Perceptron
from sceneparse.core.records import Camera, Evidence, Kind
from sceneparse.core.settings import Settings
from sceneparse.evidence.lines import Lines
from sceneparse.evidence.maps import Maps, complete_maps
from sceneparse.evidence.primitives.assignment import soft_assignment
from sceneparse.photo import Photo
from sceneparse.proposals.candidates import FREE, best_candidates
from sceneparse.proposals.merging import affinities, region_pool
from sceneparse.proposals.room_boxes import room_orientations

POTENTIALS = "potentials"  # parts of the model
WEIGHTS = {"primitives": "primitives-weights", "network": "potential-weights"}
JUDGES = {"affinity": 1, "region": 3, "relation": 4}  # the learned functions, and how many outputs each has
_SHARPNESS = 8.0


class CellGraph(nx.Graph):
    """A graph whose copies have potentials and weights of their own."""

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
    published: bool,
    detail: Detail,
) -> CellGraph:
    """The unsolved cells of a photo: the paper's grid cells if `published`, and otherwise candidate surfaces.

    `segments` are in pixels of `photo.working`.
    """
    maps = complete_maps(evidence, photo.working, camera, photo.size, detail.map_pixels)
    lines = Lines.of(segments, size_of(photo.working), maps)
    pencils = pencils_of(maps, lines, settings)
    source = "primitives" if published else "network"
    weights = {name: float(value[0]) for name, value in model.arrays(WEIGHTS[source]).items()} | dict(
        settings.weights
    )
    orientations = axis_probabilities(maps, lines, photo.working, model, published)
    room = room_orientations(maps, lines, orientations, model.arrays(f"{source}-boxes")["ranker"])
    if published:
        assert evidence.folds is not None
        table = grid_cells(maps, pencils, orientations, room, evidence.folds, settings.exclusion)
    else:
        pair, region, relation = (Perceptron(model.arrays(POTENTIALS), name) for name in JUDGES)
        affinity = partial(affinities, maps=maps, judge=pair)
        fragments = find_fragments(maps, evidence, photo.working, pencils, affinity, detail.merging_stride)
        members, likely = region_pool(fragments.regions, affinity, detail.merging_stride)
        candidates = best_candidates(
            members, fragments.regions, likely, maps, region, settings.free_cells is not False
        )
        table = region_cells(candidates, fragments, maps, orientations, room, relation, weights)
    cells = as_graph(table, maps.size, photo.size)
    cells.graph.update(
        maps=maps,
        evidence=evidence,
        camera=camera,
        size=photo.size,
        weights=weights,
        time_limit=settings.time_limit,
    )
    cells.graph["proposed"] = range(len(cells))
    return cells


def axis_probabilities(maps: Maps, lines: Lines, image: Array, model: Model, published: bool) -> Array:
    """(height, width, 3): the probability that each pixel's normal lies along each room axis."""
    if published:
        return soft_assignment(maps, lines, image, model.arrays("assignment")["weights"])
    return softmax(_SHARPNESS * maps.cosines, -1)


def as_graph(table: CellTable, maps: Size, photo: Size) -> CellGraph:
    polygons = shapely.transform(table.polygons, lambda xy: transformed(scaling(maps, photo), xy))
    rows = np.column_stack(list(table.unaries.values())).tolist()
    cells = CellGraph()
    cells.add_nodes_from(
        (
            cell,
            {"polygon": polygon, "axis": None if axis == FREE else axis, "planar": planar}
            | {"potentials": dict(zip(table.unaries, row, strict=True))},
        )
        for cell, (polygon, axis, planar, row) in enumerate(
            zip(polygons, table.axes.tolist(), table.planar.tolist(), rows, strict=True)
        )
    )
    cells.add_edges_from(_edges(table))
    return cells


def _edges(table: CellTable) -> Iterator[tuple[int, int, Mapping[str, Any]]]:
    """Lazily, since ten thousand spare dictionaries would set off the garbage collector."""
    names = [kind.value for kind in Kind]
    for (a, b), kind, reward in zip(
        table.neighbours.tolist(), table.kinds.tolist(), table.rewards.tolist(), strict=True
    ):
        front = a if names[kind] == Kind.OCCLUDING else None
        yield a, b, {"potentials": {names[kind]: reward}, "exclusive": False, "front": front}
    for a, b in table.exclusive.tolist():
        yield a, b, {"potentials": {}, "exclusive": True, "front": None}
