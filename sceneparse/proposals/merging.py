"""Merges neighbours by a learned affinity: patches into fragments, and fragments into a pool of regions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sceneparse.core.geometry import Array
from sceneparse.core.raster import final_hosts, renumbered
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.proposals.profiles import profiles_of
from sceneparse.proposals.regions import Regions

# For each pair of neighbours: the smaller, the larger, and the probability that they are of one surface.
Affinities = tuple[Array, Array, Array]
Affinity = Callable[[Regions], Affinities]

# In each round a region joins its likeliest larger neighbour: at first if the area that it expects to
# misplace, in percent of the photo, is under a limit; and then if their affinity is over a threshold.
_RISKS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.18)
_THRESHOLDS = (0.7, 0.6, 0.5, 0.42, 0.34, 0.26, 0.18)
_RUNNER_UP = 0.65  # of a round's threshold: pairs this likely are proposed, though not merged


@dataclass(frozen=True, eq=False)
class Pool:
    """Overlapping unions of fragments, which start with each one alone."""

    fragments: Regions
    affinity: Array  # of each pair of fragments
    members: Array  # (regions, fragments) booleans
    between: Affinities  # of the regions


def affinity_features(regions: Regions, maps: CompleteEvidence) -> tuple[Array, Array, Array]:
    """For each pair of neighbours: the smaller region, the larger, and what their affinity is judged by."""
    profiles, lengths = profiles_of(regions.inside, maps), regions.borders.counts
    a, b = regions.pairs.T
    small, large = np.where(profiles.areas[a] < profiles.areas[b], (a, b), (b, a))
    extent = np.log([lengths, lengths**2 / regions.inside.counts[small].clip(1)]).T
    along = regions.borders.values[:, 1:] / lengths[:, None]
    return small, large, np.concatenate([profiles.differences(small, large), extent, along], 1, dtype=np.float32)


def affinities(regions: Regions, maps: CompleteEvidence, judge: Callable[[Array], Array]) -> Affinities:
    """`judge` gives log odds. The floor and what is surely above it get minus infinity, and so never merge."""
    small, large, features = affinity_features(regions, maps)
    return small, large, np.where(regions.inside.are_apart(small, large), -np.inf, expit(judge(features)[:, 0]))


def fragments_of(patches: Regions, affinity: Affinity, stride: int = 1) -> Array:
    """Each patch's fragment: a region that is almost all within one surface. `stride` skips rounds."""
    regions, fragments, percent = patches, np.arange(len(patches)), patches.inside.counts.sum() / 100
    for risk in _RISKS[stride - 1 :: stride]:
        small, large, likely = affinity(regions)
        allowed = regions.inside.counts[small] * (1 - likely) < risk * percent
        groups = _joined(len(regions), small[allowed], large[allowed], likely[allowed])
        regions, fragments = regions.merged(groups), groups[fragments]
    return fragments


def region_pool(fragments: Regions, affinity: Affinity, stride: int = 1) -> Pool:
    """Every region on the way as merging goes on, and every union that only just failed."""
    regions, members = fragments, np.eye(len(fragments), dtype=bool)
    pool, history = [members], []
    for threshold in _THRESHOLDS[::stride]:
        small, large, likely = affinity(regions)
        proposed, allowed = likely > _RUNNER_UP * threshold, likely > threshold
        groups = _joined(len(regions), small[allowed], large[allowed], likely[allowed])
        pool.append(members[small[proposed]] | members[large[proposed]])
        regions = regions.merged(groups)
        members = groups[members.argmax(0)] == np.arange(len(regions))[:, None]
        pool.append(members)
        history.append(likely)
    members = np.array(list({row.tobytes(): row for row in np.concatenate(pool)}.values()))
    return Pool(fragments, history[0], members, affinity(fragments.unions(members)))


def _joined(count: int, small: Array, large: Array, likely: Array) -> Array:
    order = np.argsort(likely, kind="stable")  # so that each region's likeliest host comes last
    return renumbered(final_hosts(count, small[order], large[order]))
