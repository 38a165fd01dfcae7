"""Random views of stored lessons, stacked into the arrays of one training step."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sceneparse.core.geometry import Array, Size, scaling, size_of
from sceneparse.evidence.encoder import PATCH
from sceneparse.evidence.head_inputs import SHARPENING, TYPICAL_FOCAL, head_inputs, output_size, standardized
from sceneparse.learn.network.lessons import Lesson
from sceneparse.learn.network.views import mirrored, random_camera, recoloured, warp_image, warp_targets

_VIEWS = 4
# In patches. On a small grid a frame has the scale that its contents would have in a wide photo.
_GRIDS = ((24, 18), (24, 18), (24, 18), (26, 16), (17, 24), (20, 15), (20, 15), (20, 15), (16, 12), (16, 12))
_HIDDEN_CAMERAS = 0.25
_RENDERED_SHARE = 0.25


@dataclass(frozen=True)
class Batch:
    """It loads the same views every time."""

    lessons: tuple[Path, ...]
    seed: int

    @property
    def key(self) -> tuple[int, list[str]]:
        return self.seed, [path.name for path in self.lessons]

    def load(self) -> dict[str, Array]:
        random = np.random.default_rng(self.seed)
        columns, rows = _GRIDS[random.integers(len(_GRIDS))]
        views = [_view(path, (columns * PATCH, rows * PATCH), random) for path in self.lessons]
        return {name: np.stack([view[name] for view in views]) for name in views[0]}


def plan_batches(real: list[Path], rendered: list[Path], views: int, random: np.random.Generator) -> list[Batch]:
    """So many views of each real lesson, with rendered ones mixed in."""
    paths = [real[i] for _ in range(views) for i in random.permutation(len(real))]
    if rendered:
        for i in np.resize(random.permutation(len(rendered)), round(len(paths) / (1 / _RENDERED_SHARE - 1))):
            paths.insert(random.integers(len(paths) + 1), rendered[i])
    return [Batch(tuple(paths[i : i + _VIEWS]), int(random.integers(2**62))) for i in range(0, len(paths), _VIEWS)]


def _view(path: Path, size: Size, random: np.random.Generator) -> dict[str, Array]:
    with np.load(path) as arrays:
        lesson = Lesson(**arrays)
    turn, K = random_camera(lesson.K, size_of(lesson.image), size, random)
    if random.random() < 0.5:
        turn, K = mirrored(turn, K, size)
    image = recoloured(warp_image(lesson.image, lesson.K, turn, K, size), random)
    fine = SHARPENING * output_size(size)[0], SHARPENING * output_size(size)[1]
    hidden = random.random() < _HIDDEN_CAMERAS and np.abs(K[:2, 2] / size - 0.5).max() < 0.06
    return (
        head_inputs(image, None if hidden else K)
        | warp_targets(lesson, turn, scaling(size, fine) @ K, fine)
        | {"pixels": image, "image": standardized(image, SHARPENING)}
        | {"log_focal": np.array(np.log(K[0, 0] / TYPICAL_FOCAL), np.float32)}
    )
