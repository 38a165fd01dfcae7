from itertools import product

import numpy as np
import pytest
import shapely

from sceneparse.room.lines import Line
from sceneparse.room.plan_cells import TERMS, plan_cells

EVERYWHERE = shapely.box(-9, -9, 9, 9)


def random_plan(random):
    """Three lines across an enclosure of 6 x 6 m, and votes for and against."""
    angles = np.array([0, np.pi / 2, random.uniform(0.4, 1.2)])
    lines = [Line(np.array([np.cos(a), np.sin(a)]), random.uniform(0.3, 1.5)) for a in angles]
    lines += [Line(sign * axis, 3.0) for sign in (1, -1) for axis in np.eye(2)]
    votes = random.uniform(-3, 3, (40, 2)), np.zeros(40, int), random.normal(0.2, 1, 40)
    return plan_cells(lines, votes, np.zeros((1, 2)), EVERYWHERE), votes


def corners_of(shape):
    """Counted on the shape itself, where two of its parts touch too."""
    rings = shapely.get_rings(shapely.get_parts(shape.simplify(1e-6)))
    corners = np.vstack([shapely.get_coordinates(ring)[1:] for ring in rings])
    return len(corners) if len(np.unique(corners.round(5), axis=0)) == len(corners) else np.inf


@pytest.mark.parametrize("seed", range(8))
def test_the_outline_is_the_best_by_brute_force(seed):
    random = np.random.default_rng(seed)
    (cells, (places, _, amounts)), price = random_plan(random), random.uniform(0.1, 1.5)
    weights = np.array([1 if term == "floor" else price * (term == "unseen corner") for term in TERMS])

    def worth(active):
        shape = shapely.union_all(cells.polygons[active])
        return amounts[shapely.contains_xy(shape, *places.T)].sum() - price * corners_of(shape)

    choices = [np.array(choice) for choice in product([False, True], repeat=len(cells.polygons))]
    best = max(worth(choice) for choice in choices if choice[cells.stood_in].all())
    assert worth(cells.solved(weights)) == pytest.approx(best)


def test_a_wall_that_was_seen_is_the_cheaper_border():
    enclosure = [Line(sign * axis, 3.0) for sign in (1, -1) for axis in np.eye(2)]
    weights = np.array([{"floor": 1, "seen wall": 0.001, "unseen wall": 0.01}.get(term, 0) for term in TERMS])
    votes = np.array([[0, -2.0]]), np.zeros(1, int), np.ones(1)
    for seen in (1, 2):
        lines = [Line(np.array([0, -1.0]), at, np.arange(-30, 30) if at == seen else np.zeros(0)) for at in (1, 2)]
        cells = plan_cells([*lines, *enclosure], votes, np.zeros((1, 2)), EVERYWHERE)
        assert cells.outline(cells.solved(weights)).bounds[3] == pytest.approx(seen)


@pytest.mark.parametrize(("half", "hides"), [(0.2, False), (1, True)])
def test_a_pillar_is_filled_in_and_a_wall_is_not(half, hides):
    lines = [Line(np.array([1.0, 0]), x) for x in (-half, half)] + [Line(np.array([0, -1.0]), y) for y in (1, 1.5)]
    lines += [Line(sign * axis, 3.0) for sign in (1, -1) for axis in np.eye(2)]
    cells = plan_cells(lines, (np.zeros((1, 2)), np.zeros(1, int), np.ones(1)), np.zeros((1, 2)), EVERYWHERE)
    room = cells.outline(~shapely.contains_xy(cells.polygons, 0, 1.2))
    assert room.contains(shapely.Point(0, 0)) and not room.interiors
    assert [room.contains(shapely.Point(0, y)) for y in (1.2, 2.5)] == [not hides] * 2
