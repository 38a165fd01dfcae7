"""The program as the paper has it: plain grid cells, and five potentials."""

import cv2
import numpy as np

from sceneparse.cells import potentials
from sceneparse.cells.grids import Grids, make_grids
from sceneparse.cells.overlaps import exclusive_pairs
from sceneparse.cells.table import CellTable
from sceneparse.core.geometry import Array, resized
from sceneparse.core.raster import nearest_filled
from sceneparse.core.records import CONCAVE, CONVEX, OCCLUDING, SMOOTH
from sceneparse.evidence.maps import Maps

_SEAM = 0.42  # lower finds more planes, in far more surfaces


def grid_cells(
    maps: Maps, pencils: list[Array], orientations: Array, room: Array, folds: Array, exclusion: str
) -> CellTable:
    """`orientations` and `room` give each axis's probability at each pixel: locally, and by the boxes."""
    grids = make_grids(maps, pencils)
    alike, likeness = potentials.smoothness(grids, maps)
    parted = _parted(grids, maps.seams, alike)
    likeness *= ~parted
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
        np.r_[np.where(parted, OCCLUDING, SMOOTH), np.where(concave, CONCAVE, CONVEX)],
        np.r_[likeness, rewards],
    )


def _parted(grids: Grids, seams: Array, pairs: Array) -> Array:
    """Whether closed structural edges lie between two cells, as between a cupboard and the wall behind it."""
    count, regions = cv2.connectedComponents((seams < _SEAM).view(np.uint8), connectivity=4)
    regions = np.tile(nearest_filled(regions, regions == 0).ravel(), 3)
    votes = np.bincount(grids.index.ravel() * count + regions, minlength=len(grids) * count)
    region_of = votes.reshape(len(grids), count).argmax(1)
    return region_of[pairs[:, 0]] != region_of[pairs[:, 1]]
