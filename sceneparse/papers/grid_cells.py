"""The program as the paper has it: plain grid cells, and five potentials."""

import cv2
import numpy as np

from sceneparse.cells.overlaps import exclusive_pairs
from sceneparse.cells.table import CellSource, CellTable
from sceneparse.core.geometry import Array, resized
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import CONCAVE, CONVEX, OCCLUDING, SMOOTH, Kind
from sceneparse.papers import potentials
from sceneparse.papers.grids import Grids, make_grids
from sceneparse.papers.primitives.assignment import soft_assignment
from sceneparse.papers.room_boxes import room_orientations

GRID_WEIGHTS, BOX_RANKER = "primitives-weights", "primitives-boxes"  # parts of the model
_SEAM = 0.42  # lower finds more planes, in far more surfaces


def grid_cells(source: CellSource) -> CellTable:
    maps, lines, model, folds = source.maps, source.lines, source.model, source.evidence.folds
    assert folds is not None
    orientations = soft_assignment(maps, lines, source.image, model.arrays("assignment")["weights"])
    room = room_orientations(maps, lines, orientations, model.arrays(BOX_RANKER)["ranker"])
    grids = make_grids(maps, source.pencils)
    alike, likeness = potentials.smoothness(grids, maps)
    parted = _parted(grids, maps.seams, alike)
    likeness *= ~parted
    crossing, concave, rewards = potentials.line_labelling(grids, maps, resized(folds, maps.size))
    unaries = {
        "local": potentials.unary(grids, maps, orientations),
        "room": potentials.unary(grids, maps, room),
        "smooth": potentials.smoothness_toll(len(grids), alike, likeness),
    }
    kinds = np.r_[np.where(parted, OCCLUDING, SMOOTH), np.where(concave, CONCAVE, CONVEX)]
    return CellTable(
        grids.polygons,
        grids.axes,
        np.ones(len(grids), bool),
        unaries,
        exclusive_pairs(grids.polygons, grids.axes, source.settings.exclusion),
        np.vstack([alike, crossing]),
        {kind.value: np.where(kinds == k, np.r_[likeness, rewards], np.nan) for k, kind in enumerate(Kind)},
        model.arrays(GRID_WEIGHTS),
    )


def _parted(grids: Grids, seams: Array, pairs: Array) -> Array:
    """Whether closed structural edges lie between two cells, as between a cupboard and the wall behind it."""
    count, regions = cv2.connectedComponents((seams < _SEAM).view(np.uint8), connectivity=4)
    regions = np.tile(nearest_filled(regions, regions == 0).ravel(), 3)
    votes = np.bincount(grids.index.ravel() * count + regions, minlength=len(grids) * count)
    region_of = votes.reshape(len(grids), count).argmax(1)
    return region_of[pairs[:, 0]] != region_of[pairs[:, 1]]
