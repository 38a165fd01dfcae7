"""How well each region of the pool would do as one surface, and on what plane."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import OBJECT, SAME_PLANE_DISTANCE
from sceneparse.evidence.maps import Maps
from sceneparse.proposals.profiles import Profiles, profiles_of
from sceneparse.proposals.regions import Regions, Sums

FREE = -1  # in place of an axis
_MARGIN = 0.06  # of expected IoU: a region that falls this far short of its rivals is dropped
_PLANAR = 0.77  # the judge must be this sure
_AS_GOOD = np.cos(np.radians(2))  # so near an axis, the judge has nothing to choose by
_ON_FACET, _STEADY = 0.75, 0.93  # a share, and the length of the mean normal
_LEAST_PLANARITY = 0.2  # an object that its source calls less planar than this is not


@dataclass(frozen=True, eq=False)
class Candidates:
    """A row for each region. The first ones are the fragments, each alone."""

    members: Array  # (candidates, fragments) booleans
    profiles: Profiles
    quality: Array  # its expected IoU with the true surface
    contends: Array  # false for a fragment that is kept only to fill what the others leave
    planar: Array
    axes: Array  # the room axis that is its normal, or FREE
    normals: Array


def region_features(members: Array, profiles: Profiles, fragments: Regions, affinity: Array) -> Array:
    """Each region's profile, the evidence along its outline and its seams, and what it leaves out."""
    parts = profiles[: len(fragments)]
    first, second = members[:, fragments.pairs[:, 0]], members[:, fragments.pairs[:, 1]]
    lengths, affinity = fragments.borders.counts, affinity.clip(0)
    columns = [profiles.features, np.broadcast_to(profiles.sources, (len(members), len(profiles.sources)))]
    for borders in (first ^ second, first & second):
        sums = fragments.borders.combined(borders)
        total = sums.counts + 1e-3
        columns += [sums.values[:, 1:] / total[:, None], borders @ (lengths * affinity) / total]
        columns.append(np.log(total / np.sqrt(profiles.areas + 1e-3) + 1))
    # The chance that each fragment belongs: by its likest neighbour within, and by its embedding.
    links = np.zeros((len(fragments),) * 2, np.float32)
    links[tuple(fragments.pairs.T)] = links[tuple(fragments.pairs.T[::-1])] = affinity
    linked = ((members @ links**4) ** 0.25).clip(max=1)
    chances = [linked]
    for name, distance in (("embedding", SAME_PLANE_DISTANCE), ("facets", 0.6)):
        whole, part = profiles.means[name], parts.means[name]
        squares = dot(whole, whole)[:, None] - 2 * whole @ part.T + dot(part, part)
        chances.append(expit(4 - 4 * squares / distance**2))
    areas = profiles.areas + 1e-3
    for chance in (*chances, chances[1] * (linked > 0.02)):
        inside, outside = (chance * members) @ parts.areas, (chance * ~members) @ parts.areas
        columns += [inside / areas, outside / (areas + outside)]
    columns += [np.where(first & second, affinity, 1).min(1, initial=1), (members * parts.areas).max(1) / areas]
    return np.column_stack(columns).astype(np.float32)


def best_candidates(
    members: Array, fragments: Regions, affinity: Array, maps: Maps, judge: Callable[[Array], Array], free: bool
) -> Candidates:
    """The fragments, and the regions that could win. Without `free`, every one is a plane on an axis.

    `judge` gives the log odds of a region's IoU, of its being planar, and of its normal's being an axis.
    """
    profiles = profiles_of(fragments.inside.combined(members), maps)
    quality, planar, on_axis = expit(judge(region_features(members, profiles, fragments, affinity))).T
    quality -= _mixed_roles(members, fragments.inside)
    rivals = (members * quality[:, None]).max(0) * fragments.inside.counts
    kept = quality > members @ rivals / (members @ fragments.inside.counts + 1e-6) - _MARGIN
    contends, kept = kept, kept | (np.arange(len(kept)) < len(fragments))
    profiles = profiles[kept]
    said_flat = profiles.means["planarity"][:, 0] + 1 - profiles.means["roles"][:, OBJECT] > _LEAST_PLANARITY
    # Depth that is itself flat needs no judge.
    faceted = (profiles.means["on facet"][:, 0] > _ON_FACET) & (
        dot(profiles.means["normals"], profiles.normals) > _STEADY
    )
    planar = ((planar[kept] > _PLANAR) & said_flat) | faceted | (not free)
    nearest, on_it = axis_normals(profiles, maps)
    snapped = planar & ((on_axis[kept] > 0.5) | (dot(on_it, profiles.normals) > _AS_GOOD) | (not free))
    normals = np.where(snapped[:, None], on_it, profiles.normals)
    return Candidates(
        members[kept], profiles, quality[kept], contends[kept], planar, np.where(snapped, nearest, FREE), normals
    )


def _mixed_roles(members: Array, fragments: Sums) -> Array:
    """The share of each region that has another role than the rest. IoU hardly notices a lamp on a wall."""
    shares, roles = (
        members * fragments.counts / (members @ fragments.counts + 1e-6)[:, None],
        fragments.means()["roles"],
    )
    return (shares * (np.abs((shares @ roles)[:, None] - roles).sum(-1) / 2) ** 2).sum(1)


def axis_normals(profiles: Profiles, maps: Maps) -> tuple[Array, Array]:
    """The axis nearest to each region's normal, and its direction that faces the camera."""
    signs = -np.sign(profiles.means["rays"] @ maps.axes.T)
    nearest = (signs * (profiles.normals @ maps.axes.T)).argmax(1)
    return nearest, maps.axes[nearest] * np.take_along_axis(signs, nearest[:, None], 1)
