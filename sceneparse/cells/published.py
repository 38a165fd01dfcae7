"""The program as the paper has it: plain grid cells, and five potentials."""

import numpy as np

from sceneparse.cells import potentials
from sceneparse.cells.grids import make_grids
from sceneparse.cells.overlaps import exclusive_pairs
from sceneparse.cells.table import CellTable
from sceneparse.core.geometry import Array, resized
from sceneparse.core.records import CONCAVE, CONVEX, SMOOTH
from sceneparse.evidence.maps import Maps


def grid_cells(
    maps: Maps, pencils: list[Array], orientations: Array, room: Array, folds: Array, exclusion: str
) -> CellTable:
    """`orientations` and `room` give each axis's probability at each pixel: locally, and by the boxes."""
    grids = make_grids(maps, pencils)
    alike, likeness = potentials.smoothness(grids, maps)
    crossing, concave, rewards = potentials.line_labelling(grids, maps, resized(folds, maps.size))
    unaries = {
        "local": potentials.unary(grids, maps, orientations),
        "room": potentials.unary(grids, maps, room),
        "smooth": potentials.smoothness_toll(len(grids), alike, likeness),
    }
    return CellTable(
        grids.polygons,
        grids.axes,
        np.ones(len(grids), bool),
        unaries,
        exclusive_pairs(grids.polygons, grids.axes, exclusion),
        np.vstack([alike, crossing]),
        np.r_[np.full(len(alike), SMOOTH), np.where(concave, CONCAVE, CONVEX)],
        np.r_[likeness, rewards],
    )
