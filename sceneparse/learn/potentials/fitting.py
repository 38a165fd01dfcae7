"""Fits the three learned functions in turn, each on what those before it propose."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from sceneparse.cells.fragments import find_fragments
from sceneparse.cells.graph import JUDGES
from sceneparse.cells.pencils import pencils_of
from sceneparse.cells.relations import neighbours_of
from sceneparse.core.geometry import Array, sums_by_label
from sceneparse.core.model import Model
from sceneparse.core.perceptron import Perceptron
from sceneparse.evidence.maps import Maps
from sceneparse.intake.view import PinholeView
from sceneparse.learn.cache import in_parallel
from sceneparse.learn.observing import SETTINGS, maps_and_lines
from sceneparse.learn.potentials.examples import Example
from sceneparse.learn.potentials.truth import Truth, affinity_targets, region_targets, relation_targets
from sceneparse.proposals.candidates import axis_normals, best_candidates, region_features
from sceneparse.proposals.merging import Affinities, affinities, fragments_of, pair_features, region_pool
from sceneparse.proposals.patches import find_patches
from sceneparse.proposals.profiles import profiles_of
from sceneparse.proposals.regions import Regions, pixel_sums, step_sums

Samples = tuple[Array, Array, Array]  # features, targets, weights
_PAIRS_PER_ROUND, _MOST_RELATIONS = 100, 1000


def fit_potentials(examples: list[Example], model: Model, cache: Path, seed: int, jobs: int) -> dict[str, Array]:
    """The arrays of the model's part `potentials`.

    The affinity must be fitted on the pairs that its own merging meets, so a first one finds those.
    """
    from sceneparse.learn.potentials.perceptrons import fit_perceptron

    arrays: dict[str, Array] = {}
    for name, chosen in (("affinity", examples[::7]), *((name, examples) for name in JUDGES)):
        work = partial(samples_of, name=name, arrays=arrays, model=model, cache=cache)
        samples = in_parallel(work, chosen, jobs, f"learning the {name}")
        features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
        arrays |= fit_perceptron(name, features, targets, weights, JUDGES[name], seed)
    return arrays


def _prepared(example: Example, model: Model, cache: Path) -> tuple[PinholeView, Maps, list[Array], Truth]:
    view, targets = example.load(model, cache)
    maps, lines = maps_and_lines(view)
    return view, maps, pencils_of(maps, lines, SETTINGS), Truth.of(targets, maps)


def samples_of(example: Example, name: str, arrays: Mapping[str, Array], model: Model, cache: Path) -> Samples:
    view, maps, pencils, truth = _prepared(example, model, cache)
    random, stride = np.random.default_rng(example.view), example.detail.merging_stride
    if name == "affinity":
        return _affinity_samples(maps, truth, Perceptron(arrays, name) if arrays else None, random)
    affinity = partial(affinities, maps=maps, judge=Perceptron(arrays, "affinity"))
    fragments = find_fragments(maps, view.evidence, view.photo.working, pencils, affinity, stride)
    members, likely = region_pool(fragments.regions, affinity, stride)
    overlaps = truth.overlaps(fragments.labels, len(fragments.polygons))
    if name == "region":
        profiles = profiles_of(fragments.regions.inside.combined(members), maps)
        known = np.dstack([truth.planar, (truth.weights > 0) | truth.planar])
        planar, total = (members @ sums_by_label(fragments.labels, known, len(overlaps))).T
        normals = profiles.normals, axis_normals(profiles, maps)[1]
        features = region_features(members, profiles, fragments.regions, likely)
        return features, *region_targets(members @ overlaps, planar / total.clip(1), *normals, truth)
    candidates = best_candidates(members, fragments.regions, likely, maps, Perceptron(arrays, "region"), free=True)
    neighbours = neighbours_of(candidates, fragments.borders, maps)
    relations, weights = relation_targets(candidates.members @ overlaps, neighbours, truth, maps.K)
    picks = random.permutation(len(weights))[:_MOST_RELATIONS]
    # Pairs of good candidates are the ones that end up in scenes.
    weights *= candidates.quality[neighbours.pairs].prod(1)
    return neighbours.features[picks], relations[picks], weights[picks]


def _affinity_samples(maps: Maps, truth: Truth, judge: Perceptron | None, random: np.random.Generator) -> Samples:
    """The pairs that merging meets. With no `judge` yet, it goes by how much changes along a border."""
    steps, samples = step_sums(maps), []
    patches = find_patches(steps, maps)
    regions = Regions.of(patches, patches.max() + 1, pixel_sums(maps), steps)
    width = regions.inside.values.shape[1]
    with_truth = np.hstack([regions.inside.values, truth.overlaps(patches, len(regions))], dtype=np.float32)
    regions = replace(regions, inside=replace(regions.inside, values=with_truth))

    def recorded(regions: Regions) -> Affinities:
        small, large, features = pair_features(regions, maps)
        same, weights = affinity_targets(regions.inside.values[:, width:], small, large)
        picks = random.permutation(len(small))[:_PAIRS_PER_ROUND]
        samples.append((features[picks], same[picks], weights[picks]))
        change = regions.borders.values[:, 1:].sum(1) / regions.borders.counts
        return small, large, expit(judge(features)[:, 0] if judge else 3 - 1.5 * change)

    region_pool(regions.merged(fragments_of(regions, recorded)), recorded)
    features, targets, weights = map(np.concatenate, zip(*samples, strict=True))
    return features, targets, weights
