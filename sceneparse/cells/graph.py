"""The cell graph: everything that the solver needs, as attributes of one networkx graph."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from sceneparse.cells import potentials
from sceneparse.cells.free import FreeCell, free_cells
from sceneparse.cells.grids import Grids, make_grids
from sceneparse.cells.overlaps import exclusive_pairs
from sceneparse.core.geometry import Array
from sceneparse.core.raster import unique_pairs
from sceneparse.core.threads import meanwhile
from sceneparse.evidence.room_boxes import room_orientations
from sceneparse.evidence.view import View

_FREE_LAYER = 3


def build_cells(view: View, ranker: Array, weights: Mapping[str, float]) -> nx.Graph:
    grids = make_grids(view)
    free = free_cells(view) if view.settings.free_cells else []
    polygons = np.concatenate([grids.polygons, np.array([cell.polygon for cell in free], object)])
    layers = np.r_[grids.axes, [_FREE_LAYER] * len(free)]
    overlapping = meanwhile(
        partial(exclusive_pairs, polygons, layers, view.settings.exclusion), view.settings.threads
    )
    neighbours, likeness = potentials.smoothness(grids, view)
    folds, rewards = potentials.line_labelling(grids, view)
    unaries = {
        "local": potentials.unary(grids, view, view.orientations),
        "room": potentials.unary(grids, view, room_orientations(view, ranker)),
        "smooth": potentials.smoothness_toll(len(grids), neighbours, likeness),
    }
    pair_terms = {
        "smooth": (neighbours, likeness),
        "convex": (folds, rewards[:, 0]),
        "concave": (folds, rewards[:, 1]),
    }
    rivals = overlapping()

    table = np.column_stack(list(unaries.values())).tolist()
    nodes: list[dict[str, Any]] = [
        {"polygon": polygon, "axis": axis, "planar": True, "potentials": dict(zip(unaries, row, strict=True))}
        for polygon, axis, row in zip(grids.polygons, grids.axes.tolist(), table, strict=True)
    ]
    nodes += _free_nodes(free, grids, view, rivals, unaries, pair_terms)

    cells = nx.Graph(view=view, weights=dict(weights), time_limit=view.settings.time_limit)
    cells.add_nodes_from(enumerate(nodes))
    cells.add_edges_from(_edges(pair_terms, rivals))
    return cells


def _edges(pair_terms: dict[str, tuple[Array, Array]], rivals: Array) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Lazily, since ten thousand spare dictionaries would set off the garbage collector."""
    pairs, rows = unique_pairs(
        *np.vstack([rivals, *(pairs[values > 0] for pairs, values in pair_terms.values())]).T
    )
    exclusive = np.bincount(rows[: len(rivals)], minlength=len(pairs)) > 0
    named: list[dict[str, float]] = [{} for _ in range(len(pairs))]
    remaining = iter(rows[len(rivals) :].tolist())
    for name, (_, values) in pair_terms.items():
        for value, row in zip(values[values > 0].tolist(), remaining, strict=False):
            named[row][name] = value
    for a, b, own, rival in zip(*pairs.T.tolist(), named, exclusive.tolist(), strict=True):
        yield a, b, {"potentials": own, "exclusive": rival}


def _free_nodes(
    free: list[FreeCell],
    grids: Grids,
    view: View,
    rivals: Array,
    unaries: dict[str, Array],
    pair_terms: dict[str, tuple[Array, Array]],
) -> list[dict[str, Any]]:
    """A free cell is offered what the grid cells that it displaces would earn.

    Their local evidence is scaled by its odds, so under any weights the program is indifferent at about even odds.
    """
    strength = grids.sums(view.orientations) / grids.pixels
    winners = np.take_along_axis(grids.index, strength[grids.index].argmax(0)[None], 0)
    wins = np.bincount(winners.ravel(), minlength=len(grids)) / grids.pixels
    earned = {name: values * wins for name, values in unaries.items()}
    shared = {name: (pairs, values * wins[pairs].min(1)) for name, (pairs, values) in pair_terms.items()}
    nodes = []
    for number, cell in enumerate(free, len(grids)):
        displaced = np.zeros(len(grids), bool)
        displaced[rivals[rivals[:, 1] == number, 0]] = True
        offers = {name: float(values[displaced].sum()) for name, values in earned.items()}
        for name, (pairs, values) in shared.items():
            offers[name] = offers.get(name, 0) + float(values @ (displaced[pairs[:, 0]] | displaced[pairs[:, 1]]))
        offers["local"] *= 2 * float(cell.probability)
        offers["local"] = max(offers["local"], float(50 * cell.mask.mean() * cell.probability))
        nodes.append({"polygon": cell.polygon, "axis": None, "planar": cell.planar, "potentials": offers})
    return nodes
