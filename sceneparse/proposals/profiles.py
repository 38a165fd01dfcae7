"""What the learned functions are told about a region, and about two neighbours."""

from dataclasses import dataclass

import numpy as np

from sceneparse.core.geometry import Array, dot, unit
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.regions import Sums

_FLAGS = ("depth", "embedding", "instances", "roles", "measured")
_AVERAGED = ("roles", "uncertainty", "planarity", "measured", "on facet", "on frame", "edges")
_COMPARED = ("embedding", "instances", "normals", "roles", "colours", "facets", "classes")


@dataclass(frozen=True, eq=False)
class Profiles:
    """A row for each region."""

    means: dict[str, Array]
    areas: Array  # percent of the photo
    normals: Array
    centres: Array  # in the camera frame, at an arbitrary scale
    features: Array
    sources: Array  # which maps the evidence has

    def __getitem__(self, rows: Array | slice) -> "Profiles":
        means = {name: values[rows] for name, values in self.means.items()}
        return Profiles(
            means, self.areas[rows], self.normals[rows], self.centres[rows], self.features[rows], self.sources
        )

    def differences(self, a: Array, b: Array) -> Array:
        """(pairs, features) for regions `a` and `b`: how they differ, then what each is like."""
        gaps = [np.log(dot(gap := self.means[n][a] - self.means[n][b], gap) + 0.01) for n in _COMPARED]
        between, depth = self.centres[a] - self.centres[b], self.centres[a, 2] + self.centres[b, 2]
        off_plane = [np.log(np.abs(dot(between, self.normals[own])) / depth + 0.004) for own in (a, b)]
        sources = np.broadcast_to(self.sources, (len(a), len(self.sources)))
        own = [dot(self.normals[a], self.normals[b]), *gaps, *(self.sources[0] * gap for gap in off_plane)]
        return np.concatenate([np.array(own).T, sources, self.features[a], self.features[b]], 1, dtype=np.float32)


def profiles_of(sums: Sums, maps: CompleteEvidence) -> Profiles:
    means, areas = sums.means(), 100 * sums.counts / maps.depth.size
    normals, rays, inverse = unit(means["normals"]), means["rays"], means["inverse depth"][:, 0].clip(1e-3)
    x, y, has_depth = rays[:, 0], rays[:, 1], "depth" in maps.given
    pixel = maps.K[0, 0] ** -2 / 12
    xx, xy, yy = means["moments"].T - np.array([x * x - pixel, x * y, y * y - pixel])
    xw, yw, ww = means["depth moments"].T - np.array([x, y, inverse]) * inverse
    determinant = (xx * yy - xy * xy).clip(pixel**2)
    slope_x, slope_y = (yy * xw - xy * yw) / determinant, (xx * yw - xy * xw) / determinant
    fitted = -unit(np.array([slope_x, slope_y, inverse - slope_x * x - slope_y * y]).T)
    lengths = np.array([dot(means[n], means[n]) for n in ("embedding", "instances", "colours", "normals")])
    cosines = np.abs(normals @ maps.axes.T)
    spreads = [
        *(means["squares"].T - lengths[:3]),
        1 - lengths[3],
        1 - cosines.max(1),
        has_depth * 100 * (ww - slope_x * xw - slope_y * yw) / inverse**2,
        has_depth * (1 - dot(fitted, normals)),
        means["on facet"][:, 0] ** 2 - dot(means["facets"], means["facets"]),
    ]
    shape = [areas + 1e-3, (xx + yy) ** 2 / determinant, determinant / (sums.counts.clip(1) * pixel) ** 2]
    towards = unit(rays)
    poses = [normals @ maps.axes[1], cosines[:, 1], towards @ maps.axes[1], dot(normals, towards)]
    logs = np.log(np.array([*spreads, *shape]).clip(0) + 0.002)
    features = np.concatenate([logs.T, np.array(poses).T, *(means[n] for n in _AVERAGED)], 1)
    sources = np.array([name in maps.given for name in _FLAGS], np.float32)
    return Profiles(means, areas, normals, rays / inverse[:, None], features.astype(np.float32), sources)
