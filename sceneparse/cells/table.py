"""Cells and their potentials as arrays, before they become a graph."""

from collections.abc import Mapping
from dataclasses import dataclass

from sceneparse.core.geometry import Array


@dataclass(frozen=True, eq=False)
class CellTable:
    polygons: Array  # in pixels of the maps
    axes: Array  # each cell's normal, or FREE
    planar: Array
    unaries: Mapping[str, Array]
    exclusive: Array  # (n, 2)
    neighbours: Array  # (n, 2); in an occlusion the first is in front
    kinds: Array  # of each border between neighbours: an index into `Kind`, which names its potential too
    rewards: Array
