"""One plane for each node, in the plan frame.

It is the mean of its patches. A camera that only turns has nothing but guesses of depth, so its walls are moved to
where they fold into the floor, the ceiling and each other, which the pictures show far more exactly.
"""

import numpy as np

from sceneparse.core.geometry import Array, dot, homogeneous, sums_by_label, unit
from sceneparse.room.survey import MEASURED_ENOUGH, Plane
from sceneparse.scan.keyframes import NONE, Keyframe
from sceneparse.scan.shapes import Shape

_SQUARE, _SQUARE_MEASURED = np.radians(8), np.radians(1)
_DEPTH_ERROR, _FOLD_ERROR = 0.06, 0.03  # of a distance
_FOLD_SAMPLES = 0.15  # the worth of each, since those of one border err together
_GRAZING = 0.12


def planes_of(
    keyframes: list[Keyframe], shapes: dict[int, Shape], floor: int | None, still: bool
) -> dict[int, Plane]:
    numbers = np.array(sorted(shapes))
    own = [shapes[number] for number in numbers]
    normals = np.array([_squared(shape.facet if shape.planar and shape.facet else shape) for shape in own])
    offsets = _offsets(keyframes, numbers, normals, np.array([shape.centre for shape in own]))
    errors = np.array(
        [shape.reach * (_DEPTH_ERROR if shape.measured < MEASURED_ENOUGH else 1e-4) for shape in own]
    )
    if floor is not None:
        row = np.searchsorted(numbers, floor)
        normals[row], offsets[row], errors[row] = (0, 0, 1), 0, 1e-5
    if still:
        offsets = _folded(keyframes, numbers, normals, offsets, errors)
    return {
        n: Plane(normal, offset)
        for n, normal, offset in zip(numbers.tolist(), normals, offsets.tolist(), strict=True)
    }


def _squared(shape: Shape) -> Array:
    """Its normal, made level, upright or square to the room where it nearly is."""
    limit = np.sin(_SQUARE if shape.measured < MEASURED_ENOUGH else _SQUARE_MEASURED) * shape.planar
    return unit(np.where(np.abs(shape.normal) < limit, 0, shape.normal)) if shape.normal.any() else np.eye(3)[2]


def _offsets(keyframes: list[Keyframe], numbers: Array, normals: Array, centres: Array) -> Array:
    """The mean of the patches' offsets, with little weight on those far from the rest."""
    nodes = np.concatenate([key.nodes for key in keyframes])
    rows = np.searchsorted(numbers, nodes[nodes != NONE])
    places = np.vstack([key.to_world(key.frame.patches[:, 1:4]) for key in keyframes])[nodes != NONE]
    patches = np.vstack([key.frame.patches for key in keyframes])[nodes != NONE]
    own, offsets = -dot(places, normals[rows]), -dot(centres, normals)
    slack = np.linalg.norm(patches[:, 1:4], axis=1) * np.where(patches[:, 7] > MEASURED_ENOUGH, 0.01, _DEPTH_ERROR)
    for _ in range(3):
        weights = patches[:, 0] / (slack**2 + (own - offsets[rows]) ** 2)
        offsets = np.bincount(rows, weights * own) / np.bincount(rows, weights)
    return offsets


def _folded(keyframes: list[Keyframe], numbers: Array, normals: Array, offsets: Array, errors: Array) -> Array:
    """Along a ray through a fold both planes are equally far, which is linear in their offsets."""
    pairs = np.vstack([key.nodes[key.frame.folds[:, :2].astype(int)] for key in keyframes])
    rays = unit(np.vstack([homogeneous(key.frame.folds[:, 2:]) @ key.pose[:3, :3].T for key in keyframes]))
    eyes = np.repeat([key.eye for key in keyframes], [len(key.frame.folds) for key in keyframes], 0)
    rows = np.searchsorted(numbers, pairs)
    slopes, before = -dot(normals[rows], rays[:, None]), dot(normals[rows], eyes[:, None])
    usable = (pairs != NONE).all(1) & (slopes > _GRAZING).all(1) & (before + offsets[rows] > 0).all(1)
    usable &= np.abs(dot(normals[rows[:, 0]], normals[rows[:, 1]])) < 0.9
    rows, slopes, before = rows[usable], slopes[usable], before[usable]
    count, signs, solved = len(numbers), np.array([1, -1]) / slopes, offsets
    cells = (rows[:, :, None] * count + rows[:, None]).ravel()
    reach = ((before + offsets[rows]) / slopes).mean(1)
    spread = _FOLD_ERROR * reach / np.sqrt(slopes.min(1, initial=1) / 0.5)
    for widening in (6, 4, 2, 1.5, 1.5) if len(rows) else ():
        misses = (signs * (before + solved[rows])).sum(1)
        weights = _FOLD_SAMPLES / spread**2 / (1 + (misses / spread / widening) ** 2) ** 2
        products = (weights[:, None, None] * signs[:, :, None] * signs[:, None]).ravel()
        normal = np.bincount(cells, products, count * count).reshape(count, count) + np.diag(errors**-2)
        pulls = sums_by_label(rows, -(weights * misses)[:, None] * signs, count)[:, 0]
        solved = solved + np.linalg.solve(normal, pulls + (offsets - solved) / errors**2)
    return solved
