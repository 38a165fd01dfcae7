"""The poses, scales and one focal length that best explain all links and all lines together.

It is a bundle adjustment with no points among its unknowns: a match lies at its predicted depth, give or
take that depth's error. So it works alike for a camera that only turns and for one that walks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from sceneparse.core.geometry import Array, dot, unit
from sceneparse.placing.glimpses import Glimpse
from sceneparse.placing.links import Link

# A photo's unknowns: a turn, a place, the log of its depth's scale, and the log zoom that photos share.
_TURN, _PLACE, _SCALE, _ZOOM, _UNKNOWNS = slice(0, 3), slice(3, 6), 6, 7, 8
_SCALE_SPREAD, _MEASURED_SPREAD, _ZOOM_SPREAD = 0.15, 0.01, 0.2
_DEPTH_ERROR = 0.12  # of a predicted depth, within one photo
_STEP_METRES = 0.25  # a link that says nothing of it keeps two photos about this close
_LINE_RADIANS, _LINES = 0.012, 40
_DEPTH_VOTES = 3  # a link's depths err together, and count as this many
_ANNEALING = {False: (8, 5, 3, 2, 1), True: (6, 3, 2, 1.5, 1, 1)}  # tolerances, without lines and with them
_NUDGE = 1e-5


@dataclass(frozen=True, eq=False)
class Cameras:
    """One to a row: rotations from the camera to the world, places, log scales of depth, and log zooms."""

    rotations: Array
    places: Array
    scales: Array
    zooms: Array

    @classmethod
    def along(cls, links: Sequence[Link], count: int) -> "Cameras":
        """From the strongest links that join the photos. In a ring that does not close, the weakest yields."""
        graph = nx.empty_graph(count)
        graph.add_edges_from((*link.ends, {"link": link, "weight": link.strength + link.sure}) for link in links)
        poses = np.tile(np.eye(4), (count, 1, 1))
        for known, new in nx.dfs_edges(nx.maximum_spanning_tree(graph)):
            link = graph[known][new]["link"]
            poses[new] = poses[known] @ (np.linalg.inv(link.motion) if link.ends[0] == known else link.motion)
        return cls(poses[:, :3, :3], poses[:, :3, 3], np.zeros(count), np.zeros(count))

    @property
    def zoom(self) -> float:
        """The factor on the shared focal length."""
        return float(np.exp(self.zooms[np.abs(self.zooms).argmax()]))

    def moved(self, steps: Array) -> "Cameras":
        turns = Rotation.from_rotvec(steps[:, _TURN]).as_matrix()
        return Cameras(
            turns @ self.rotations,
            self.places + steps[:, _PLACE],
            self.scales + steps[:, _SCALE],
            self.zooms + steps[:, _ZOOM],
        )

    def pose(self, number: int, turn: Array | None = None) -> Array:
        """Of a view, or of the photo whose camera frame `turn` takes to the view's."""
        rotation = self.rotations[number] if turn is None else self.rotations[number] @ turn
        return np.vstack([np.column_stack([rotation, self.places[number]]), [0, 0, 0, 1]])

    def rays(self, numbers: Array, places: Array) -> Array:
        """In the world, through `places` as a `Glimpse` has them."""
        rays = np.column_stack([places, np.exp(self.zooms[numbers])])
        return np.einsum("nij,nj->ni", self.rotations[numbers], rays)


class _Matches:
    """Those of many links, in flat arrays."""

    def __init__(self, links: Sequence[Link]) -> None:
        counts = [len(link.places) for link in links]
        rows = np.repeat(np.arange(len(links)), counts)
        self.first, self.second = np.array([link.ends for link in links])[rows].T
        self.places = np.concatenate([link.places for link in links])
        self.depths = np.concatenate([link.depths for link in links])
        self.spreads = np.array([link.spread for link in links])[rows]
        self.depth_spreads = _DEPTH_ERROR * np.sqrt(np.divide(counts, _DEPTH_VOTES))[rows]

    def errors(self, here: Cameras, there: Cameras, at: Cameras) -> Array:
        """(n, 4) in deviations: of the direction in the second photo, and of the depth there.

        `at` fixes the way in which a wrong depth would move each match, and along which it may stray further.
        """
        reach, target = self._reach(here, there), there.rays(self.second, self.places[:, 1])
        lengths = np.linalg.norm(target, axis=-1)
        off = (unit(reach) - unit(target)) * lengths[:, None]
        base, fixed = at.places[self.second] - at.places[self.first], self._reach(at, at)
        slide = _DEPTH_ERROR * (base - unit(fixed) * dot(base, unit(fixed))[:, None])
        slide /= np.linalg.norm(fixed, axis=-1, keepdims=True)
        eased = 1 - self.spreads / np.sqrt(self.spreads**2 + dot(slide, slide))
        off -= unit(slide) * (eased * dot(off, unit(slide)))[:, None]
        deeper = np.log(np.linalg.norm(reach, axis=-1) / lengths / self.depths[:, 1]) - there.scales[self.second]
        return np.column_stack([off / self.spreads[:, None], deeper / self.depth_spreads])

    def _reach(self, here: Cameras, there: Cameras) -> Array:
        depths = self.depths[:, :1] * np.exp(here.scales[self.first, None])
        points = here.places[self.first] + here.rays(self.first, self.places[:, 0]) * depths
        return points - there.places[self.second]


def adjusted(cameras: Cameras, glimpses: Sequence[Glimpse], links: Sequence[Link], on_axes: bool) -> Cameras:
    """With `on_axes`, the world's axes are taken to be near the room's, and lines are drawn to them."""
    count, everyone = len(glimpses), np.arange(len(glimpses))
    lines = [glimpse.places(glimpse.segments[:_LINES]) for glimpse in glimpses]
    owners, ends = np.repeat(everyone, list(map(len, lines))), np.concatenate(lines)
    scale_spreads = np.array([_MEASURED_SPREAD if glimpse.measured else _SCALE_SPREAD for glimpse in glimpses])
    matches = _Matches(links) if links else None
    first, second = np.array([link.ends for link in links], int).reshape(-1, 2).T
    # Each photo's unknowns among the solver's; the last of those is the zoom.
    columns = np.column_stack([np.arange(7 * count).reshape(count, 7), np.full(count, 7 * count)])
    acts = np.column_stack([np.ones((count, 7)), [glimpse.shares_lens for glimpse in glimpses]])

    def line_errors(own: Cameras) -> Array:
        poles = unit(np.cross(own.rays(owners, ends[:, 0]), own.rays(owners, ends[:, 1])))
        return np.take_along_axis(poles, np.abs(poles).argmin(1)[:, None], 1) / _LINE_RADIANS

    def priors(own: Cameras) -> Array:
        return np.column_stack([own.scales / scale_spreads, own.zooms / _ZOOM_SPREAD / np.sqrt(count)])

    def strides(here: Cameras, there: Cameras) -> Array:
        return (here.places[first] - there.places[second]) / _STEP_METRES

    for blur in _ANNEALING[on_axes]:
        nudged = [cameras.moved(acts * _NUDGE * one) for one in np.eye(_UNKNOWNS)]
        terms: list[tuple[Callable[..., Array], list[Array], float]] = [(priors, [everyone], np.inf)]
        if matches:
            terms.append(
                (lambda a, b, at=cameras: matches.errors(a, b, at), [matches.first, matches.second], blur)
            )
            terms.append((strides, [first, second], np.inf))
        if on_axes:
            terms.append((line_errors, [owners], blur * 0.7))
        parts = [_linearized(*term, cameras, nudged, columns) for term in terms]
        slopes, errors = sparse.vstack([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
        steps = spsolve((slopes.T @ slopes + sparse.eye(7 * count + 1)).tocsc(), -slopes.T @ errors)
        cameras = cameras.moved(acts * steps[columns].clip(-0.5, 0.5))
    return cameras


def _linearized(
    errors_of: Callable[..., Array],
    owners: list[Array],
    tolerance: float,
    cameras: Cameras,
    nudged: list[Cameras],
    columns: Array,
) -> tuple[sparse.csr_array, Array]:
    """Robustly weighted slopes and errors of a function that takes the cameras once for each of `owners`."""
    errors = errors_of(*[cameras] * len(owners))
    weights = 1 / (1 + dot(errors, errors)[:, None] / (2.5 * tolerance) ** 2)
    slopes = [
        errors_of(*[moved if place == side else cameras for place in range(len(owners))]) - errors
        for side in range(len(owners))
        for moved in nudged
    ]
    values = np.stack(slopes, -1) * (weights / _NUDGE)[..., None]
    where = np.broadcast_to(np.hstack([columns[own] for own in owners])[:, None], values.shape)
    rows = np.arange(errors.size).repeat(values.shape[-1])
    shape = errors.size, columns.max() + 1
    return sparse.csr_array((values.ravel(), (rows, where.ravel())), shape), (errors * weights).ravel()
