"""Fits the three judges in turn, each on what those before it propose."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit

from sceneparse.cells.fragments import Fragments, find_fragments
from sceneparse.cells.pencils import pencils_of
from sceneparse.cells.relations import RELATIONS, neighbours_of
from sceneparse.core.geometry import Array, sums_by_label
from sceneparse.core.model import Model
from sceneparse.core.perceptron import Perceptron
from sceneparse.evidence.complete import CompleteEvidence
from sceneparse.learn.cache import in_parallel, key_of
from sceneparse.learn.observing import SETTINGS, maps_and_lines
from sceneparse.learn.potentials.examples import Example
from sceneparse.learn.potentials.truth import Truth, affinity_targets, region_targets, relation_targets
from sceneparse.proposals.candidates import Verdicts, axis_normals, best_candidates, region_features
from sceneparse.proposals.merging import Affinities, Pool, affinities, affinity_features, fragments_of, region_pool
from sceneparse.proposals.patches import find_patches
from sceneparse.proposals.profiles import profiles_of
from sceneparse.proposals.regions import Regions, pixel_sums, step_sums

Samples = tuple[Array, Array, Array]  # features, targets, weights
_PAIRS_PER_ROUND, _MOST_RELATIONS = 60, 500
_NOISE, _DECAY = 0.2, 0.5  # by cross-validation over rooms
_MEMBERS = {"affinity": 1, "region": 4, "relation": 2}  # fewer for a judge that is asked more often


@dataclass(frozen=True, eq=False)
class Pooled:
    """An example, once the affinity has cut it up."""

    maps: CompleteEvidence
    fragments: Fragments
    pool: Pool
    truth: Truth
    overlaps: Array  # of each fragment with each true surface


def fit_judges(examples: list[Example], model: Model, cache: Path, seed: int, jobs: int) -> dict[str, Array]:
    """The arrays of the model's part `judges`.

    The affinity must be fitted on the pairs that its own merging meets, so a first one finds those.
    """
    from sceneparse.learn.potentials.perceptrons import fit_perceptron

    def fitted(name: str, outputs: int, work: Callable[[Example], Samples], among: list[Example]) -> Perceptron:
        samples = in_parallel(work, among, jobs, f"learning the {name}")
        features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
        return Perceptron(
            fit_perceptron(name, features, targets, weights, outputs, seed, _MEMBERS[name], _NOISE, _DECAY), name
        )

    affinity = None
    for among in (examples[::13], examples[::2]):
        affinity = fitted(
            "affinity", 1, partial(affinity_samples, judge=affinity, model=model, cache=cache), among
        )
    assert affinity
    with TemporaryDirectory(dir=cache) as folder:
        load = partial(pooled, affinity=affinity, model=model, cache=cache, folder=Path(folder))
        region = fitted("region", len(Verdicts._fields), partial(region_samples, load=load), examples)
        relation = fitted("relation", RELATIONS, partial(relation_samples, load=load, judge=region), examples)
    return {**affinity.arrays, **region.arrays, **relation.arrays}


def pooled(example: Example, affinity: Perceptron, model: Model, cache: Path, folder: Path) -> Pooled:
    """It waits in `folder`, which is this run's own, for the next judge."""
    if (path := folder / key_of(example)).exists():
        return pickle.loads(path.read_bytes())
    view, truth = example.load(model, cache)
    (maps, lines), stride = maps_and_lines(view), example.detail.merging_stride
    judged, pencils = partial(affinities, maps=maps, judge=affinity), pencils_of(maps, lines, SETTINGS)
    fragments = find_fragments(maps, view.evidence, view.photo.working, pencils, judged, stride)
    pool, overlaps = (
        region_pool(fragments.regions, judged, stride),
        truth.overlaps(fragments.labels, len(fragments.polygons)),
    )
    path.write_bytes(pickle.dumps(result := Pooled(maps, fragments, pool, truth, overlaps)))
    return result


def affinity_samples(example: Example, judge: Perceptron | None, model: Model, cache: Path) -> Samples:
    """The pairs that merging meets. With no `judge` yet, it goes by how much changes along a border."""
    (view, truth), random = example.load(model, cache), np.random.default_rng(example.view)
    maps = maps_and_lines(view)[0]
    steps, samples = step_sums(maps), []
    patches = find_patches(steps, maps)
    regions = Regions.of(patches, patches.max() + 1, pixel_sums(maps), steps)
    width = regions.inside.values.shape[1]
    with_truth = np.hstack([regions.inside.values, truth.overlaps(patches, len(regions))], dtype=np.float32)
    regions = replace(regions, inside=replace(regions.inside, values=with_truth))

    def recorded(regions: Regions) -> Affinities:
        small, large, features = affinity_features(regions, maps)
        same, weights = affinity_targets(regions.inside.values[:, width:], small, large)
        picks = random.permutation(len(small))[:_PAIRS_PER_ROUND]
        samples.append((features[picks], same[picks], weights[picks]))
        change = regions.borders.values[:, 1:].sum(1) / regions.borders.counts
        return small, large, expit(judge(features)[:, 0] if judge else 3 - 1.5 * change)

    region_pool(regions.merged(fragments_of(regions, recorded)), recorded)
    features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
    return features, targets, weights


def region_samples(example: Example, load: Callable[[Example], Pooled]) -> Samples:
    own = load(example)
    truth, members = own.truth, own.pool.members
    profiles = profiles_of(own.pool.fragments.inside.combined(members), own.maps)
    known = np.dstack([truth.planar, (truth.weights > 0) | truth.planar])
    planar, total = (members @ sums_by_label(own.fragments.labels, known, len(own.overlaps))).T
    normals = profiles.normals, axis_normals(profiles, own.maps)[1]
    targets, weights = region_targets(members @ own.overlaps, planar / total.clip(1), *normals, truth)
    return region_features(own.pool, profiles), targets, weights


def relation_samples(example: Example, load: Callable[[Example], Pooled], judge: Perceptron) -> Samples:
    own = load(example)
    candidates = best_candidates(own.pool, own.maps, judge, free=True)
    neighbours = neighbours_of(candidates, own.fragments.borders, own.maps)
    relations, weights = relation_targets(candidates.members @ own.overlaps, neighbours, own.truth, own.maps.K)
    # Pairs of good candidates are the ones that end up in scenes.
    weights *= candidates.quality[neighbours.pairs].prod(1)
    # Drawn by weight, few pairs say as much as all of them.
    chances = (weights * _MOST_RELATIONS / (weights.sum() + 1e-9)).clip(max=1)
    picks = np.random.default_rng(example.view).random(len(weights)) < chances
    return neighbours.features[picks], relations[picks], weights[picks] / chances[picks]
