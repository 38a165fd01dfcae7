"""What cells are made from, and their potentials as arrays, before they become a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sceneparse.core.detail import Detail
from sceneparse.core.geometry import Array
from sceneparse.core.model import Model
from sceneparse.core.records import Evidence
from sceneparse.core.settings import Settings
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.evidence.lines import Lines


@dataclass(frozen=True, eq=False)
class CellSource:
    evidence: Evidence  # as its source gave it
    maps: CompleteEvidence
    image: Array
    lines: Lines
    pencils: list[Array]
    model: Model
    settings: Settings
    detail: Detail


@dataclass(frozen=True, eq=False)
class CellTable:
    """Potentials are by name, and NaN where a cell or a pair has none of that name."""

    polygons: Array  # in pixels of the maps
    axes: Array  # each cell's normal, or FREE
    planar: Array
    unaries: Mapping[str, Array]
    exclusive: Array  # (n, 2)
    neighbours: Array  # (n, 2); in an occlusion the first is in front
    pairwise: Mapping[str, Array]
    weights: Mapping[str, Array]  # the model's
    odds: Mapping[str, Array] = field(default_factory=dict)  # of each kind of border, for each pair
