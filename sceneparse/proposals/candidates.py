"""How well each region of the pool would do as one surface, and on what plane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.geometry import Array, dot
from sceneparse.core.records import OBJECT, SAME_PLANE_DISTANCE
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.merging import Pool
from sceneparse.proposals.profiles import Profiles, profiles_of
from sceneparse.proposals.regions import Regions, Sums

FREE = -1  # in place of an axis
_NAMED = [CHANNEL[name] for name in CATEGORIES if name != "other"]  # pillows and books go with what they lie on
# Of expected IoU: a region that falls this far short of its rivals no longer contends, or is dropped.
_CLOSE, _MARGIN = 0.05, 0.14
_PLANAR = 0.77  # the judge must be this sure
_AS_GOOD = np.cos(np.radians(2))  # so near an axis, the judge has nothing to choose by
_ON_FACET, _STEADY = 0.75, 0.93  # a share, and the length of the mean normal
_LEAST_PLANARITY = 0.2  # an object that its source calls less planar than this is not


class Verdicts(NamedTuple):
    """What the judge is asked about each region."""

    iou: Array  # with the true surface
    planar: Array
    on_axis: Array  # whether a room axis is nearer its true normal than its own mean is
    plane_iou: Array  # with a sizeable plane, if clutter counts for nothing
    found: Array  # whether that is over a half


@dataclass(frozen=True, eq=False)
class Candidates:
    """A row for each region. The first ones are the fragments, each alone."""

    members: Array  # (candidates, fragments) booleans
    profiles: Profiles
    quality: Array  # its expected IoU
    contends: Array  # whether it is close to the best of its rivals
    found: Array  # the probability that it finds a sizeable plane
    mixed: Array  # the share of it that has another role than the rest, plus that of another category
    planar: Array
    axes: Array  # the room axis that is its normal, or FREE
    normals: Array


def region_features(pool: Pool, profiles: Profiles) -> Array:
    return np.hstack(
        [
            _own_features(pool.members, profiles, pool.fragments, pool.affinity),
            _rival_features(pool, profiles.areas),
        ],
        dtype=np.float32,
    )


def _own_features(members: Array, profiles: Profiles, fragments: Regions, affinity: Array) -> Array:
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
    return np.column_stack(columns)


def _rival_features(pool: Pool, areas: Array) -> Array:
    """How likely each region is to go on into another of the pool, and to part into two of them."""
    small, large, likely = pool.between
    likely, count = likely.clip(0).astype(np.float32), len(areas)
    own, other, both = np.r_[small, large], np.r_[large, small], np.r_[likely, likely]
    gained, onward = areas[other] / (areas[own] + areas[other] + 1e-6), np.zeros((4, count), np.float32)
    for row, weight in zip(onward, (1, gained, gained > 0.2, gained > 0.5), strict=True):
        np.maximum.at(row, own, (both * weight).astype(np.float32))
    holds = (~pool.members).astype(np.float32) @ pool.members.T.astype(np.float32) == 0
    whole, pair = np.nonzero(holds[:, small] & holds[:, large])
    lost, kept = (areas[part[pair]] / (areas[whole] + 1e-6) for part in (small, large))
    parting, most = np.zeros((4, count), np.float32), lost + kept > 0.7
    for row, weight in zip(parting, (lost, most, most * lost, most & (lost > 0.15)), strict=True):
        np.maximum.at(row, whole, ((1 - likely[pair]) * weight).astype(np.float32))
    return np.vstack([onward, parting]).T


def best_candidates(pool: Pool, maps: CompleteEvidence, judge: Callable[[Array], Array], free: bool) -> Candidates:
    """The fragments, and the regions that could win. Without `free`, every one is a plane on an axis."""
    members, sizes = pool.members, pool.fragments.inside.counts
    profiles = profiles_of(inside := pool.fragments.inside.combined(members), maps)
    said = Verdicts(*expit(judge(region_features(pool, profiles))).T)
    quality = (said.iou + said.plane_iou) / 2
    # IoU hardly notices a lamp on a wall, or a chair at a table.
    gaps = np.square(unlikeness(inside, pool.fragments.inside)).sum(0)
    mixed = (members * gaps) @ sizes / (inside.counts + 1e-6)
    worth = quality - mixed
    behind = members @ ((members * worth[:, None]).max(0) * sizes) / (members @ sizes + 1e-6) - worth
    kept = (behind < _MARGIN) | (np.arange(len(members)) < len(sizes))
    profiles, planar, on_axis = profiles[kept], said.planar, said.on_axis
    said_flat = profiles.means["planarity"][:, 0] + 1 - profiles.means["roles"][:, OBJECT] > _LEAST_PLANARITY
    # Depth that is itself flat needs no judge.
    faceted = (profiles.means["on facet"][:, 0] > _ON_FACET) & (
        dot(profiles.means["normals"], profiles.normals) > _STEADY
    )
    sensed = faceted & ("measured" in maps.given)
    planar = (((planar[kept] > _PLANAR) | faceted) & said_flat) | sensed | (not free)
    nearest, on_it = axis_normals(profiles, maps)
    snapped = planar & ((on_axis[kept] > 0.5) | (dot(on_it, profiles.normals) > _AS_GOOD) | (not free))
    normals = np.where(snapped[:, None], on_it, profiles.normals)
    axes = np.where(snapped, nearest, FREE)
    return Candidates(
        members[kept],
        profiles,
        quality[kept],
        behind[kept] < _CLOSE,
        said.found[kept],
        mixed[kept],
        planar,
        axes,
        normals,
    )


def unlikeness(first: Sums, second: Sums) -> tuple[Array, Array]:
    """(first, second) twice, 0 to 1: how surely two regions differ in role, and in category of furniture."""
    a, b = first.means(), second.means()
    by_category = cdist(a["classes"][:, _NAMED], b["classes"][:, _NAMED], "chebyshev")
    return cdist(a["roles"], b["roles"], "chebyshev"), by_category


def axis_normals(profiles: Profiles, maps: CompleteEvidence) -> tuple[Array, Array]:
    """The axis nearest to each region's normal, and its direction that faces the camera."""
    signs = -np.sign(profiles.means["rays"] @ maps.axes.T)
    nearest = (signs * (profiles.normals @ maps.axes.T)).argmax(1)
    return nearest, maps.axes[nearest] * np.take_along_axis(signs, nearest[:, None], 1)
