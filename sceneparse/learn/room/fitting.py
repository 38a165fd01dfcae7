"""The arrays of a model's part "room"."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from tqdm import trange

from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.geometry import Array
from sceneparse.learn.room.examples import RoomExample
from sceneparse.room.frame import plan_frame
from sceneparse.room.grouping import JOIN_FEATURES, join_features
from sceneparse.room.outline import Outline, solve_outline, voters

_USUAL = 50  # the percentile of a category's sizes that a partly hidden thing is taken to reach
_FEWEST = 5  # things of a category, or pairs of each sort
_ROUNDS, _SPREAD, _RATE, _PULL = 60, 0.6, 0.6, 0.03  # of the search, whose steps are in log weights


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
    """A weight for each of `JOIN_FEATURES`. Every pair also counts, a little, as if there were no embedding."""
    rows, targets, trusts = [np.zeros((0, len(JOIN_FEATURES)))], [], []
    for example in examples:
        pairs, features, trust = join_features(example.survey, weights["sizes"])
        owners = {
            number: np.bincount(example.under(example.instances, surface.points)).argmax()
            for number, surface in example.survey.surfaces.items()
        }
        for (a, b), row, weight in zip(pairs, features, trust, strict=True):
            if owners[a] and owners[b] and not (owners[a] == owners[b] and owners[a] in example.vague):
                blind = row.copy()
                blind[[JOIN_FEATURES.index("embedding distance"), JOIN_FEATURES.index("no embedding")]] = 0, 1
                rows.append(np.array([row, blind]))
                targets += [owners[a] == owners[b]] * 2
                trusts += [weight, weight / 4]
    if np.bincount(targets, minlength=2).min() < 2 * _FEWEST:
        return weights["joins"]
    model = LogisticRegression(C=1, fit_intercept=False, max_iter=1000)
    return model.fit(np.vstack(rows), targets, np.divide(trusts, np.mean(trusts))).coef_[0]


def fit_outline(examples: Sequence[RoomExample], start: Array, seed: int, rounds: int = _ROUNDS) -> Array:
    """A weight for each term of the plan's program, by an evolution strategy (Salimans and others, 2017).

    It follows the error as smoothed over nearby weights, and so ends where a small change of the votes
    changes little.
    """
    errors = [outline_error(example, start) for example in examples if example.shell_faces is not None]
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
    """The share of a view on the wrong face, plus the mean relative error of the walls' distances."""
    assert example.shell_faces is not None and example.shell_depth is not None
    (outline, cells), points = solve_outline(example.survey, start), voters(example.survey)
    faces, (level, to_level) = example.under(example.shell_faces, points), outline.levels.met_by(points)
    nearness = plan_frame(example.parsed).to_camera(points.places)[:, 2] / example.under(
        example.shell_depth, points
    )

    @cache
    def error_of(active: bytes) -> float:
        side, to_side = Outline(cells.outline(np.frombuffer(active, bool)), outline.levels).left_by(points)
        found = np.where(to_level > to_side, level, len(outline.levels.planes) + side)
        table = np.zeros((faces.max() + 1, found.max() + 1))
        np.add.at(table, (faces, found), 1 / len(faces))
        misses = np.abs(np.log(np.maximum(to_level, to_side) / nearness)).clip(0, 0.5)
        return float(1 - table[linear_sum_assignment(-table)].sum() + misses.mean())

    return lambda weights: error_of(cells.solved(weights).tobytes())
