"""Floors on what the shipped network finds in a dozen rendered rooms, and proof that they can fail."""

from dataclasses import replace

import numpy as np
import pytest
from rooms import furnished

from sceneparse import decode, parse, solve
from sceneparse.core.geometry import degrees_between
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.learn.evaluation.origami import choose_greedily
from sceneparse.learn.metrics import frame_counts, summary
from sceneparse.pipeline import cells_of

ROOMS = range(20, 32)
FLOORS = {
    "plane recall %": 85,
    "convex recall %": 60,
    "concave recall %": 72,
    "occluding recall %": 60,
    "relation precision %": 85,
    "corners folded %": 94,
    "depth accuracy %": 85,
    "error of the least sure half / the surest": 2,
}


def figures(scenes):
    truths = [furnished(seed).truth for seed in ROOMS]
    found = summary([frame_counts(scene, truth, None, False) for scene, truth in zip(scenes, truths, strict=True)])
    errors = np.ravel(
        [degrees_between(s.normals, t.normals)[::4, ::4] for s, t in zip(scenes, truths, strict=True)]
    )
    least_sure, surest = np.split(errors[np.argsort(np.ravel([s.confidence[::4, ::4] for s in scenes]))], 2)
    return found | {
        "depth accuracy %": 100 - found["depth error %"],
        "error of the least sure half / the surest": least_sure.mean() / surest.mean(),
    }


@pytest.fixture(scope="module")
def scenes():
    return [parse(furnished(seed).image, intrinsics=furnished(seed).K) for seed in ROOMS]


def missed(found):
    return {name: round(found[name], 1) for name, floor in FLOORS.items() if not found[name] >= floor}


def test_every_floor_is_met_and_folds_are_closed(scenes):
    found = figures(scenes)
    assert not missed(found)
    assert found["fold gap 90th percentile %"] < 1 and all(scene.solution.optimal for scene in scenes)


def test_the_program_beats_a_greedy_choice(scenes):
    def greedy(scene):
        choose_greedily(cells := scene.cells.copy())
        return decode(cells)

    program, without = figures(scenes), figures([greedy(scene) for scene in scenes])
    assert program["surfaces"] < without["surfaces"]
    assert all(program[name] > without[name] for name in ("plane recall %", "relation recall %"))


SABOTAGE = {
    "no embedding": lambda e: replace(e, embedding=0 * e.embedding),
    "edge channels swapped": lambda e: replace(e, edges=e.edges[..., [0, 2, 1]]),
    "confidence inverted": lambda e: replace(e, uncertainty=(60 - e.uncertainty).clip(1)),
    "depth stretched": lambda e: replace(e, depth=e.depth**1.5),
}


@pytest.mark.parametrize("how", SABOTAGE)
def test_sabotaged_evidence_misses_a_floor(scenes, how):
    def again(scene):
        origin = scene.cells.graph["origin"]
        view = replace(origin.view, evidence=SABOTAGE[how](origin.view.evidence))
        solve(cells := cells_of(replace(origin, view=view), Model.open(), Settings(), grids=False))
        return decode(cells)

    assert missed(figures([again(scene) for scene in scenes]))
