"""The arrays of a model's part "room"."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from tqdm import trange

from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.geometry import Array
from sceneparse.learn.room.examples import RoomExample
from sceneparse.room.grouping import JOIN_FEATURES, UNUSED_FEATURES, join_features
from sceneparse.room.outline import Outline, solve_outline, voters

_USUAL = 50  # the percentile of a category's sizes that a partly hidden thing is taken to reach
_FEWEST = 5  # things of a category, or pairs of each sort
_ROUNDS, _SPREAD, _RATE, _PULL = 40, 0.6, 0.6, 0.08  # of the search, whose steps are in log weights


def fit_room(
    examples: Sequence[RoomExample], views: Sequence[Path], start: Mapping[str, Array], seed: int
) -> dict[str, Array]:
    """What the examples say too little about stays as it is in `start`. `views` are rendered ones."""
    sizes = {"sizes": fit_sizes(views, start["sizes"])}
    return sizes | {
        "joins": fit_joins(examples, {**start, **sizes}),
        "outline": fit_outline(examples, start["outline"], seed),
    }


def fit_sizes(views: Sequence[Path], start: Array) -> Array:
    """The width and length of each category; those of `start` where too few were rendered."""
    boxes = np.vstack([np.zeros((0, 9)), *(np.load(path)["boxes"] for path in views)])
    sizes = np.sort(boxes[:, [5, 7]], 1)
    rows = [sizes[boxes[:, 1] == CHANNEL[name]] for name in CATEGORIES]
    return np.array(
        [
            np.percentile(own, _USUAL, 0) if len(own) >= _FEWEST else old
            for own, old in zip(rows, start, strict=True)
        ]
    )


def fit_joins(examples: Sequence[RoomExample], weights: Mapping[str, Array]) -> Array:
    """A weight for each of `JOIN_FEATURES`, in a row for each sort of evidence."""
    rows, targets, trusts = [], [], []
    for example in (example for example in examples if example.owners):
        for pair, row, trust in zip(*join_features(example.survey, weights["sizes"]), strict=True):
            a, b = (example.owners[surface] for surface in pair)
            if a and b and not (a == b and a in example.vague) and np.isfinite(row).all():
                rows.append(row)
                targets.append(int(a == b))
                trusts.append(trust)
    if np.bincount(targets, minlength=2).min() < _FEWEST:
        return weights["joins"]
    model, trusted = LogisticRegression(fit_intercept=False, max_iter=1000), np.divide(trusts, np.mean(trusts))
    fits = (model.fit(np.array(rows)[:, unused:], targets, trusted).coef_[0] for unused in UNUSED_FEATURES)
    return np.array([np.pad(fit, (len(JOIN_FEATURES) - len(fit), 0)) for fit in fits])


def fit_outline(examples: Sequence[RoomExample], start: Array, seed: int, rounds: int = _ROUNDS) -> Array:
    """A weight for each term of the plan's program, by an evolution strategy (Salimans and others, 2017).

    It follows the error as smoothed over nearby weights, and so ends where a small change of the votes
    changes little.
    """
    errors = [outline_error(example, start) for example in examples if example.plan is not None]
    random, logs, trail = np.random.default_rng(seed), np.log(start), [np.log(start)]
    for _ in trange(rounds if errors else 0, desc="weighing the plan's votes", disable=None):
        steps = random.normal(size=(len(errors), len(start)))
        gains = np.array(
            [
                error(np.exp(logs - _SPREAD * step)) - error(np.exp(logs + _SPREAD * step))
                for error, step in zip(errors, steps, strict=True)
            ]
        )
        logs = logs + _RATE * gains @ steps / (np.abs(gains).sum() + 1e-9) - _PULL * (logs - trail[0])
        trail.append(logs)
    return np.exp(np.mean(trail[len(trail) // 2 :], 0))


def outline_error(example: RoomExample, start: Array) -> Callable[[Array], float]:
    """The share of all that was seen that is on the wrong face, plus half of the floor's shortfall in IoU."""
    (first, cells), points = solve_outline(example.survey, start), voters(example.survey)
    (level, to_level), views = first.levels.met_by(points), example.survey.views

    def faces_and_floor(polygon: shapely.Polygon) -> tuple[Array, shapely.Geometry]:
        outline = Outline(polygon, first.levels)
        side, to_side = outline.left_by(points)
        floor = shapely.union_all([outline.in_sight(view) for view in views])
        return np.where(to_level > to_side, level, len(first.levels.planes) + side), floor

    true_faces, true_floor = faces_and_floor(example.plan)

    @cache
    def error_of(active: bytes) -> float:
        faces, floor = faces_and_floor(cells.outline(np.frombuffer(active, bool)))
        table = np.zeros((true_faces.max() + 1, faces.max() + 1))
        np.add.at(table, (true_faces, faces), points.weights / points.weights.sum())
        iou = floor.intersection(true_floor).area / max(floor.union(true_floor).area, 1e-9)
        return float(1 - table[linear_sum_assignment(-table)].sum() + (1 - iou) / 2)

    return lambda weights: error_of(cells.solved(weights).tobytes())
