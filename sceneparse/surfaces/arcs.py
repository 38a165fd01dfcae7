"""The borders of a label map as chains of points from one junction to the next."""

from dataclasses import dataclass

import numpy as np
import shapely

from sceneparse.core.geometry import Array

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Arc:
    """Walking along `points`, `left` is the label toward (-dy, dx) and `right` the other."""

    points: Array  # pixel corners, one pixel apart
    left: int
    right: int

    @property
    def on_frame(self) -> bool:
        return OUTSIDE in (self.left, self.right)


def trace_arcs(labels: Array) -> list[Arc]:
    padded = np.pad(labels, 1, constant_values=OUTSIDE)
    across = _runs(padded[:-1, 1:-1], padded[1:, 1:-1])
    down = _runs(padded[1:-1, :-1].T, padded[1:-1, 1:].T)[..., ::-1]
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(np.concatenate([across, down]))))
    points, chain = shapely.get_coordinates(shapely.segmentize(chains, 1.0001), return_index=True)
    arcs = []
    for corners in np.split(points.round() - 0.5, np.flatnonzero(np.diff(chain)) + 1):
        (dx, dy), middle = corners[1] - corners[0], corners[:2].mean(0) + 1
        left, right = (padded[round(middle[1] + side * dx), round(middle[0] - side * dy)] for side in (0.5, -0.5))
        arcs.append(Arc(corners, int(left), int(right)))
    return arcs


def _runs(above: Array, below: Array) -> Array:
    """(n, 2, 2): straight stretches along which the two labels differ and neither changes."""
    differ = above != below
    goes_on = np.pad((above[:, 1:] == above[:, :-1]) & (below[:, 1:] == below[:, :-1]), ((0, 0), (1, 1)))
    (rows, starts), (_, ends) = np.nonzero(differ & ~goes_on[:, :-1]), np.nonzero(differ & ~goes_on[:, 1:])
    return np.stack([np.column_stack([starts, rows]), np.column_stack([ends + 1, rows])], 1).astype(float)
